import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { cleanersOf } from '../../src/setup/cleaners.ts';
import { test, testWith } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

test('the cleaners of a temp folder are named on each platform', ({ box }) => {
  writeTree(box.home, {
    'lib/tmp.conf': 'q /srv/t 1777 root root 30d',
    'etc/tmp.conf': '# D /srv\nD /srv/t 1777 root root 10d\nd /srv/other - - - 1d',
  });
  const dirs = ['lib', 'etc'].map((name) => path.join(box.home, name));
  expect(cleanersOf('/srv/t/me', 'linux', dirs)).toEqual([
    `systemd-tmpfiles, at boot and after 10d unused (${dirs[1]}/tmp.conf)`,
  ]);
  expect(cleanersOf('/private/tmp', 'darwin').join()).toContain('3 days');
  expect(cleanersOf('C:\\Users\\me\\AppData\\Local\\Temp', 'win32').join()).toContain('Storage Sense');
  expect(cleanersOf('/Users/me/durable', 'darwin')).toEqual([]);
});

// Each is a file of rules, with T for the temp folder, and whether it erases a session there.
const RULES = [
  ['d T - - - 0', true],
  ['d "T/" - - - amcbAMCB:0', true],
  ['d T - - - -', false],
  ['d T/claude-* - - - 0', false],
  ['e T/claude-* - - - 0', true],
  ['e T/other-* - - - 0', false],
  ['d T - - - 0\nx T/claude-*', false],
  ['d T - - - 0\nx T/claude-[0-9]*/*', false],
  ['d T - - - 0\nx T/*-other', true],
  ['d T - - - 0\nX T/claude-*', true],
  ['d T - - - 0\nd T/claude-7 - - - -', false],
  ['d T - - - -\nd T - - - 0', false],
  ['D T - - - -\nx T/claude-*', true],
  ['R! T/claude-*', true],
  ['r T/claude-*', false],
];

function layOut(box, rules) {
  writeTree(box.home, { 'rules/a.conf': `${rules.replaceAll('T', () => box.tmp)}\n` });
  writeTree(box.tmp, { 'claude-7/-p/id/scratchpad/a.txt': 'one' });
  return path.join(box.home, 'rules');
}

test.for(RULES)('the rules %j erase a session: %s', ([rules, erases], { box }) => {
  const cleaners = cleanersOf(path.join(box.tmp, 'claude-7'), 'linux', [layOut(box, rules)]);
  expect(cleaners.some((cleaner) => cleaner.startsWith('systemd-tmpfiles'))).toBe(erases);
});

testWith('systemd-tmpfiles')('systemd-tmpfiles itself reads those rules the same way', async ({ box }) => {
  for (const [rules, erases] of RULES) {
    await box.start('systemd-tmpfiles', ['--clean', '--remove', '--boot', `${layOut(box, rules)}/a.conf`]).done;
    expect(!fs.existsSync(path.join(box.tmp, 'claude-7/-p/id/scratchpad/a.txt')), rules).toBe(erases);
  }
});
