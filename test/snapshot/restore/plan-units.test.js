import fs from 'node:fs';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { datedFiles } from '../../../src/session/restore/report.ts';
import { restoreSession } from '../../../src/session/restore/restore.ts';
import { restore } from '../../../src/snapshot/restore/restore.ts';
import { isCurrent } from '../../../src/store/entry.ts';
import { History, openNewest, treeAsTaken } from '../../../src/store/history.ts';
import { readManifest } from '../../../src/store/manifest.ts';
import { ID, test } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { restoreNow, saveNow, storeOf } from '../../helpers/store.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const DB = 'scratchpad/db';
/** Two moments of a LevelDB folder, with a compaction between them. */
const EARLY = { CURRENT: 'first', 'MANIFEST-1': 'early', '2.ldb': 'lasting', '3.ldb': 'compacted', '4.log': 'a log' };
const LATE = { CURRENT: 'second', 'MANIFEST-5': 'late', '2.ldb': 'lasting', 'more/6.ldb': 'merged' };

const pathsOf = (items) => items.map(({ path }) => path);
const heldIn = (root) => readTree(`${root}/${DB}`);

async function saveEarly(box) {
  writeTree(box.session, { 'scratchpad/notes': 'notes' });
  writeTree(`${box.session}/${DB}`, EARLY);
  await saveNow(storeOf(box), box.session);
}

function moveOn(root) {
  const { '2.ldb': _, ...changed } = LATE;
  writeTree(`${root}/${DB}`, { 'MANIFEST-1': null, '3.ldb': null, '4.log': null, ...changed });
}

async function restoreAt(box, number, folder, { only, ...options } = {}) {
  const [history, manifest] = [new History(storeOf(box)), readManifest(storeOf(box), number)];
  const tree = treeAsTaken((await history.listing(manifest)).entries);
  const chosen = only && tree.filter(({ path }) => path === only);
  return restoreSession(contextOf(box), ID, folder, { snapshot: { history, manifest, tree, chosen }, ...options });
}

describe("promise 8, a program's folder comes back whole or not at all", () => {
  test.for(['older', 'nothing'])('with %j replaced, one that has moved on gets nothing', async (replace, { box }) => {
    await saveEarly(box);
    moveOn(box.session);
    const { conflicts, failed } = await restoreNow(storeOf(box), box.session, { replace });
    expect([heldIn(box.session), pathsOf(conflicts), pathsOf(failed)]).toEqual([LATE, [DB], [DB]]);
  });

  test('a file that it never had is enough to keep the others away', async ({ box }) => {
    await saveEarly(box);
    writeTree(`${box.session}/${DB}`, { '3.ldb': null, '9.log': 'later' });
    await restoreNow(storeOf(box), box.session);
    expect(heldIn(box.session)['3.ldb']).toBeUndefined();
  });

  test('one that a cleaner only took from is filled, without a word', async ({ box }) => {
    await saveEarly(box);
    writeTree(`${box.session}/${DB}`, { CURRENT: null, '3.ldb': null });
    expect(await restoreNow(storeOf(box), box.session)).toMatchObject({ conflicts: [], failed: [] });
    expect(heldIn(box.session)).toEqual(EARLY);
  });

  test.for([undefined, `${DB}/CURRENT`])(
    'force for %s takes all of it back, and can be undone',
    async (only, { box }) => {
      await saveEarly(box);
      moveOn(box.session);
      const { removed, beforeForce } = await restoreAt(box, 1, box.session, { only, force: true });
      expect([heldIn(box.session), removed]).toEqual([EARLY, [`${DB}/MANIFEST-5`, `${DB}/more/6.ldb`]]);
      expect(fs.existsSync(`${box.session}/${DB}/more`)).toBe(false);
      await restoreAt(box, beforeForce, `${box.home}/undone`, { isCopy: true });
      expect(heldIn(`${box.home}/undone`)).toEqual(LATE);
    },
  );

  test.for(['live', 'wiped'])('going back in a %s folder lasts beyond the next wipe', async (state, { box }) => {
    await saveEarly(box);
    moveOn(box.session);
    await saveNow(storeOf(box), box.session);
    if (state === 'wiped') box.wipe();
    await restoreAt(box, 1, box.session, { force: true });
    box.wipe();
    await restoreSession(contextOf(box), ID, box.session);
    expect(heldIn(box.session)).toEqual(EARLY);
  });

  test('an older copy in another folder moves on as a whole, without force', async ({ box }) => {
    const other = box.homeOf(ID, '/elsewhere');
    await saveEarly(box);
    await restoreSession(contextOf(box), ID, other);
    moveOn(box.session);
    await saveNow(storeOf(box), [box.session, other]);
    await restoreSession(contextOf(box), ID, other);
    expect(heldIn(other)).toEqual(LATE);
  });

  test('once it is deleted, its last moment comes back, and not all the files that it ever had', async ({ box }) => {
    await saveEarly(box);
    moveOn(box.session);
    await saveNow(storeOf(box), box.session);
    writeTree(box.session, { [DB]: null });
    await saveNow(storeOf(box), box.session);
    await box.cr('restore', ID, DB);
    expect(heldIn(box.session)).toEqual(LATE);
  });

  test('without room for one of its files, none comes', async ({ box }) => {
    writeTree(`${box.session}/${DB}`, { '7.ldb': 'x'.repeat(500_000) });
    await saveEarly(box);
    const statfs = vi.spyOn(fs, 'statfsSync').mockReturnValue({ blocks: 100, bavail: 50, bsize: 4096 });
    onTestFinished(() => statfs.mockRestore());
    await restoreNow(storeOf(box), box.project);
    expect(fs.readdirSync(`${box.project}/scratchpad`)).toEqual(['notes']);
  });

  test.for([[{}], [{ 'scratchpad/': '' }], [{ [`${DB}/`]: '' }]])(
    'if one of its files cannot be read, none comes into %j',
    async ([tree], { box }) => {
      await saveEarly(box);
      writeTree(box.project, tree);
      const { manifest, history, entries } = await openNewest(storeOf(box));
      const damage = (entry) => (entry.path.endsWith('3.ldb') ? { ...entry, chunks: ['0'.repeat(64)] } : entry);
      await restore(history, { root: box.project, manifest, entries: entries.map(damage), hasWholeUnits: true });
      expect(readTree(box.project)).toEqual({ 'scratchpad/notes': 'notes' });
    },
  );

  test('cp copies one file of it alone, and never mixes all of it with another moment', async ({ box }) => {
    await saveEarly(box);
    await box.cr('snapshots', 'cp', ID, `${DB}/CURRENT`, '.');
    expect(readTree(box.project)).toEqual({ CURRENT: 'first' });
    writeTree(`${box.project}/db`, LATE);
    expect((await box.json('snapshots', 'cp', ID, DB, '.')).conflicts).toHaveLength(1);
    expect(readTree(`${box.project}/db`)).toEqual(LATE);
    await box.cr('snapshots', 'cp', ID, DB, '.', '--force');
    expect(readTree(`${box.project}/db`)).toEqual(EARLY);
  });

  test('where no later moment was had, it is named once, with the age of its newest file', async ({ box }) => {
    await saveEarly(box);
    const { manifest, entries } = await openNewest(storeOf(box));
    const listing = entries.filter(isCurrent).map((entry) => ({ ...entry, writing: undefined }));
    const time = Math.floor(fs.statSync(`${box.session}/${DB}/4.log`).mtimeMs);
    expect(datedFiles(manifest, listing, listing)).toEqual([]);
    for (const pending of [[DB], [`${DB}/CURRENT`, `${DB}/4.log`]])
      expect(datedFiles({ pending }, listing, listing)).toEqual([{ path: DB, kind: 'older', time }]);
  });
});
