import { expect } from 'vitest';
import { sameSlug, slugOf, slugOfFolder, tempRoots, tempSlugOf } from '../../src/claude/paths.ts';
import vectors from '../fixtures/slug-vectors.json';
import { test } from '../helpers/box.js';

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
