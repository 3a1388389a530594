import fs from 'node:fs';
import { expect } from 'vitest';
import { readHead } from '../../../src/store/manifest.ts';
import { prune } from '../../../src/store/prune.ts';
import { test } from '../../helpers/box.js';
import { untilNextWeek, useMovableClock } from '../../helpers/clock.js';
import { checkpointNow, newestFiles, resumeNow, saveNow, storeOf } from '../../helpers/store.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const DAY = 86_400_000;
const pass = useMovableClock();

const FILES = { 'scratchpad/a': 'a', 'scratchpad/d/b': 'b', 'tasks/c': 'c' };

test.for([
  ['the whole root goes', (box) => box.wipe()],
  [
    'a plain resume makes the folder again, empty',
    (box) => box.wipe() ?? writeTree(box.session, { 'scratchpad/': '', 'tasks/': '' }),
  ],
  [
    'a sweep takes the marker and one file',
    (box) => writeTree(box.session, { '.cr-marker': null, 'scratchpad/a': null }),
  ],
  ['a top folder goes', (box) => writeTree(box.session, { scratchpad: null })],
  [
    'a cleaner that goes by ctime takes a file older than the marker',
    (box) => pass(2 * DAY) ?? writeTree(box.session, { 'scratchpad/a': null }),
  ],
])('promise 3, a wipe never wins: %s', async ([, wipe], { box }) => {
  writeTree(box.session, FILES);
  await saveNow(storeOf(box), box.session);
  wipe(box);
  for (let round = 0; round < 4; round++) {
    await saveNow(storeOf(box), box.session);
    writeTree(box.session, { 'scratchpad/new': `${round}` });
    pass(30 * DAY);
    await prune(storeOf(box));
  }
  expect(await newestFiles(storeOf(box))).toMatchObject(FILES);
});

test('the version from before a wipe outlives thinning, even if its path is written again', async ({ box }) => {
  writeTree(box.session, FILES);
  await saveNow(storeOf(box), box.session);
  box.wipe();
  writeTree(box.session, { 'scratchpad/a': '', 'scratchpad/d/b': '', 'tasks/c': '' });
  await saveNow(storeOf(box), box.session);
  pass(400 * DAY);
  await prune(storeOf(box));
  expect(storeOf(box).numbers().snapshots).toContain(1);
});

test('promise 3: a deletion is recorded at once, and revoked if the marker goes next', async ({ box }) => {
  writeTree(box.session, { ...FILES, 'scratchpad/empty/': '' });
  await checkpointNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/a': null, 'scratchpad/empty/': null });
  await checkpointNow(storeOf(box), box.session);
  expect(Object.keys(await newestFiles(storeOf(box)))).toEqual(['scratchpad/d/b', 'tasks/c']);
  // Counted from the deletion, since the time that its save took has passed too.
  pass(readHead(storeOf(box)).manifest.homes[0].doubt.latest + 9000 - Date.now());
  writeTree(box.session, { '.cr-marker': null });
  await saveNow(storeOf(box), box.session);
  await resumeNow(storeOf(box), box.session);
  expect([readTree(box.session), fs.existsSync(`${box.session}/scratchpad/empty`)]).toEqual([FILES, true]);
});

test.for([
  ['the folder has been quiet since', (box) => pass(11_000) ?? writeTree(box.session, { '.cr-marker': null })],
  ['a reboot ended the run that saw it', (box) => box.wipe()],
  [
    'the user has vouched for it',
    (box) => saveNow(storeOf(box), box.session).then(() => writeTree(box.session, { '.cr-marker': null })),
  ],
])('promise 8: a deletion is not revoked if %s', async ([, next], { box }) => {
  for (const tree of [FILES, { 'scratchpad/a': null }]) {
    writeTree(box.session, tree);
    await checkpointNow(storeOf(box), box.session);
  }
  await next(box);
  await checkpointNow(storeOf(box), box.session, { run: undefined });
  expect(Object.keys(await newestFiles(storeOf(box)))).toEqual(['scratchpad/d/b', 'tasks/c']);
});

test('promise 3: a sweep of more files than history keeps is revoked whole', async ({ box }) => {
  const many = Object.fromEntries(Array.from({ length: 2100 }, (_, i) => [`scratchpad/many/${i}`, '']));
  for (const tree of [
    { ...FILES, ...many },
    { 'scratchpad/many': null },
    { 'tasks/c': null },
    { '.cr-marker': null },
  ]) {
    writeTree(box.session, tree);
    await checkpointNow(storeOf(box), box.session);
  }
  expect(readHead(storeOf(box)).manifest.files).toBe(2103);
});

test.for([
  ['idle', 'scratchpad/a', 0, true],
  ['idle', 'scratchpad/a', 11_000, true],
  ['open', 'scratchpad/a', 11_000, false],
  ['open', 'scratchpad/a', 4 * DAY, true],
  ['working', 'scratchpad/a', 4 * DAY, false],
  ['open', 'scratchpad/later-and-empty', 4 * DAY, true],
  ['working', 'scratchpad/later-and-empty', 4 * DAY, false],
])(
  'promise 3: in a session that is %s, whether %s comes back if it goes after %d ms is %s',
  async ([activity, name, age, isBack], { box }) => {
    for (const tree of [FILES, { 'scratchpad/later-and-empty/': '' }]) {
      writeTree(box.session, tree);
      await saveNow(storeOf(box), box.session);
      pass(1);
    }
    pass(age);
    writeTree(box.session, { [name]: null });
    await checkpointNow(storeOf(box), box.session, { activity });
    await resumeNow(storeOf(box), box.session);
    expect(fs.existsSync(`${box.session}/${name}`)).toBe(isBack);
  },
);

test('on macOS, what the agent deletes stays deleted after the cleaner has taken the marker for its age', async ({
  box,
  onTestFinished,
}) => {
  const platform = Object.getOwnPropertyDescriptor(process, 'platform');
  Object.defineProperty(process, 'platform', { value: 'darwin' });
  onTestFinished(() => Object.defineProperty(process, 'platform', platform));
  for (const tree of [
    FILES,
    { 'scratchpad/recent': 'r' },
    { '.cr-marker': null, 'scratchpad/a': null, 'scratchpad/recent': null },
  ]) {
    writeTree(box.session, tree);
    await checkpointNow(storeOf(box), box.session);
    pass(2 * DAY);
  }
  expect(await newestFiles(storeOf(box))).toEqual(FILES);
});

test('a marker is not planted again while a sweep that took it first is still going', async ({ box }) => {
  writeTree(box.session, FILES);
  await saveNow(storeOf(box), box.session);
  for (const taken of ['.cr-marker', ...Object.keys(FILES)]) {
    writeTree(box.session, { [taken]: null });
    await saveNow(storeOf(box), box.session);
    pass(6000);
  }
  expect(await newestFiles(storeOf(box))).toEqual(FILES);
});

test('a second wipe, before the marker is back, does not win either', async ({ box }) => {
  pass(untilNextWeek());
  for (const tree of [FILES, { 'scratchpad/n': 'real' }, { 'scratchpad/n': 'a stub' }]) {
    box.wipe();
    writeTree(box.session, tree);
    await saveNow(storeOf(box), box.session);
  }
  pass(400 * DAY);
  await prune(storeOf(box));
  expect(storeOf(box).numbers().snapshots).toEqual([3, 2]);
  expect(await newestFiles(storeOf(box))).toMatchObject(FILES);
});

test('promise 3: a deleted file stays in history for 30 days, however short its life', async ({ box }) => {
  for (const tree of [FILES, { 'scratchpad/brief': 'precious' }, { 'scratchpad/brief': null }]) {
    writeTree(box.session, tree);
    await saveNow(storeOf(box), box.session);
  }
  pass(29 * DAY);
  writeTree(box.session, { 'scratchpad/a': 'later' });
  await saveNow(storeOf(box), box.session);
  await prune(storeOf(box), { before: Date.now() });
  expect(await box.stored('brief')).toBe('precious');
  pass(2 * DAY);
  writeTree(box.session, { 'scratchpad/a': 'later still' });
  await saveNow(storeOf(box), box.session);
  await prune(storeOf(box), { before: Date.now() });
  expect(await box.stored('brief')).toBe(undefined);
});

test('a file that takes the name of a wiped folder leaves a tree that restores', async ({ box }) => {
  for (const tree of [FILES, { 'scratchpad/d': 'now a file' }]) {
    box.wipe();
    writeTree(box.session, tree);
    await saveNow(storeOf(box), box.session);
  }
  expect([(await box.cr('restore', 'latest')).code, await box.stored('d/b')]).toEqual([0, 'b']);
});

test('an agent that keeps deleting does not keep a wipe from ending, nor pin every snapshot', async ({ box }) => {
  writeTree(box.session, FILES);
  await checkpointNow(storeOf(box), box.session);
  writeTree(box.session, { '.cr-marker': null, 'scratchpad/a': null });
  for (let round = 1; round <= 12; round++) {
    writeTree(box.session, { [`scratchpad/${round}`]: '', ...(round > 1 && { [`scratchpad/${round - 1}`]: null }) });
    await checkpointNow(storeOf(box), box.session);
    pass(3000);
  }
  const files = await newestFiles(storeOf(box));
  expect([files['scratchpad/a'], files['scratchpad/11'], readHead(storeOf(box)).manifest.pinned.length <= 2]).toEqual([
    'a',
    undefined,
    true,
  ]);
});

test('a wipe that is only carried, and then put back, pins nothing', async ({ box }) => {
  writeTree(box.session, FILES);
  for (let night = 0; night < 3; night++) {
    await saveNow(storeOf(box), box.session);
    box.wipe();
    await saveNow(storeOf(box), box.session);
    await resumeNow(storeOf(box), box.session);
  }
  expect([readHead(storeOf(box)).manifest.pinned, readTree(box.session)]).toEqual([[], FILES]);
});

test('promise 10: a new exclude keeps what only the store has, and names and pins what it drops', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/here.ckpt': 'here', 'scratchpad/wiped.ckpt': 'wiped', 'scratchpad/n': 'n' });
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { '.cr-marker': null, 'scratchpad/wiped.ckpt': null });
  const save = () => saveNow(storeOf(box), box.session, { config: { exclude: ['*.ckpt'] } });
  const named = [{ path: 'scratchpad/here.ckpt', reason: expect.stringContaining('snapshot 1'), harmless: true }];
  expect((await save()).skipped).toEqual(named);
  expect(await save()).toMatchObject({ skipped: [], manifest: { skipped: named, pinned: [1] } });
  expect(Object.keys(await newestFiles(storeOf(box)))).toEqual(['scratchpad/n', 'scratchpad/wiped.ckpt']);
});
