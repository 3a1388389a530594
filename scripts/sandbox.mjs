// A throwaway HOME, temp root, store and project, with an environment built from nothing.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

export const REPO = fileURLToPath(new URL('..', import.meta.url));
export const CR = path.join(REPO, 'dist/cr.cjs');
export const STAND_IN = path.join(REPO, 'scripts/stand-in-claude.mjs');

/** Where the programs that tests use are looked for. The last two are Homebrew's. */
export const SYSTEM_FOLDERS = [
  '/usr/bin',
  '/bin',
  ...(process.platform === 'darwin' ? ['/usr/sbin', '/opt/homebrew/bin', '/usr/local/bin'] : []),
];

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
  for (const [name, target] of Object.entries({ node: process.execPath, cr, claude })) {
    if (target) fs.symlinkSync(target, path.join(bin, name));
  }
  const store = path.join(home, 'store');
  const env = {
    PATH: [bin, ...SYSTEM_FOLDERS].join(':'),
    HOME: home,
    TMPDIR: tmp,
    CR_STORE: store,
    LANG: 'C.UTF-8',
    TZ: 'UTC',
    // On macOS, TMPDIR alone would leave the real /tmp in use.
    ...(PLATFORM === 'linux' ? {} : { CLAUDE_CODE_TMPDIR: tmp }),
    ...AS_MACOS,
  };
  const root = path.join(tmp, `claude-${process.getuid()}`);
  const homeOf = (id, cwd = project, tempRoot = root) => path.join(tempRoot, cwd.replace(/[^a-zA-Z0-9]/g, '-'), id);
  const [settings, state] = OWN_FOLDERS.map((name) => path.join(home, name));
  const configFile = path.join(settings, 'config.json');
  return { dir, home, tmp, bin, project, store, configFile, state, root, env, homeOf };
}

export function removeTree(dir) {
  const unlock = (folder) => {
    fs.chmodSync(folder, 0o700);
    for (const item of fs.readdirSync(folder, { withFileTypes: true, encoding: 'buffer' })) {
      if (item.isDirectory()) unlock(Buffer.concat([folder, Buffer.from('/'), item.name]));
    }
  };
  if (process.getuid() !== 0 && fs.existsSync(dir)) unlock(Buffer.from(dir));
  fs.rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
}
