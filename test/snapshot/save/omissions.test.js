import { expect, onTestFinished, vi } from 'vitest';
import { unsavedPaths } from '../../../src/session/restore/report.ts';
import { Scope } from '../../../src/snapshot/scope.ts';
import { test } from '../../helpers/box.js';
import { checkpointNow, restoreNow, resumeNow, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const LIMITS = { config: { maxFileSize: 5 }, defers: ({ path }) => path.includes('later') };
const lacking = ({ manifest }) => [manifest.skipped.map(({ path }) => path), manifest.pending];

test('promise 6: what a wipe took before it was saved stays on record until a restore has told of it', async ({
  box,
}) => {
  const checkpoint = () => checkpointNow(storeOf(box), box.session, { ...LIMITS, mounts: [] });
  writeTree(box.session, { 'scratchpad/a': 'a', 'scratchpad/large': 'too long', 'scratchpad/later': 'x' });
  const named = [['scratchpad/large'], ['scratchpad/later']];
  expect(lacking(await checkpoint())).toEqual(named);
  box.wipe();
  writeTree(box.session, { 'scratchpad/': '' });
  expect(lacking(await checkpoint())).toEqual(named);
  await resumeNow(storeOf(box), box.session);
  expect(lacking(await checkpoint())).toEqual([[], undefined]);
});

test('a file that is saved at last is off the record, marker or not', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'a', 'scratchpad/large': 'too long', 'scratchpad/later': 'x' });
  await checkpointNow(storeOf(box), box.session, LIMITS);
  writeTree(box.session, { '.cr-marker': null });
  expect(lacking(await checkpointNow(storeOf(box), box.session))).toEqual([[], undefined]);
});

test.for([
  ['left out', 'large', 'too long'],
  ['waiting', 'later', 'x'],
])('promise 6: a restore says when more files were %s than it can name', async ([, name, text], { box }) => {
  const many = Object.fromEntries(Array.from({ length: 120 }, (_, i) => [`scratchpad/${name}${i}`, text]));
  writeTree(box.session, { 'scratchpad/a': 'a', ...many });
  const { manifest } = await checkpointNow(storeOf(box), box.session, LIMITS);
  box.wipe();
  const { written } = await restoreNow(storeOf(box), box.session);
  const unsaved = unsavedPaths(manifest, box.session, written);
  expect([unsaved.length, unsaved[0]]).toEqual([
    100,
    { path: '.', reason: expect.stringMatching(/^more .* named here/) },
  ]);
});

test('promise 6: a tree that awaits a scan is on record until it has had one', async ({ box }) => {
  const tree = 'scratchpad/tree';
  writeTree(box.session, { [`${tree}/t`]: 't' });
  await checkpointNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/a': 'a' });
  const quickPass = { scope: new Scope([''], [tree]), isBehind: () => true };
  expect(lacking(await checkpointNow(storeOf(box), box.session, quickPass))).toEqual([[], [tree]]);
  expect(lacking(await checkpointNow(storeOf(box), box.session, { scope: new Scope([tree]) }))).toEqual([
    [],
    undefined,
  ]);
});

test('a first save in several batches leaves nothing on record', async ({ box }) => {
  const many = Object.fromEntries(Array.from({ length: 120 }, (_, i) => [`scratchpad/${i}`, '']));
  writeTree(box.session, many);
  let elapsed = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => elapsed);
  onTestFinished(() => clock.mockRestore());
  const result = await checkpointNow(storeOf(box), box.session, { onProgress: () => (elapsed = 60_000) });
  expect([result.committed, ...lacking(result)]).toEqual([2, [], undefined]);
});
