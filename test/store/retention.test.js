import fs from 'node:fs';
import { expect, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../src/base/config.ts';
import { saveSession } from '../../src/session/save.ts';
import { prune } from '../../src/store/prune.ts';
import { aroundRecentDrops, numbersToKeep } from '../../src/store/retention.ts';
import { allSessionStores, SessionStore } from '../../src/store/session-store.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { untilNextWeek, useMovableClock } from '../helpers/clock.js';
import { resumeNow, saveNow, storeOf } from '../helpers/store.js';
import { noise, writeTree } from '../helpers/tree.js';

const [MINUTE, DAY] = [60_000, 86_400_000];
const pass = useMovableClock();

const MiB = 1 << 20;
const contextOf = (box, config) => ({
  ...{ store: box.store, state: box.home, configDir: box.home, roots: [box.root], env: {} },
  config: { ...DEFAULT_CONFIG, ...config },
});

test('history is dense for minutes and sparser with age, however often it is thinned', () => {
  let kept = [];
  const end = 40 * DAY;
  for (let time = 0, number = 1; time <= end; time += time < end - 10 * MINUTE ? 5 * MINUTE : 2000) {
    kept.unshift({ number: number++, time, pinned: [] });
    const keep = numbersToKeep(kept, time);
    kept = kept.filter((snapshot) => keep.has(snapshot.number));
  }
  const aged = (from, to) => kept.filter(({ time }) => end - time >= from && end - time < to).length;
  expect(aged(0, 2 * MINUTE)).toBe(60);
  expect(aged(2 * MINUTE, DAY)).toBeGreaterThan(18);
  expect(aged(2 * DAY, 30 * DAY)).toBeGreaterThan(26);
  expect(aged(30 * DAY, end)).toBeGreaterThan(0);
  expect(kept.length).toBeLessThan(130);
});

test("each run's last snapshot stays for a week, the one before a drop for 30 days, and the newest for ever", () => {
  const snapshots = ['c', 'b', 'b', 'a', 'a'].map((run, i) => ({
    number: 5 - i,
    time: 1000 - i,
    run,
    pinned: [],
    drops: [1],
  }));
  expect([...numbersToKeep(snapshots, 6 * DAY)].sort()).toEqual([1, 2, 4, 5]);
  expect([...numbersToKeep(snapshots, 29 * DAY)].sort()).toEqual([1, 2, 5]);
  expect([...numbersToKeep(snapshots, 31 * DAY)].sort()).toEqual([5]);
});

test('the 30 days of a drop begin with the drop, however old the snapshot before it is', () => {
  const snapshots = [100 * DAY, 1000, 999].map((time, i) => ({ number: 3 - i, time, pinned: [], drops: [2] }));
  expect(aroundRecentDrops(snapshots, 129 * DAY)).toEqual([2, 3]);
  expect(aroundRecentDrops(snapshots, 131 * DAY)).toEqual([]);
});

test('the snapshot before a large drop is kept', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/d/1': '1', 'scratchpad/d/2': '2', 'scratchpad/d/3': '3', 'scratchpad/4': '4' });
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/d': null });
  expect((await saveNow(storeOf(box), box.session)).manifest).toMatchObject({ files: 1, drops: [1] });
});

test('history is bounded in bytes, and pinned snapshots stay all the same', async ({ box }) => {
  pass(untilNextWeek());
  for (let version = 1; version <= 8; version++) {
    // A file that is made again after a wipe pins the snapshot with its last version.
    if (version === 2) box.wipe();
    writeTree(box.session, { 'scratchpad/model': noise(MiB, version) });
    await saveNow(storeOf(box), box.session);
    if (version === 2) await resumeNow(storeOf(box), box.session);
  }
  await prune(storeOf(box), { maxHistorySize: 2.5 * MiB });
  expect(storeOf(box).numbers().snapshots).toEqual([9, 8, 7, 1]);
  expect(Math.round(storeOf(box).storedBytes() / MiB)).toBe(4);
});

/** As if the store had a volume of this size to itself. */
function limitVolume(box, bytes, onTestFinished) {
  const used = () => allSessionStores(box.store).reduce((total, store) => total + store.storedBytes(), 0);
  const statfs = vi
    .spyOn(fs, 'statfsSync')
    .mockImplementation(() => ({ bsize: 1, blocks: bytes, bavail: bytes - used() }));
  onTestFinished(() => statfs.mockRestore());
}

test.for([
  ['its own old versions', (version) => [ID, { 'scratchpad/model': noise(2 * MiB, version) }]],
  ["another session's", (version) => [version < 4 ? OTHER_ID : ID, { 'scratchpad/model': noise(2 * MiB, version) }]],
  [
    'its deleted files',
    (version) => [
      ID,
      {
        [`scratchpad/${version}`]: noise(2 * MiB, version),
        ...(version > 1 && { [`scratchpad/${version - 1}`]: null }),
      },
    ],
  ],
])('when room is short, the newest version takes the place of %s', async ([, step], { box, onTestFinished }) => {
  limitVolume(box, 7.5 * MiB, onTestFinished);
  for (let version = 1; version <= 5; version++) {
    const [id, tree] = step(version);
    writeTree(box.homeOf(id), tree);
    const result = await saveSession(contextOf(box, { minFreeSpace: 0 }), id, {
      intent: { kind: 'manual', isVouched: true },
    });
    expect([result.skipped, result.manifest.bytes]).toEqual([[], 2 * MiB]);
  }
  expect(await verify(storeOf(box))).toMatchObject({ problems: [], files: [] });
});

test('history is not given up for a file that could not fit anyway', async ({ box, onTestFinished }) => {
  limitVolume(box, MiB, onTestFinished);
  for (const content of [noise(99_000, 1), noise(99_000, 2), noise(9 * MiB)]) {
    writeTree(box.session, { 'scratchpad/a': content });
    await saveSession(contextOf(box, { minFreeSpace: 0 }), ID, { intent: { kind: 'manual', isVouched: false } });
  }
  expect(storeOf(box).numbers().snapshots).toContain(1);
});

test('the session that was saved last is the latest, though the clock was set back', async ({
  box,
  onTestFinished,
}) => {
  const stores = [OTHER_ID, ID].map((id) => new SessionStore(box.store, id));
  onTestFinished(() => vi.useRealTimers());
  for (const [i, store] of stores.entries()) {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2040 - i, 0) });
    writeTree(box.homeOf(store.id), { 'scratchpad/a': store.id });
    await saveNow(store, box.homeOf(store.id));
  }
  expect(await box.stored('a', 'latest')).toBe(ID);
});
