import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { afterEach, beforeEach, expect, vi } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { MARKER_NAME, readMarker } from '../../../src/snapshot/marker.ts';
import { readHead } from '../../../src/store/manifest.ts';
import { prune } from '../../../src/store/prune.ts';
import { verify } from '../../../src/store/verify.ts';
import { test } from '../../helpers/box.js';
import { newestFiles, resumeNow, saveNow, storeOf } from '../../helpers/store.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const DAY = 86_400_000;
const pass = (ms) => vi.setSystemTime(Date.now() + ms);
beforeEach(() => vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => vi.useRealTimers());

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
    (box) => pass(2 * DAY) && writeTree(box.session, { 'scratchpad/a': null }),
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

test('a deletion is believed only once it is quiet, so a sweep that takes the marker last loses nothing', async ({
  box,
}) => {
  writeTree(box.session, FILES);
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/a': null });
  await saveNow(storeOf(box), box.session, { believe: () => [] });
  writeTree(box.session, { '.cr-marker': null });
  await saveNow(storeOf(box), box.session);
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
  for (const tree of [FILES, { 'scratchpad/n': 'real' }, { 'scratchpad/n': 'a stub' }]) {
    box.wipe();
    writeTree(box.session, tree);
    await saveNow(storeOf(box), box.session);
  }
  pass(400 * DAY);
  await prune(storeOf(box));
  expect(storeOf(box).numbers().snapshots).toEqual([3, 2, 1]);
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

const file = fc.constantFrom('scratchpad/a', 'scratchpad/b', 'scratchpad/d/c', 'scratchpad/d/e', 'tasks/f');
const step = fc.oneof(
  { weight: 4, arbitrary: fc.tuple(fc.constant('write'), file) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('delete'), file) },
  { weight: 4, arbitrary: fc.tuple(fc.constantFrom('save', 'checkpoint', 'crash')) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('sweep'), fc.uniqueArray(file), fc.nat(5)) },
  {
    weight: 4,
    arbitrary: fc.tuple(
      fc.constantFrom('reboot', 'resume', 'prune', 'wait'),
      fc.constantFrom(11_000, DAY / 24, 9 * DAY),
    ),
  },
);

test('promise 3: no history of writes, deletions, sweeps, crashes, saves and prunes drops a wiped file', async ({
  box,
}) => {
  const sessionStore = storeOf(box);
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 30 }), async (steps) => {
    for (const dir of [box.root, box.store]) removeTree(dir);
    // What the newest snapshot owes: the last saved text of each file that the agent has not deleted since.
    const owed = {};
    const checkpoint = async (isQuiet) => {
      await saveNow(sessionStore, box.session, isQuiet ? {} : { believe: () => [] });
      Object.assign(owed, readTree(box.session));
    };
    const remove = (name) => fs.rmSync(path.join(box.session, name), { force: true });
    for (const [serial, [kind, subject, markerAt]] of steps.entries()) {
      // Each version has its own size, since the fake clock blinds the guard against two writes in one tick.
      if (kind === 'write') writeTree(box.session, { [subject]: 'v'.repeat(serial + 1) });
      if (kind === 'delete' && subject in readTree(box.session)) remove(subject) ?? delete owed[subject];
      if (kind === 'save' || kind === 'checkpoint') await checkpoint(kind === 'save');
      if (kind === 'crash') {
        const die = () => {
          throw new Error('crash');
        };
        await saveNow(sessionStore, box.session, { onProgress: die }).catch((error) =>
          expect(error.message).toBe('crash'),
        );
      }
      if (kind === 'sweep') {
        let tookMarker = false;
        for (const name of subject.toSpliced(markerAt, 0, MARKER_NAME)) {
          tookMarker ||= name === MARKER_NAME && readMarker(box.session) !== undefined;
          remove(name);
          await checkpoint(false);
        }
        // A cleaner takes a marker, even if there was none until after it had begun.
        if (!tookMarker) remove(MARKER_NAME);
      }
      if (kind === 'reboot') box.wipe();
      if (kind === 'resume' && readHead(sessionStore).manifest) await resumeNow(sessionStore, box.session);
      if (kind === 'wait' || kind === 'prune') pass(subject);
      if (kind === 'prune') await prune(sessionStore);
      expect(await newestFiles(sessionStore)).toMatchObject(owed);
    }
    expect(await verify(sessionStore)).toMatchObject({ problems: [], files: [] });
  });
  await fc.assert(property, { seed: 3, numRuns: 120 });
});
