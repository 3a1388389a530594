import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, EXIT } from '../base/errors.ts';
import { realPath } from '../base/files.ts';
import type { Env } from './paths.ts';

const MAX_SHIM_BYTES = 4096;
const RUNS_CR = /cr-scratchpad|(^|[\s/\\"'])cr(\.cjs|\.cmd)?["']?\s+("\$@"|\$[@*]|%\*)/m;

/** CR_CLAUDE, or the first `claude` on PATH that is not `self` in disguise. */
export function findClaude(env: Env, self: string, platform = process.platform): string {
  const name = env.CR_CLAUDE || 'claude';
  const isWindows = platform === 'win32';
  const dirs =
    name.includes('/') || (isWindows && name.includes('\\'))
      ? ['.']
      : (env.PATH ?? '').split(isWindows ? ';' : ':').filter(Boolean);
  // Beside claude.cmd, npm leaves a file named `claude` that only sh can run.
  const endings =
    isWindows && !path.extname(name) ? (env.PATHEXT ?? '.COM;.EXE;.BAT;.CMD').toLowerCase().split(';') : [''];
  for (const dir of dirs) {
    for (const ending of endings) {
      const file = path.resolve(dir, name + ending);
      if (fs.existsSync(file) && bestEffort(() => isAnotherProgram(file, self))) return file;
    }
  }
  const message = env.CR_CLAUDE
    ? `CR_CLAUDE is "${name}", which is not a program other than cr`
    : 'claude was not found on PATH';
  throw new CrError(message, ['Install Claude Code, or set CR_CLAUDE to its path.'], EXIT.notFound);
}

function isAnotherProgram(file: string, self: string): boolean {
  fs.accessSync(file, fs.constants.X_OK);
  const stats = fs.statSync(file);
  if (!stats.isFile() || realPath(file) === self) return false;
  return stats.size > MAX_SHIM_BYTES || !RUNS_CR.test(fs.readFileSync(file, 'latin1'));
}
