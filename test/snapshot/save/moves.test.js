import fs from 'node:fs';
import { expect } from 'vitest';
import { unsavedPaths } from '../../../src/session/restore/report.ts';
import { Scope } from '../../../src/snapshot/scope.ts';
import { test } from '../../helpers/box.js';
import { checkpointNow, newestFiles, restoreNow, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const TREE = 'scratchpad/tree';
const move = (box, from, to) => fs.renameSync(`${box.session}/${from}`, `${box.session}/${to}`);

test('promise 3: what is moved into a tree keeps its old name until the tree has had its turn', async ({ box }) => {
  const kept = { 'scratchpad/results/a': 'a', 'scratchpad/one': '1', [`${TREE}/t`]: 't' };
  writeTree(box.session, { ...kept, 'scratchpad/junk/b': 'b' });
  await checkpointNow(storeOf(box), box.session);
  const hints = ['results', 'one'].map((name) => `${TREE}/${name}`);
  for (const hint of hints) move(box, hint.replace('/tree', ''), hint);
  writeTree(box.session, { 'scratchpad/junk': null });
  const quickPass = () =>
    checkpointNow(storeOf(box), box.session, { scope: new Scope([''], [TREE]), unsavedElsewhere: () => hints });
  await quickPass();
  expect(await newestFiles(storeOf(box))).toEqual(kept);
  await checkpointNow(storeOf(box), box.session, { scope: new Scope(hints.splice(0)) });
  await quickPass();
  expect(await newestFiles(storeOf(box))).toEqual({
    [`${TREE}/results/a`]: 'a',
    [`${TREE}/one`]: '1',
    [`${TREE}/t`]: 't',
  });
});

test('promise 3: a log that is rotated and then outgrows the limit keeps its old name', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/log': 'old' });
  await checkpointNow(storeOf(box), box.session);
  move(box, 'scratchpad/log', 'scratchpad/log.1');
  fs.appendFileSync(`${box.session}/scratchpad/log.1`, ' and more');
  await checkpointNow(storeOf(box), box.session, { config: { maxFileSize: 5 } });
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/log': 'old' });
});

test('promise 3: a deleted file stays deleted when a file that cannot be saved gets its inode', async ({ box }) => {
  const numbered = (name, text) =>
    Object.fromEntries(Array.from({ length: 20 }, (_, i) => [`scratchpad/${name}${i}`, text]));
  writeTree(box.session, numbered('old', 'x'));
  await checkpointNow(storeOf(box), box.session);
  writeTree(box.session, { ...numbered('old', null), ...numbered('new', 'too long') });
  await checkpointNow(storeOf(box), box.session, { config: { maxFileSize: 5 } });
  expect(await newestFiles(storeOf(box))).toEqual({});
});

test('a moved file that keeps growing loses its old name once it is saved under the new one', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/log': 'a', [`${TREE}/t`]: 't' });
  await checkpointNow(storeOf(box), box.session);
  move(box, 'scratchpad/log', `${TREE}/log`);
  await checkpointNow(storeOf(box), box.session, { scope: new Scope([TREE]) });
  fs.appendFileSync(`${box.session}/${TREE}/log`, 'b');
  const quickPass = { scope: new Scope([''], [TREE]), unsavedElsewhere: () => [`${TREE}/log`] };
  await checkpointNow(storeOf(box), box.session, quickPass);
  expect(Object.keys(await newestFiles(storeOf(box)))).toEqual([`${TREE}/log`, `${TREE}/t`]);
});

test.for([
  ['repository', { '.git/HEAD': 'ref', '.git/objects/aa/b': 'object' }, '.git'],
  ['database', { 'x.db': 'pages', 'x.db-wal': 'log' }, 'x.db'],
])('promise 8: a moved %s stays whole under its old name while it waits', async ([, members, unit], { box }) => {
  const at = (folder) => Object.fromEntries(Object.entries(members).map(([name, text]) => [`${folder}/${name}`, text]));
  writeTree(box.session, at('scratchpad/old'));
  await checkpointNow(storeOf(box), box.session);
  move(box, 'scratchpad/old', 'scratchpad/new');
  const { deferred, manifest } = await checkpointNow(storeOf(box), box.session, { defers: ({ size }) => size > 0 });
  expect(await newestFiles(storeOf(box))).toEqual(at('scratchpad/old'));
  const { written } = await restoreNow(storeOf(box), box.project);
  expect(unsavedPaths(manifest, box.project, written).map(({ path }) => path)).toEqual([`scratchpad/new/${unit}`]);
  await checkpointNow(storeOf(box), box.session, { scope: new Scope(deferred.flatMap(({ paths }) => paths)) });
  expect(await newestFiles(storeOf(box))).toEqual(at('scratchpad/new'));
});
