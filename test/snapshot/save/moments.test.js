import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { expect } from 'vitest';
import { Scope } from '../../../src/snapshot/scope.ts';
import { isCurrent, spareName } from '../../../src/store/entry.ts';
import { openNewest } from '../../../src/store/history.ts';
import { prune } from '../../../src/store/prune.ts';
import { verify } from '../../../src/store/verify.ts';
import { test } from '../../helpers/box.js';
import { useMovableClock } from '../../helpers/clock.js';
import { checkpointNow, newestFiles, restoreNow, resumeNow, saveNow, storeOf } from '../../helpers/store.js';
import { describeTree, filesOf, noise, readTree, writeTree } from '../../helpers/tree.js';

const MiB = 1 << 20;
const pass = useMovableClock();

/** What the newest snapshot lists besides current versions and folders, and which of those are unfinished. */
async function notes(box) {
  const { entries } = await openNewest(storeOf(box));
  return entries
    .flatMap((entry) =>
      entry.writing ? `writing ${entry.path}` : ['earlier', 'torn'].includes(entry.state) ? spareName(entry) : [],
    )
    .sort();
}

const saveInAnotherProcess = (box) => spawnSync(`${box.bin}/cr`, ['save', '--all'], { env: box.env });

const once = (action) => {
  let isDone = false;
  return () => {
    if (!isDone) action();
    isDone = true;
  };
};

test('promise 8: a file that is replaced between the scan and the read is saved whole', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'first', 'scratchpad/state.json': '[1]' });
  const replace = once(() => {
    // Removing it first lets the file system give the new file the same inode.
    writeTree(box.session, { 'scratchpad/state.json': null, 'scratchpad/t': '[1,2,3]' });
    fs.renameSync(`${box.session}/scratchpad/t`, `${box.session}/scratchpad/state.json`);
  });
  await saveNow(storeOf(box), box.session, { onProgress: replace });
  expect((await newestFiles(storeOf(box)))['scratchpad/state.json']).toBe('[1,2,3]');
});

test.for([
  ['once is read again', 1, 'b', []],
  ['all the time keeps its last whole version, with the torn one beside it', 99, 'a', ['scratchpad/torn.f']],
])('promise 8: a file that is rewritten in place under the read %s', async ([, rewrites, letter, spares], { box }) => {
  const fill = (text) => fs.writeFileSync(`${box.session}/scratchpad/f`, text.repeat(4 * MiB), { flag: 'r+' });
  writeTree(box.session, { 'scratchpad/f': 'a'.repeat(4 * MiB) });
  await saveNow(storeOf(box), box.session);
  fill('x');
  let turns = 0;
  const onProgress = () => turns++ < rewrites && fill(String.fromCharCode(97 + turns));
  const { skipped } = await saveNow(storeOf(box), box.session, { onProgress });
  expect([...new Set((await newestFiles(storeOf(box)))['scratchpad/f'])]).toEqual([letter]);
  expect([await notes(box), skipped.length]).toEqual([spares, spares.length]);
  await saveNow(storeOf(box), box.session);
  expect([await notes(box), (await newestFiles(storeOf(box)))['scratchpad/f'][0]]).toEqual([
    [],
    box.read(box.session, 'scratchpad/f')[0],
  ]);
});

test('promise 8: while a file is caught mid-write, the version that stood still outlives thinning', async ({ box }) => {
  const checkpoint = () => checkpointNow(storeOf(box), box.session, { expectsWriters: true, onFolder: () => touch() });
  // However slow this machine is, the files have changed within the last second when they are looked at.
  let touch = () => {};
  writeTree(box.session, { 'scratchpad/r.csv': 'all rows', 'tasks/log': 'one' });
  pass(5000);
  await checkpoint();
  for (const [csv, log] of [
    ['hea', 'one two'],
    ['head', 'one two three'],
  ]) {
    touch = () => writeTree(box.session, { 'scratchpad/r.csv': csv, 'tasks/log': log });
    await checkpoint();
  }
  await prune(storeOf(box), { before: Date.now() + 1 });
  expect(await notes(box)).toEqual(['scratchpad/earlier.r.csv', 'writing scratchpad/r.csv', 'writing tasks/log']);
  expect(await box.stored('earlier.r.csv')).toBe('all rows');
  touch = () => {};
  pass(5000);
  await checkpoint();
  expect(await notes(box)).toEqual([]);
});

test.for([
  ['no newer', 0, 'the whole text', /cut short/],
  ['newer', 5, 'the', /^$/],
])(
  'promise 3: a file that is a prefix of its saved version and %s leaves %#',
  async ([, later, saved, problem], { box }) => {
    const file = `${box.session}/scratchpad/a`;
    writeTree(box.session, { 'scratchpad/a': 'the whole text' });
    fs.utimesSync(file, 1000, 1000);
    await saveNow(storeOf(box), box.session);
    fs.truncateSync(file, 3);
    fs.utimesSync(file, 1000, 1000 + later);
    expect((await saveNow(storeOf(box), box.session)).problems.join()).toMatch(problem);
    await resumeNow(storeOf(box), box.session);
    expect([await newestFiles(storeOf(box)), readTree(box.session)]).toEqual([
      { 'scratchpad/a': saved },
      { 'scratchpad/a': saved },
    ]);
  },
);

test.for([
  ['zeros in place of its tail', (text) => text.slice(0, 300).padEnd(text.length, '\0'), true],
  ['zeros and then nothing', (text) => text.slice(0, MiB + 5).padEnd(2 * MiB + 9, '\0'), true],
  [
    'zeros and then other bytes',
    (text) => `${text.slice(0, 300).padEnd(2 * MiB, '\0')}x`.padEnd(text.length, '\0'),
    false,
  ],
  ['another start, and zeros', (text) => 'other'.padEnd(text.length, '\0'), false],
])('promise 3: a file that is no newer and has %s', async ([, damage, isCrash], { box }) => {
  const whole = 'row\n'.repeat(MiB);
  let problems;
  for (const text of [whole, damage(whole)]) {
    writeTree(box.session, { 'scratchpad/a': text });
    fs.utimesSync(`${box.session}/scratchpad/a`, 1000, 1000);
    ({ problems } = await saveNow(storeOf(box), box.session));
  }
  await resumeNow(storeOf(box), box.session);
  const isBack = readTree(box.session)['scratchpad/a'] === whole;
  expect([problems.length, isBack]).toEqual([Number(isCrash), isCrash]);
});

const KINDS = {
  file: { 'scratchpad/x': 'file' },
  folder: { 'scratchpad/x/inner': 'inner' },
  link: { 'scratchpad/x': { link: 'y' } },
};
const kindChanges = Object.keys(KINDS).flatMap((from) =>
  Object.keys(KINDS)
    .filter((to) => to !== from)
    .map((to) => [from, to]),
);

test.for(kindChanges)(
  'promise 8: a %s that becomes a %s in one of two folders comes back as that',
  async ([from, to], { box }) => {
    const [other, out] = [box.homeOf('other'), `${box.home}/out`];
    writeTree(box.session, KINDS[from]);
    await saveNow(storeOf(box), box.session);
    await resumeNow(storeOf(box), other);
    fs.rmSync(`${other}/scratchpad/x`, { recursive: true });
    writeTree(other, KINDS[to]);
    for (const _ of [1, 2]) await checkpointNow(storeOf(box), [box.session, other]);
    expect((await restoreNow(storeOf(box), out)).failed).toEqual([]);
    const shape = (root) =>
      Object.entries(describeTree(root)).map(([name, { sha256, target }]) => [name, sha256, target]);
    expect(shape(out)).toEqual(shape(other));
    expect(await verify(storeOf(box))).toMatchObject({ problems: [] });
  },
);

test('a later write beneath the old folder makes it current again, with the file in history', async ({ box }) => {
  const other = box.homeOf('other');
  writeTree(box.session, KINDS.folder);
  await saveNow(storeOf(box), box.session);
  await resumeNow(storeOf(box), other);
  writeTree(other, { 'scratchpad/x': null });
  writeTree(other, KINDS.file);
  await saveNow(storeOf(box), [box.session, other]);
  writeTree(box.session, { 'scratchpad/x/later': 'later' });
  expect((await saveNow(storeOf(box), [box.session, other])).problems.join()).toContain('scratchpad/x differs');
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/x/later': 'later' });
  expect((await openNewest(storeOf(box))).entries).toContainEqual(
    expect.objectContaining({ path: 'scratchpad/x', type: 'file', state: 'deleted' }),
  );
});

test.for([
  ['.pack', 'removed', (file) => fs.rmSync(file)],
  ['.pack', 'shortened', (file) => fs.truncateSync(file, 50)],
  ['.list', 'removed', (file) => fs.rmSync(file)],
])('promise 2: a %s that is %s is noticed and repaired by the next save', async ([ending, , harm], { box }) => {
  for (const text of ['one', 'two']) {
    writeTree(box.session, { 'scratchpad/a': text, 'scratchpad/b': 'b' });
    await saveNow(storeOf(box), box.session);
  }
  await prune(storeOf(box), { before: Date.now() + 1 });
  expect((await saveNow(storeOf(box), box.session)).committed).toBe(0);
  for (const file of filesOf(box.sessionStore, ending)) harm(file);
  expect((await saveNow(storeOf(box), box.session)).committed).toBe(1);
  expect(await newestFiles(storeOf(box))).toEqual(readTree(box.session));
  expect(await saveNow(storeOf(box), box.session)).toMatchObject({ committed: 0, problems: [] });
});

test('a save is not called unchanged while it has files that cannot be restored', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'a', 'scratchpad/b': 'b' });
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { '.cr-marker': null, 'scratchpad/a': null });
  for (const file of filesOf(box.sessionStore, '.pack')) fs.rmSync(file);
  for (const _ of [1, 2])
    expect((await saveNow(storeOf(box), box.session)).problems.join()).toMatch(/1 file is damaged.*scratchpad\/a/);
});

test('a small save commits while a large one is reading, and both stand', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/note': 'one' });
  await checkpointNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/large': noise(3 * MiB), 'scratchpad/note': 'two' });
  const defers = ({ size }) => size > MiB;
  const { deferred, manifest } = await checkpointNow(storeOf(box), box.session, { defers });
  expect([deferred[0].paths[0], manifest.pending]).toEqual(['scratchpad/large', ['scratchpad/large']]);

  const reads = [];
  const meanwhile = once(() => {
    writeTree(box.session, { 'scratchpad/note': 'three' });
    box.configure({ maxFileSize: 100 });
    saveInAnotherProcess(box);
  });
  const onProgress = (done) => reads.push(done) && meanwhile();
  await checkpointNow(storeOf(box), box.session, { scope: new Scope(deferred[0].paths), onProgress });
  const files = await newestFiles(storeOf(box));
  expect([files['scratchpad/note'], files['scratchpad/large'].length, reads.length]).toEqual(['three', 3 * MiB, 3]);
});

/** Acts once `note` has been read, so that the reader cannot notice what happens to it. */
function whileReadingWeights(action) {
  const act = once(action);
  return { onProgress: (done) => done > MiB / 2 && act() };
}

test('a slow save does not put an older version over one that another has committed since', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/note': 'one' });
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/note': 'two', 'scratchpad/weights': noise(MiB) });
  pass(5000);
  const overtaken = whileReadingWeights(() => {
    writeTree(box.session, { 'scratchpad/note': 'three' });
    saveInAnotherProcess(box);
  });
  await saveNow(storeOf(box), box.session, overtaken);
  expect((await newestFiles(storeOf(box)))['scratchpad/note']).toBe('three');
});

test('promise 2: a slow save does not name chunks that have been pruned since', async ({ box }) => {
  const other = box.homeOf('other');
  box.configure({ maxHistorySize: 0 });
  writeTree(box.session, { 'scratchpad/note': 'one' });
  await saveNow(storeOf(box), box.session);
  writeTree(other, { 'scratchpad/note': 'one', 'scratchpad/weights': noise(MiB) });
  pass(5000);
  const overtaken = whileReadingWeights(() => {
    writeTree(box.session, { 'scratchpad/note': 'two' });
    saveInAnotherProcess(box);
    spawnSync(`${box.bin}/cr`, ['snapshots', 'prune'], { env: box.env });
    expect(storeOf(box).numbers().snapshots).toEqual([2]);
  });
  await saveNow(storeOf(box), other, overtaken);
  expect(await verify(storeOf(box))).toMatchObject({ snapshots: 2, problems: [], files: [] });
});

test('a commit reads and writes only the parts of the listing that changed', async ({ box }) => {
  writeTree(
    box.session,
    Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`scratchpad/tree/d${i % 30}/f${i}`, ''])),
  );
  const first = await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/note': 'new' });
  const { manifest, trees, scanned } = await checkpointNow(storeOf(box), box.session, { treeSize: 500 });
  const kept = manifest.parts.filter((part) => first.manifest.parts.some((old) => old.chunks[0] === part.chunks[0]));
  expect([trees, scanned, manifest.files, manifest.parts.length - kept.length <= 2]).toEqual([
    ['scratchpad/tree'],
    2,
    3001,
    true,
  ]);
  expect((await openNewest(storeOf(box))).entries.filter(isCurrent)).toHaveLength(3033);
});

test('exclude matches either Unicode form', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/caf\u00e9/a': '1', 'scratchpad/nai\u0308ve': '2', 'scratchpad/kept': '3' });
  await saveNow(storeOf(box), box.session, { config: { exclude: ['cafe\u0301/', 'na\u00efve'] } });
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/kept': '3' });
});

test('a return to a backup is an edit, and no crash', async ({ box }) => {
  const file = `${box.session}/scratchpad/a`;
  writeTree(box.session, { 'scratchpad/a': 'good, bad', 'scratchpad/backup': 'good' });
  fs.utimesSync(`${box.session}/scratchpad/backup`, 1000, 1000);
  await saveNow(storeOf(box), box.session);
  fs.renameSync(`${box.session}/scratchpad/backup`, file);
  await saveNow(storeOf(box), box.session);
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/a': 'good' });
});

test.for([
  ['continues it wins, whatever the clocks say', 'one two three', 1000, []],
  ['differs and is newer wins, with the other pinned', 'one and', 3000, [3]],
])('an edit that knows nothing of the current version and %s', async ([, text, mtime, pinned], { box }) => {
  const other = box.homeOf('other');
  for (const [folder, content, time] of [
    [box.session, 'one', 500],
    [other, 'one two', 2000],
    [box.session, text, mtime],
  ]) {
    writeTree(folder, { 'scratchpad/a': content });
    fs.utimesSync(`${folder}/scratchpad/a`, time, time);
    pass(5000);
    await saveNow(storeOf(box), folder);
  }
  expect([await newestFiles(storeOf(box)), (await openNewest(storeOf(box))).manifest.pinned]).toEqual([
    { 'scratchpad/a': text },
    pinned,
  ]);
});

test('a file that is only ever put off does not make an idle folder commit', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'a' });
  await checkpointNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/large': 'large' });
  expect((await checkpointNow(storeOf(box), box.session, { defers: () => true })).committed).toBe(0);
});
