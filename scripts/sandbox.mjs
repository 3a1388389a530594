// A throwaway HOME, temp root, store and project, with an environment built from nothing.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const REPO = fileURLToPath(new URL('..', import.meta.url));
export const CR = path.join(REPO, 'dist/cr.cjs');
export const STAND_IN = path.join(REPO, 'scripts/stand-in-claude.mjs');

export const IS_WINDOWS = process.platform === 'win32';

/** Homebrew's folders may hold a real claude, so they stay off PATH, and only these programs are taken from them. */
const BREWED = ['fish', 'jq', 'pzstd', 'tmux', 'zstd'];
const HOMEBREW = process.platform === 'darwin' ? ['/opt/homebrew/bin', '/usr/local/bin'] : [];
const SYSTEM_FOLDERS = process.env.CR_TEST_PROGRAMS
  ? [process.env.CR_TEST_PROGRAMS]
  : ['/usr/bin', '/bin', ...(process.platform === 'darwin' ? ['/usr/sbin'] : [])];

/** Where a program that a sandbox can run lies, if this machine has it. */
export const findProgram = (name) =>
  [...SYSTEM_FOLDERS, ...(BREWED.includes(name) ? HOMEBREW : [])]
    .map((dir) => path.join(dir, name))
    .find(fs.existsSync);

/** The system whose rules cr follows. `npm run test:macos` makes that macOS on a Linux machine. */
export const PLATFORM = process.env.CR_TEST_PLATFORM || process.platform;
const AS_MACOS =
  PLATFORM === process.platform ? {} : { NODE_OPTIONS: `--require "${REPO}test/platforms/as-macos.cjs"` };

/** Where cr keeps its settings and its state, below the home folder. */
const OWN_FOLDERS = {
  darwin: ['Library/Preferences/cr', 'Library/Logs/cr'],
  win32: ['AppData/Roaming/cr/Config', 'AppData/Local/cr/Log'],
}[PLATFORM] ?? ['.config/cr', '.local/state/cr'];

export function makeSandbox({ parent = os.tmpdir(), cr = CR, claude = STAND_IN } = {}) {
  const dir = fs.realpathSync(fs.mkdtempSync(path.join(parent, 'cr-')));
  const [home, tmp, bin, project] = ['home', 'tmp', 'bin', 'home/project'].map((name) => path.join(dir, name));
  for (const folder of [home, tmp, bin, project]) fs.mkdirSync(folder);
  const store = path.join(home, 'store');
  const env = {
    ...(IS_WINDOWS ? setUpWindows(bin, home, tmp, claude) : setUpUnix(bin, { cr, claude })),
    HOME: home,
    TMPDIR: tmp,
    CR_STORE: store,
    LANG: 'C.UTF-8',
    TZ: 'UTC',
    // On macOS, TMPDIR alone would leave the real /tmp in use.
    ...(PLATFORM === 'linux' ? {} : { CLAUDE_CODE_TMPDIR: tmp }),
    ...AS_MACOS,
  };
  const root = path.join(tmp, IS_WINDOWS ? 'claude' : `claude-${process.getuid()}`);
  const homeOf = (id, cwd = project, tempRoot = root) => path.join(tempRoot, tempSlugOf(cwd), id);
  const [settings, state] = OWN_FOLDERS.map((name) => path.join(home, name));
  const configFile = path.join(settings, 'config.json');
  return { dir, home, tmp, bin, project, store, configFile, state, root, env, homeOf };
}

function tempSlugOf(cwd) {
  const slug = cwd.replace(/[^a-zA-Z0-9]/g, '-');
  return IS_WINDOWS ? createHash('sha256').update(slug.toLowerCase()).digest('hex').slice(0, 16) : slug;
}

function setUpUnix(bin, programs) {
  const brewed = HOMEBREW.length > 0 ? BREWED.map((name) => [name, findProgram(name)]) : [];
  for (const [name, target] of [...Object.entries({ node: process.execPath, ...programs }), ...brewed]) {
    if (target) fs.symlinkSync(target, path.join(bin, name));
  }
  return { PATH: [bin, ...SYSTEM_FOLDERS].join(':') };
}

/** A batch file is not read as UTF-8, so its paths come in variables. */
function setUpWindows(bin, home, tmp, claude) {
  fs.writeFileSync(path.join(bin, 'claude.cmd'), '@"%SANDBOX_NODE%" "%SANDBOX_CLAUDE%" %*\r\n');
  const { SystemRoot, ComSpec } = process.env;
  return {
    PATH: `${bin};${SystemRoot}\\System32`,
    SystemRoot,
    ComSpec,
    USERPROFILE: home,
    APPDATA: path.join(home, 'AppData/Roaming'),
    LOCALAPPDATA: path.join(home, 'AppData/Local'),
    TEMP: tmp,
    SANDBOX_NODE: process.execPath,
    SANDBOX_CLAUDE: claude,
  };
}

export function removeTree(dir) {
  // There, `fs.rmSync` can skip a non-ASCII path in silence.
  if (IS_WINDOWS) return void spawnSync('cmd', ['/d', '/c', 'rmdir', '/s', '/q', dir]);
  const unlock = (folder) => {
    fs.chmodSync(folder, 0o700);
    for (const item of fs.readdirSync(folder, { withFileTypes: true, encoding: 'buffer' })) {
      if (item.isDirectory()) unlock(Buffer.concat([folder, Buffer.from('/'), item.name]));
    }
  };
  if (process.getuid() !== 0 && fs.existsSync(dir)) unlock(Buffer.from(dir));
  fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
}
