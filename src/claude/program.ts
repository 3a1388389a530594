import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, EXIT } from '../base/errors.ts';
import { realPath } from '../base/files.ts';
import type { Env } from './paths.ts';

/** Older ones write no pid file and tell a hook no pid, so cr cannot learn which session they run. */
export const OLDEST_CLAUDE = '2.1.100';

/** `reported` is what `claude --version` prints. */
export function isTooOld(reported: string): boolean {
  const version = /^(\d+\.\d+\.\d+)\S* \(Claude Code\)/.exec(reported)?.[1];
  return version !== undefined && version.localeCompare(OLDEST_CLAUDE, 'en', { numeric: true }) < 0;
}

const MAX_SHIM_BYTES = 4096;
const RUNS_CR = /cr-scratchpad|(^|[\s/\\"'])cr(\.cjs|\.cmd)?["']?\s+("\$@"|\$[@*]|%\*)/m;
/** The whole job of npm's claude.cmd. A batch file that does more, such as setting a variable, must be run. */
const NPM_SHIM_LINE = /^\s*"%~?dp0%?\\?([^"%]+\.exe)"\s+%\*\s*$/im;
const NPM_BOILERPLATE = /^\s*(@?echo off|goto start|:\w+|set dp0=%~dp0|exit \/b|setlocal|call :find_dp0|)\s*$/i;

/** CR_CLAUDE, or the first `claude` on PATH or where its installers put it that is not `self` in disguise. */
export function findClaude(env: Env, self: string, platform = process.platform): string {
  const name = env.CR_CLAUDE || 'claude';
  const isWindows = platform === 'win32';
  const dirs =
    name.includes('/') || (isWindows && name.includes('\\'))
      ? ['.']
      : [...(env.PATH ?? '').split(isWindows ? ';' : ':').filter(Boolean), ...installFolders(env)];
  // Beside claude.cmd, npm leaves a file named `claude` that only sh can run.
  const endings =
    isWindows && !path.extname(name) ? (env.PATHEXT ?? '.COM;.EXE;.BAT;.CMD').toLowerCase().split(';') : [''];
  for (const dir of dirs) {
    for (const ending of endings) {
      const file = path.resolve(dir, name + ending);
      if (isAnotherProgram(file, self)) return (isWindows && programBehind(file)) || file;
    }
  }
  const message = env.CR_CLAUDE
    ? `CR_CLAUDE is "${name}", which is not a program other than cr`
    : 'claude was not found on PATH';
  throw new CrError(message, ['Install Claude Code, or set CR_CLAUDE to its path.'], EXIT.notFound);
}

/** VS Code's `claudeProcessWrapper` puts the program to run first: its own claude, or Node and `cli.js`. */
export function namesProgram([first = '', second = '']: string[], self: string): boolean {
  const name = path.basename(first).replace(/\.exe$/i, '');
  const isClaude = name === 'claude' || (name === 'node' && path.basename(second) === 'cli.js');
  return isClaude && path.isAbsolute(first) && isAnotherProgram(first, self);
}

/** Whether `program` is a script that sets where claude keeps its files. */
export const movesFolders = (program: string): boolean => /\b(\w*TMPDIR|CLAUDE_CONFIG_DIR)=/.test(scriptIn(program));

/** Empty for a file that is too large to be a shim or a launcher. */
const scriptIn = (file: string): string =>
  bestEffort(() => (fs.statSync(file).size > MAX_SHIM_BYTES ? '' : fs.readFileSync(file, 'utf8'))) ?? '';

/** The local installer leaves only a shell alias, which a program cannot see and which cr's own alias replaces. */
function installFolders(env: Env): string[] {
  const home = env.HOME ?? env.USERPROFILE;
  return [
    ...(env.CLAUDE_CONFIG_DIR ? [path.join(env.CLAUDE_CONFIG_DIR, 'local')] : []),
    ...(home ? [path.join(home, '.claude', 'local'), path.join(home, '.local', 'bin')] : []),
  ];
}

function isAnotherProgram(file: string, self: string): boolean {
  const isOther = (): boolean => {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile() && realPath(file) !== self && !RUNS_CR.test(scriptIn(file));
  };
  return fs.existsSync(file) && bestEffort(isOther) === true;
}

/** Through cmd.exe the pid is not claude's, and an argument can hold neither a line break nor a long prompt. */
function programBehind(shim: string): string | undefined {
  const text = /\.cmd$/i.test(shim) ? scriptIn(shim) : '';
  const [line, ...others] = text.split('\n').filter((candidate) => !NPM_BOILERPLATE.test(candidate));
  const relative = others.length === 0 ? NPM_SHIM_LINE.exec(line ?? '')?.[1] : undefined;
  const program = relative && path.join(path.dirname(shim), ...relative.split('\\'));
  return program && fs.existsSync(program) ? program : undefined;
}
