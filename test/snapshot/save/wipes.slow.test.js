import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { MARKER_NAME, readMarker } from '../../../src/snapshot/marker.ts';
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
      // A marker that was first planted behind the sweep shows nothing, so only a look at each part tells it from a deletion.
      if (isPacedApart && readMarker(box.session)) for (const isOfTree of [false, true]) await checkpoint(isOfTree);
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
    await fc.assert(property, { seed: Number(process.env.SEED ?? 3), numRuns: Number(process.env.RUNS ?? 100) });
  },
);
