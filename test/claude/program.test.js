import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { findClaude, namesProgram } from '../../src/claude/program.ts';
import { test } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

function writePrograms(box, tree) {
  writeTree(box.home, tree);
  for (const name of Object.keys(tree)) fs.chmodSync(path.join(box.home, name), 0o755);
}

test('on Windows, claude.cmd is chosen over the sh script beside it', ({ box }) => {
  for (const name of ['claude', 'claude.cmd']) fs.writeFileSync(path.join(box.home, name), '', { mode: 0o755 });
  expect(findClaude({ PATH: `/nowhere;${box.home}`, PATHEXT: '.EXE;.CMD' }, '/cr', 'win32')).toBe(
    path.join(box.home, 'claude.cmd'),
  );
});

const NPM_SHIM =
  '@ECHO off\r\nGOTO start\r\n:find_dp0\r\nSET dp0=%~dp0\r\nEXIT /b\r\n:start\r\nSETLOCAL\r\nCALL :find_dp0\r\n"%dp0%\\bin\\claude.exe"   %*\r\n';

test.for([
  ["npm's shim is passed over", NPM_SHIM, 'bin/claude.exe'],
  ['one that also sets a variable is run', `SET CLAUDE_CONFIG_DIR=D:\\work\r\n${NPM_SHIM}`, 'claude.cmd'],
  ['one whose program is gone is run', NPM_SHIM.replace('bin', 'gone'), 'claude.cmd'],
])('on Windows, %s', ([, shim, expected], { box }) => {
  writePrograms(box, { 'claude.cmd': shim, 'bin/claude.exe': '' });
  expect(findClaude({ PATH: box.home }, '/cr', 'win32')).toBe(path.join(box.home, expected));
});

test("the installers' own folders are tried after PATH", ({ box }) => {
  writePrograms(box, { '.claude/local/claude': '', 'bin/claude': '' });
  const foundWith = (PATH) => path.relative(box.home, findClaude({ PATH, HOME: box.home }, '/cr', 'linux'));
  expect(['/nowhere', `${box.home}/bin`].map(foundWith)).toEqual(['.claude/local/claude', 'bin/claude']);
});

test('a first word names the program only if it is the full path of a claude', ({ box }) => {
  writePrograms(box, { 'ext/claude': '', 'ext/node': '', 'ext/other': '' });
  const names = (...words) => namesProgram(words, '/cr');
  const [claude, node, other] = ['claude', 'node', 'other'].map((name) => `${box.home}/ext/${name}`);
  expect([names(claude), names(node, '/ext/cli.js')]).toEqual([true, true]);
  expect([names(other), names(node), names('claude'), names('/gone/claude'), names()]).not.toContain(true);
});
