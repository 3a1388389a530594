import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { describe, expect, onTestFinished, vi } from 'vitest';
import { restoreSession } from '../../../src/session/restore/restore.ts';
import { restore } from '../../../src/snapshot/restore/restore.ts';
import { isCurrent } from '../../../src/store/entry.ts';
import { History, openNewest, treeAsTaken } from '../../../src/store/history.ts';
import { readManifest } from '../../../src/store/manifest.ts';
import { ID, testWith } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { restoreNow, saveNow, storeOf } from '../../helpers/store.js';
import { describeTree, writeTree } from '../../helpers/tree.js';

const test = testWith('sqlite3');
const [DB, LOG] = ['scratchpad/r.db', 'scratchpad/r.db-wal'];
const KEEP_LOG = '.dbconfig no_ckpt_on_close on';

const sql = (root, ...commands) => execFileSync('sqlite3', [`${root}/${DB}`, ...commands], { encoding: 'utf8' });
const insert = (rows) => `insert into t select randomblob(100) from generate_series(1, ${rows})`;
const rowsIn = (root) => sql(root, 'pragma integrity_check', 'select count(*) from t').split('\n', 2).join(' ');
const pathsOf = (items) => items.map(({ path }) => path);

/** Saves a database of 100 rows, and with `logged` that many more that only its log has. */
async function saveDatabase(box, logged = 0) {
  writeTree(box.session, { 'scratchpad/notes': 'notes' });
  sql(box.session, 'pragma journal_mode=wal', 'create table t(v)', insert(100));
  if (logged > 0) sql(box.session, KEEP_LOG, insert(logged));
  await saveNow(storeOf(box), box.session);
}

async function restoreSnapshot(box, number, root, replace) {
  const [history, manifest] = [new History(storeOf(box)), readManifest(storeOf(box), number)];
  fs.mkdirSync(root, { recursive: true });
  return restore(history, { root, manifest, entries: treeAsTaken((await history.listing(manifest)).entries), replace });
}

describe('promise 8, a database and its sidecars are one unit', () => {
  test.for([
    ['has changed too', insert(5000), 'ok 5150'],
    ['is as it was saved', 'select 1', 'ok 150'],
  ])('going back removes a newer log after saving it, when the database %s', async ([, change, rows], { box }) => {
    await saveDatabase(box);
    sql(box.session, change);
    sql(box.session, KEEP_LOG, insert(50));
    const before = describeTree(box.session);
    expect(pathsOf((await restoreSnapshot(box, 1, box.session, 'older')).conflicts)).toEqual([DB]);
    expect(describeTree(box.session)).toEqual(before);

    const { removed, beforeForce } = await restoreSnapshot(box, 1, box.session, 'all');
    expect([removed.includes(LOG), rowsIn(box.session)]).toEqual([true, 'ok 100']);
    await restoreSnapshot(box, beforeForce, `${box.home}/undone`, 'nothing');
    expect(rowsIn(`${box.home}/undone`)).toBe(rows);
  });

  test.for(['older', 'nothing'])(
    'with %j replaced, a saved log stays away from a newer database',
    async (replace, { box }) => {
      await saveDatabase(box, 50);
      const { entries } = await openNewest(storeOf(box));
      sql(box.session, insert(5000));
      const lost = entries.filter(({ path }) => path === LOG);
      const { failed } = await restoreNow(storeOf(box), box.session, { replace, entries: lost });
      expect(failed).toEqual([{ path: LOG, reason: `it does not belong with the live ${DB}` }]);
      expect(rowsIn(box.session)).toBe('ok 5150');
    },
  );

  test.for([
    ['has changed too', insert(5000)],
    ['is as it was saved', 'select 1'],
    ['was wiped', insert(5000), true],
  ])(
    'a log that going back removed does not return at the next resume, when the database %s',
    async ([, change, isWiped], { box }) => {
      await saveDatabase(box);
      sql(box.session, change);
      sql(box.session, KEEP_LOG, insert(50));
      await saveNow(storeOf(box), box.session);
      if (isWiped) box.wipe();
      const [history, manifest] = [new History(storeOf(box)), readManifest(storeOf(box), 1)];
      const snapshot = { history, manifest, tree: (await history.listing(manifest)).entries };
      await restoreSession(contextOf(box), ID, box.session, { snapshot, force: true });
      box.wipe();
      await restoreSession(contextOf(box), ID, box.session);
      expect(rowsIn(box.session)).toBe('ok 100');
    },
  );

  test('the journal of a database that was saved empty stays away from it once it is filled', async ({ box }) => {
    writeTree(box.session, { [DB]: '', [`${DB}-journal`]: 'the first transaction' });
    await saveNow(storeOf(box), box.session);
    writeTree(box.session, { [`${DB}-journal`]: null });
    sql(box.session, 'create table t(v)', insert(100));
    expect(pathsOf((await restoreNow(storeOf(box), box.session)).failed)).toEqual([`${DB}-journal`]);
  });

  test('a saved database stays away from a log that it never had', async ({ box }) => {
    await saveDatabase(box);
    sql(box.session, insert(5000));
    sql(box.session, KEEP_LOG, insert(50));
    writeTree(box.session, { [DB]: null });
    const { failed, conflicts } = await restoreNow(storeOf(box), box.session);
    expect([pathsOf(failed), pathsOf(conflicts), fs.existsSync(`${box.session}/${DB}`)]).toEqual([[DB], [DB], false]);
  });

  test.for([DB, LOG])('asking for %s alone brings both', async (asked, { box }) => {
    await saveDatabase(box, 50);
    const entries = (await openNewest(storeOf(box))).entries.filter(({ path }) => path === asked);
    await restoreNow(storeOf(box), box.project, { entries });
    expect(rowsIn(box.project)).toBe('ok 150');
  });

  test('a deleted database does not get the log that it had long before', async ({ box }) => {
    await saveDatabase(box, 50);
    const oldLog = (await openNewest(storeOf(box))).entries.find(({ path }) => path === LOG);
    sql(box.session, insert(5000));
    await saveNow(storeOf(box), box.session);
    const database = (await openNewest(storeOf(box))).entries.find((entry) => entry.path === DB && isCurrent(entry));
    writeTree(box.session, { [DB]: null });
    await saveNow(storeOf(box), box.session);
    await restoreNow(storeOf(box), box.project, { entries: [database, oldLog] });
    expect(rowsIn(box.project)).toBe('ok 5150');
  });

  test('an older copy elsewhere moves on as a whole, without force', async ({ box }) => {
    await saveDatabase(box, 50);
    await restoreNow(storeOf(box), box.project);
    sql(box.session, insert(5000));
    await saveNow(storeOf(box), box.session);
    expect(await restoreNow(storeOf(box), box.project)).toMatchObject({ replaced: [DB], removed: [LOG] });
    expect(rowsIn(box.project)).toBe('ok 5150');
  });

  test('without room for the log, the database does not come either', async ({ box }) => {
    await saveDatabase(box, 5000);
    const statfs = vi.spyOn(fs, 'statfsSync').mockReturnValue({ blocks: 100, bavail: 50, bsize: 4096 });
    onTestFinished(() => statfs.mockRestore());
    const { written, failed } = await restoreNow(storeOf(box), box.project);
    expect([pathsOf(written), pathsOf(failed)]).toEqual([
      ['scratchpad', 'scratchpad/notes'],
      [DB, LOG],
    ]);
  });

  test.for([[{}], [{ 'scratchpad/': '' }]])(
    'if the log cannot be read, the database does not come, into %j',
    async ([tree], { box }) => {
      await saveDatabase(box, 50);
      writeTree(box.project, tree);
      const { manifest, history, entries } = await openNewest(storeOf(box));
      const log = entries.find(({ path }) => path === LOG);
      const read = history.data.read.bind(history.data);
      history.data.read = (id) => read(log.chunks.includes(id) ? '0'.repeat(64) : id);
      const { failed } = await restore(history, { root: box.project, manifest, entries, replace: 'older' });
      expect([pathsOf(failed), fs.readdirSync(`${box.project}/scratchpad`)]).toEqual([[DB, LOG], ['notes']]);
    },
  );

  test('a file that is named like a log, and has nothing beside it, is a file like any other', async ({ box }) => {
    writeTree(box.session, { 'scratchpad/trip-journal': 'day one' });
    await saveNow(storeOf(box), box.session);
    writeTree(box.session, { 'scratchpad/trip-journal': null });
    expect(pathsOf((await restoreNow(storeOf(box), box.session)).written)).toEqual(['scratchpad/trip-journal']);
  });

  test('not even force removes a database for a log that was saved without it', async ({ box }) => {
    writeTree(box.session, { [LOG]: 'an orphan' });
    await saveNow(storeOf(box), box.session);
    writeTree(box.session, { [LOG]: null });
    sql(box.session, 'create table t(v)', insert(100));
    expect(pathsOf((await restoreNow(storeOf(box), box.session, { replace: 'all' })).failed)).toEqual([LOG]);
    expect(rowsIn(box.session)).toBe('ok 100');
  });
});
