import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { MARKER_NAME } from '../../../src/snapshot/marker.ts';
import { Scope } from '../../../src/snapshot/scope.ts';
import { readHead } from '../../../src/store/manifest.ts';
import { prune } from '../../../src/store/prune.ts';
import { verify } from '../../../src/store/verify.ts';
import { test } from '../../helpers/box.js';
import { useMovableClock } from '../../helpers/clock.js';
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
  pass(9000);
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

const TREE = 'scratchpad/d';
const file = fc.constantFrom('scratchpad/a', 'scratchpad/b', `${TREE}/c`, `${TREE}/e`, 'tasks/f');
const wait = fc.constantFrom(11_000, DAY / 24, 9 * DAY);
const calmSteps = [
  { weight: 4, arbitrary: fc.tuple(fc.constant('write'), file) },
  { weight: 2, arbitrary: fc.tuple(fc.constant('delete'), file) },
  { weight: 5, arbitrary: fc.tuple(fc.constantFrom('save', 'checkpoint', 'checkpoint', 'crash'), fc.boolean()) },
  { weight: 3, arbitrary: fc.tuple(fc.constantFrom('resume', 'prune', 'wait'), wait) },
];
const wipeSteps = [
  { weight: 2, arbitrary: fc.tuple(fc.constant('sweep'), fc.uniqueArray(file), fc.nat(9), fc.constantFrom(0, 9000)) },
  { weight: 1, arbitrary: fc.tuple(fc.constant('reboot')) },
];
const history = fc
  .tuple(
    fc.array(fc.oneof(...calmSteps), { maxLength: 12 }),
    fc.array(fc.oneof(...calmSteps, ...wipeSteps), { minLength: 8, maxLength: 20 }),
  )
  .map((halves) => halves.flat());

/** Plays a history against real files, and checks the newest snapshot after each step. */
async function play(box, steps, isPacedApart) {
  const sessionStore = storeOf(box);
  // What the newest snapshot owes: the last saved text of each file that the agent has not deleted since.
  const owed = {};
  const deletedAt = new Map();
  const blindFor = isPacedApart ? 22_000 : 0;
  let wipedAt = Number.POSITIVE_INFINITY;
  let hasActed = false;
  const look = async (how, scope) => {
    const activity = hasActed ? 'working' : how === saveNow ? 'vouched' : 'open';
    const { manifest } = await how(sessionStore, box.session, { scope, activity, blindFor });
    hasActed &&= scope !== undefined;
    const inScope = (files) =>
      Object.fromEntries(Object.entries(files).filter(([name]) => manifest && (scope?.has(name) ?? true)));
    const live = inScope(readTree(box.session));
    if (scope?.startsAtTop !== false || manifest?.homes.length) Object.assign(owed, live);
    // Without its marker a folder is saved whole, and what is saved beyond the scope is owed too.
    const saved = await newestFiles(sessionStore);
    for (const [name, text] of Object.entries(readTree(box.session))) if (saved[name] === text) owed[name] = text;
    if (Date.now() >= wipedAt) return;
    expect(inScope(saved), 'promise 8').toEqual(live);
    for (const [name, time] of deletedAt) if (!time && (scope?.has(name) ?? true)) deletedAt.set(name, Date.now());
  };
  const checkpoint = (isOfTree) =>
    look(checkpointNow, !isPacedApart ? undefined : isOfTree ? new Scope([TREE]) : new Scope([''], [TREE]));
  const remove = (name) => fs.rmSync(path.join(box.session, name), { force: true });

  for (const [serial, [kind, subject, markerAt, pause]] of steps.entries()) {
    if (kind === 'write') writeTree(box.session, { [subject]: `version ${serial % 10}` }) ?? deletedAt.delete(subject);
    if (kind === 'delete' && subject in readTree(box.session)) {
      remove(subject);
      delete owed[subject];
      deletedAt.set(subject, undefined);
      hasActed = true;
    }
    if (kind === 'save') await look(saveNow);
    if (kind === 'checkpoint') await checkpoint(subject);
    if (kind === 'crash') {
      const onProgress = () => expect.unreachable('crash');
      await checkpointNow(sessionStore, box.session, { onProgress, blindFor }).catch((error) =>
        expect(error.message).toMatch(/crash/),
      );
    }
    if (kind === 'sweep' || kind === 'reboot') wipedAt = Math.min(wipedAt, Date.now());
    if (kind === 'sweep') {
      if (hasActed) await look(checkpointNow);
      for (const [i, name] of subject.toSpliced(markerAt, 0, MARKER_NAME).entries()) {
        if (fs.existsSync(path.join(box.session, name))) pass(pause);
        remove(name);
        await checkpoint(name !== MARKER_NAME && i % 2 === 0);
      }
      // Each part has its turn before the user or the agent does anything more.
      for (const isOfTree of isPacedApart ? [false, true] : []) await checkpoint(isOfTree);
    }
    if (kind === 'reboot') box.wipe();
    if (kind === 'resume' && readHead(sessionStore).manifest) {
      await look(checkpointNow);
      await resumeNow(sessionStore, box.session);
    }
    if (kind === 'wait' || kind === 'prune') pass(subject);
    if (kind === 'prune') await prune(sessionStore);
    const files = await newestFiles(sessionStore);
    expect(files, 'promise 3').toMatchObject(owed);
    for (const [name, time] of deletedAt)
      if (wipedAt - time > DAY / 48) expect(files, 'deleted long before').not.toHaveProperty([name]);
  }
  expect(await verify(sessionStore)).toMatchObject({ problems: [], files: [] });
}

test.for([false, true])(
  'promise 3 and promise 8: no history drops a wiped file, and until a wipe each snapshot is a tree that existed (paced apart: %s)',
  async (isPacedApart, { box }) => {
    const property = fc.asyncProperty(history, async (steps) => {
      for (const dir of [box.root, box.store]) removeTree(dir);
      await play(box, steps, isPacedApart);
    });
    await fc.assert(property, { seed: Number(process.env.SEED ?? 3), numRuns: Number(process.env.RUNS ?? 60) });
  },
);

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
