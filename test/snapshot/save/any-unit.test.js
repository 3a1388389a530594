// A folder with the names of a LevelDB, written to at chosen points of a save. The real programs are in test/databases.
import fs from 'node:fs';
import { expect, onTestFinished, vi } from 'vitest';
import { Scope } from '../../../src/snapshot/scope.ts';
import { test } from '../../helpers/box.js';
import { useMovableClock } from '../../helpers/clock.js';
import { checkpointNow, newestFiles, saveNow, storeOf } from '../../helpers/store.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const pass = useMovableClock();
const DB = 'scratchpad/db';
const LOG = `${DB}/1.log`;
const HEAD = 'h'.repeat(100);
const state = (n) => ({ [`${DB}/CURRENT`]: `${n}`, [`${DB}/MANIFEST-1`]: `${n}`, [`${DB}/${n}.ldb`]: `${n}` });
const checkpoint = (box, options) => checkpointNow(storeOf(box), box.session, { expectsWriters: true, ...options });

/** The function moves the database on, as a compaction does. */
async function savedDatabase(box, more) {
  let n = 0;
  writeTree(box.session, { ...state(n), ...more });
  await checkpoint(box);
  return () => writeTree(box.session, { [`${DB}/${n}.ldb`]: null, ...state(++n) });
}

test.for([1, 2, 3])(
  'promise 8: a unit that moves on at read %d of a save is saved as it then is',
  async (at, { box }) => {
    const moveOn = await savedDatabase(box);
    moveOn();
    let reads = 0;
    const { skipped } = await checkpoint(box, { onProgress: () => ++reads === at && moveOn() });
    expect([skipped, await newestFiles(storeOf(box))]).toEqual([[], state(2)]);
  },
);

test.for([
  ['at once', false],
  ['after the wipe was seen', true],
])('promise 8: a database that is made again %s gets no file of the wiped one', async ([, isSeen], { box }) => {
  await savedDatabase(box, { [`${DB}/9.log`]: 'old' });
  box.wipe();
  if (isSeen) await checkpoint(box);
  writeTree(box.session, state(5));
  const { manifest } = await checkpoint(box);
  expect([await newestFiles(storeOf(box)), manifest.pinned.length]).toEqual([state(5), 1]);
});

test('promise 3: a database that goes on after a cleaner took one of its files keeps that file', async ({ box }) => {
  const tables = { [`${DB}/8.ldb`]: 'stays', [`${DB}/9.ldb`]: 'swept' };
  await savedDatabase(box, tables);
  writeTree(box.session, { '.cr-marker': null, [`${DB}/9.ldb`]: null, ...state(0), [`${DB}/CURRENT`]: 'new' });
  await checkpoint(box);
  expect(await newestFiles(storeOf(box))).toMatchObject(tables);
});

test('promise 8: files that are rewritten in place under the copy are copied again', async ({ box }) => {
  const files = (text) => ({ [`${DB}/a.ldb`]: text, [`${DB}/b.ldb`]: text });
  await savedDatabase(box, files('0'));
  writeTree(box.session, files('1'));
  let isDone = false;
  await checkpoint(box, { onProgress: () => (isDone ||= writeTree(box.session, files('2')) ?? true) });
  expect(await newestFiles(storeOf(box))).toMatchObject(files('2'));
});

test('promise 8: a unit that never stands still keeps its last moment, and is named until it has another', async ({
  box,
}) => {
  const moveOn = await savedDatabase(box);
  const onProgress = () => moveOn() ?? pass(100);
  moveOn();
  expect((await checkpoint(box, { onProgress, defers: () => false })).deferred).toMatchObject([
    { paths: expect.arrayContaining([DB]) },
  ]);
  const { skipped, manifest } = await checkpoint(box, { onProgress });
  expect([skipped.map(({ path }) => path), manifest.pending, await newestFiles(storeOf(box))]).toEqual([
    [DB],
    [DB],
    state(0),
  ]);
  expect((await checkpoint(box)).manifest.pending).toBe(undefined);
});

test.for([
  ['only grows does not keep a moment from being had', (file) => fs.appendFileSync(file, '+'), []],
  ['keeps being begun again does', (file) => fs.writeFileSync(file, `${Math.random()}`.padEnd(200)), [DB]],
])('promise 8: a log that %s', async ([, write, named], { box }) => {
  const moveOn = await savedDatabase(box, { [LOG]: HEAD });
  const onProgress = () => write(`${box.session}/${LOG}`) ?? pass(100);
  moveOn();
  onProgress();
  const { skipped } = await checkpoint(box, { onProgress });
  expect(skipped.map(({ path }) => path)).toEqual(named);
  expect(await newestFiles(storeOf(box))).toMatchObject(state(named.length > 0 ? 0 : 1));
});

test('promise 8: a save of one member takes the whole unit, and no part of one is a tree', async ({ box }) => {
  const many = Object.fromEntries(Array.from({ length: 60 }, (_, i) => [`${DB}/sub/${i}`, '']));
  const moveOn = await savedDatabase(box, many);
  moveOn();
  await checkpoint(box, { scope: new Scope([`${DB}/CURRENT`]) });
  expect(await newestFiles(storeOf(box))).toEqual(readTree(box.session));
  expect((await checkpoint(box, { treeSize: 55 })).trees).toEqual([DB]);
});

test('promise 8: what a program removes as it moves on is not carried, even if nobody was at work', async ({ box }) => {
  (await savedDatabase(box))();
  await checkpoint(box, { activity: 'idle' });
  expect(await newestFiles(storeOf(box))).toEqual(state(1));
});

test('promise 8: an exclude pattern takes a unit whole or not at all, and a file that is only named like a log', async ({
  box,
}) => {
  writeTree(box.session, { ...state(0), [LOG]: 'log', 'scratchpad/run.log': 'x', 'scratchpad/lone.wal': 'x' });
  await checkpoint(box, { config: { exclude: ['*.log', '*.wal'] } });
  expect(await newestFiles(storeOf(box))).toEqual({ ...state(0), [LOG]: 'log' });
});

test.for([
  [0, true],
  [995_000, false],
])(
  'with a minFreeSpace of %d in a megabyte, whether a raw copy is made is %s',
  async ([minFreeSpace, isCopied], { box }) => {
    writeTree(box.session, { ...state(0), [LOG]: 'x'.repeat(3000) });
    vi.spyOn(fs, 'statfsSync').mockReturnValue({ bsize: 1, blocks: 1e6, bavail: 1e6, files: 0 });
    // The buffer is used again, so its text is taken at once.
    const [written, { writeSync }] = [[], fs];
    vi.spyOn(fs, 'writeSync').mockImplementation((...args) => written.push(String(args[1])) && writeSync(...args));
    onTestFinished(() => vi.restoreAllMocks());
    await saveNow(storeOf(box), box.session, { config: { minFreeSpace } });
    expect(written.includes('x'.repeat(3000))).toBe(isCopied);
    expect(await newestFiles(storeOf(box))).toEqual(readTree(box.session));
  },
);
