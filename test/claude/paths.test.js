import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { readArgs } from '../../src/claude/args.ts';
import { sameSlug, slugOf, slugOfFolder, tempRoots, tempSlugOf } from '../../src/claude/paths.ts';
import { findClaude } from '../../src/claude/program.ts';
import { settingsEnv } from '../../src/claude/settings.ts';
import vectors from '../fixtures/slug-vectors.json';
import { test } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

test.for(vectors)('slug %#', ({ cwd, slug }) => expect(slugOf(cwd, 'linux')).toBe(slug));

test('Windows slugs ignore the case of the drive', () => {
  expect(slugOf('D:\\My App')).toBe('D--My-App');
  expect([sameSlug('D--x', 'd--x', 'win32'), sameSlug('D--x', 'd--x', 'linux')]).toEqual([true, false]);
});

test('the temp slug is hashed on Windows alone, and still names the project', () => {
  expect(['win32', 'linux'].map((platform) => tempSlugOf('C--My-App', platform))).toEqual([
    '36a3eb917d99ecef',
    'C--My-App',
  ]);
  expect(tempSlugOf('36a3eb917d99ecef', 'win32')).toBe('36a3eb917d99ecef');
  expect(['c--my-app', 'C--Other'].map((slug) => sameSlug(slug, '36a3eb917d99ecef', 'win32'))).toEqual([true, false]);
});

test('on macOS a slug is NFC, and its case does not count', () => {
  expect(['darwin', 'linux'].map((platform) => slugOf('/cafe\u0301', platform))).toEqual(['-caf-', '-cafe-']);
  expect(sameSlug('-Users-me', '-users-ME', 'darwin')).toBe(true);
});

test("a folder's slug is safe as a name", () => expect(slugOfFolder('/t/a b$/id')).toBe('a-b-'));

const rootsOf = (platform, env) =>
  tempRoots({
    platform,
    env,
    uid: 501,
    cwd: platform === 'win32' ? 'C:\\p' : '/p',
    realPath: (file) =>
      platform === 'darwin' ? file.replace(/^\/(tmp|var)/, '/private$&') : file.replace('RUNNER~1', 'runneradmin'),
  });

test.for([
  ['linux', {}, '/tmp/claude-501'],
  ['linux', { CLAUDE_CODE_TMPDIR: '/a', TMPDIR: '/b' }, '/a/claude-501'],
  ['linux', { CLAUDE_CODE_TMPDIR: '', TMPDIR: '/b/', TMP: '/c' }, '/b/claude-501'],
  ['linux', { TMP: '/c', TEMP: '/d' }, '/c/claude-501'],
  ['linux', { TEMP: 'rel' }, '/p/rel/claude-501'],
  ['linux', { TMPDIR: '~/t' }, '/p/~/t/claude-501'],
  ['darwin', { TMPDIR: '/var/folders/x' }, '/private/tmp/claude-501'],
  ['darwin', { CLAUDE_CODE_TMPDIR: '/Users/me/t' }, '/Users/me/t/claude-501'],
  ['win32', { Temp: 'C:\\Users\\RUNNER~1\\Temp' }, 'C:\\Users\\runneradmin\\Temp\\claude'],
  ['win32', { CLAUDE_CODE_TMPDIR: 'D:\\t', TEMP: 'C:\\t' }, 'D:\\t\\claude'],
])('on %s with %j the root is %s', ([platform, env, root]) => expect(rootsOf(platform, env)[0]).toBe(root));

test('macOS also looks in TMPDIR, and all Unix systems in the old root', () => {
  expect(rootsOf('darwin', { TMPDIR: '/var/x' })).toEqual([
    '/private/tmp/claude-501',
    '/private/var/x/claude-501',
    '/private/tmp/claude',
    '/private/var/x/claude',
  ]);
});

test('env comes from the user settings and --settings, and a malformed file is ignored', ({ box }) => {
  writeTree(box.home, {
    'settings.json': '\ufeff{"env":{"A":"user","B":"user","C":1}}\r\n',
    'flag.json': '{"env":{"B":"file"}}',
    'bad/settings.json': '{"env":{"A":"x"},}',
  });
  expect(settingsEnv(box.home, '{"env":{"B":"inline"}}')).toEqual({ A: 'user', B: 'inline' });
  expect(settingsEnv(box.home, path.join(box.home, 'flag.json')).B).toBe('file');
  expect(settingsEnv(path.join(box.home, 'bad'))).toEqual({});
});

test.for([
  [['--resume', 'x'], { resume: 'x' }],
  [['--resume=x', '-p'], { resume: 'x', print: true }],
  [['-pr', 'x'], { resume: 'x', print: true }],
  [['-rx'], { resume: 'x' }],
  [['--resume', '--fork-session'], { resume: undefined, fork: true }],
  [['--append-system-prompt', '-c', '--', '-p'], { continue: false, print: false }],
  [
    ['-pc', '--settings', 's.json', '--no-session-persistence'],
    { print: true, continue: true, settings: 's.json', noPersistence: true },
  ],
])('the arguments %j are understood', ([words, expected]) => expect(readArgs(words)).toMatchObject(expected));

test('on Windows, claude.cmd is chosen over the sh script beside it', ({ box }) => {
  for (const name of ['claude', 'claude.cmd']) fs.writeFileSync(path.join(box.home, name), '', { mode: 0o755 });
  expect(findClaude({ PATH: `/nowhere;${box.home}`, PATHEXT: '.EXE;.CMD' }, '/cr', 'win32')).toBe(
    path.join(box.home, 'claude.cmd'),
  );
});
