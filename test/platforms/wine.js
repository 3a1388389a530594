// A Windows machine under Wine, with Node, claude and cr laid out as npm would. It has no Git Bash and no PowerShell.
import fs from 'node:fs';
import path from 'node:path';
import { REPO, removeTree } from '../../scripts/sandbox.mjs';
import { CLAUDE_EXE, NODE_EXE, WINE_PROGRAMS } from '../../scripts/wine.mjs';
import { startMock } from '../claude/real/mock-api.js';
import { goOffline } from '../claude/real/offline.js';
import { Box } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

export const NODE = 'C:\\nodejs\\node.exe';
export const PACKAGE = 'C:\\npm\\node_modules\\cr-scratchpad';
export const PROFILE = 'C:\\users\\Zoë';
export const TEMP = `${PROFILE}\\AppData\\Local\\Temp`;
export const STORE = `${PROFILE}\\AppData\\Local\\cr\\Data`;
export const STATE = `${PROFILE}\\AppData\\Local\\cr\\Log`;
const CLAUDE = 'node_modules\\@anthropic-ai\\claude-code\\bin\\claude.exe';

/** The folder of a session that was started in the project, `C:\My App`. */
export const folderOf = (id) => `${TEMP}\\claude\\36a3eb917d99ecef\\${id}`;

export class Windows {
  box = new Box();
  runs = 0;

  /** Where a file of drive C lies on this machine. */
  file(...parts) {
    return path.join(this.box.home, 'prefix/drive_c', parts.join('/').replace('C:', '').replaceAll('\\', '/'));
  }

  async boot() {
    const { box } = this;
    box.env = {
      HOME: box.home,
      PATH: '/usr/bin:/bin',
      LANG: 'C.UTF-8',
      USER: path.win32.basename(PROFILE),
      WINEPREFIX: path.join(box.home, 'prefix'),
      WINESERVER: path.join(WINE_PROGRAMS, 'wineserver64'),
      WINEPATH: 'C:\\npm;C:\\nodejs',
      WINEDEBUG: '-all',
      NO_COLOR: '1',
      WINEDLLOVERRIDES: 'mscoree=;mshtml=;winemenubuilder.exe=;winedbg.exe=',
    };
    const quietly = (program, ...args) => box.start(path.join(WINE_PROGRAMS, program), args, { stdio: 'ignore' }).done;
    await quietly('wine64', 'wineboot', '-i');
    // TEMP is set only from the server's second start.
    for (const flag of ['-k', '-w', '-p']) await quietly('wineserver64', flag);
    await quietly('wine64', 'cmd', '/c', 'exit');
    this.install();
    this.mock = await startMock();
    await this.reset();
  }

  install() {
    writeTree(this.file('C:'), { 'My App/': '', 'npm/claude.cmd': `@ECHO off\r\n"%~dp0\\${CLAUDE}"   %*\r\n` });
    const copy = (from, to) => fs.cpSync(from, this.file(to), { recursive: true });
    copy(NODE_EXE, NODE);
    copy(CLAUDE_EXE, `C:\\npm\\${CLAUDE}`);
    const { packages } = JSON.parse(fs.readFileSync(path.join(REPO, 'package-lock.json')));
    const dependencies = Object.keys(packages).filter((dir) => dir && !packages[dir].dev);
    for (const part of ['package.json', 'dist', 'scripts', ...dependencies])
      copy(path.join(REPO, part), `${PACKAGE}\\${part}`);
  }

  /** Leaves no session, store or setting behind. */
  async reset() {
    for (const dir of ['.claude', 'AppData\\Local\\cr']) removeTree(this.file(PROFILE, dir));
    this.wipe();
    goOffline({ env: this.box.env, home: this.file(PROFILE) }, this.mock, ['C:/My App']);
    delete this.box.env.SHELL;
  }

  wipe() {
    removeTree(this.file(TEMP, 'claude'));
  }

  /** Node for Windows cannot write to a Unix pipe, so its output goes through files. */
  async run(program, ...args) {
    const { cwd = 'C:\\My App' } = typeof args.at(-1) === 'object' ? args.pop() : {};
    const files = ['stdout', 'stderr'].map((name) => path.join(this.box.tmp, `${name}-${++this.runs}`));
    const fds = files.map((file) => fs.openSync(file, 'w'));
    const options = { cwd: this.file(cwd), stdio: ['ignore', ...fds] };
    const { code } = await this.box.start(path.join(WINE_PROGRAMS, 'wine64'), [program, ...args], options).done;
    for (const fd of fds) fs.closeSync(fd);
    const [stdout, stderr] = files.map((file) => fs.readFileSync(file, 'utf8').replaceAll('\r\n', '\n'));
    return { code, stdout, stderr };
  }

  cr(...args) {
    return this.run(NODE, `${PACKAGE}\\dist\\cr.cjs`, ...args);
  }

  async shutDown() {
    this.mock?.close();
    await this.box.remove();
  }
}
