import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, test } from '../helpers/box.js';
import { readTree, writeTree } from '../helpers/tree.js';

const SAVED = {
  'scratchpad/a.csv': 'a',
  'scratchpad/out/b.csv': 'b',
  'scratchpad/out/deep/c': 'c',
  'tasks/c': 'other',
};

describe.concurrent('cr snapshots cp', () => {
  test('it copies files, folders and globs where cp would', async ({ box, expect }) => {
    await box.saved(SAVED);
    writeTree(box.project, { 'into/': '', 'csv/': '', 'flat/': '', 'both/': '' });
    for (const words of [
      [ID, 'a.csv', 'into/x.csv'],
      [ID, 'out', 'into'],
      [ID, 'deep/', 'renamed'],
      [ID, '*.csv', 'csv'],
      [ID, 'out/.', 'flat'],
      [ID, 'b.csv', 'out', 'both'],
      [`${box.session}/tasks/c`, '.'],
    ])
      expect(await box.cr('snapshots', 'cp', ...words)).toMatchObject({ code: 0, stderr: '' });
    expect(readTree(box.project)).toEqual({
      'into/x.csv': 'a',
      'into/out/b.csv': 'b',
      'into/out/deep/c': 'c',
      'renamed/c': 'c',
      'csv/a.csv': 'a',
      'csv/b.csv': 'b',
      'flat/b.csv': 'b',
      'flat/deep/c': 'c',
      'both/b.csv': 'b',
      'both/out/b.csv': 'b',
      'both/out/deep/c': 'c',
      c: 'other',
    });
  });

  test('what cp would refuse writes nothing', async ({ box, expect }) => {
    await box.saved(SAVED);
    for (const [words, message] of [
      [['*.csv', 'missing'], 'missing is not a folder'],
      [['a.csv', 'missing/'], 'missing/ is not a folder'],
      [['a.csv', 'missing/x'], 'does not exist'],
      [['tasks/c', 'deep/c', '.'], 'would both be copied to c'],
      [['a.csv'], 'what to copy and where to'],
    ])
      expect((await box.cr('snapshots', 'cp', ID, ...words)).stderr).toContain(message);
    expect(fs.readdirSync(box.project)).toEqual([]);
  });

  test('promise 4: it overwrites only with --force, and says how to undo that', async ({ box, expect }) => {
    await box.saved(SAVED);
    writeTree(box.project, { x: 'mine' });
    expect([(await box.cr('snapshots', 'cp', ID, 'a.csv', 'x')).code, box.read(box.project, 'x')]).toEqual([3, 'mine']);
    const { stderr } = await box.cr('snapshots', 'cp', ID, 'a.csv', 'x', '--force');
    expect([box.read(box.project, 'x'), (await box.sh(/cr snapshots cat.*/.exec(stderr)[0])).stdout]).toEqual([
      'a',
      'mine',
    ]);
  });

  test("what it overwrote is never taken for the agent's file of that name", async ({ box, expect }) => {
    await box.saved(SAVED);
    writeTree(box.project, { 'a.csv': 'mine' });
    await box.cr('snapshots', 'cp', ID, 'a.csv', '.', '--force');
    expect(await box.stored('a.csv')).toBe('a');
  });

  test('promise 8: the way to undo --force brings a database with its log, and no other log', async ({
    box,
    expect,
  }) => {
    const [saved, live] = ['x', 'y'].map((filler) => 'SQLite format 3\0'.padEnd(512, filler));
    await box.saved({ 'scratchpad/a.db': saved, 'scratchpad/b.db': saved, 'scratchpad/b.db-wal': 'saved' });
    writeTree(`${box.session}/scratchpad`, { 'a.db': live, 'a.db-wal': 'rows', 'b.db': live, 'b.db-wal': null });
    const { stderr } = await box.cr('restore', ID, '--force');
    const [hint, at] = /cr snapshots cp.* (\d+)/.exec(stderr);
    await box.sh(hint);
    expect(readTree(box.project)).toEqual({ DEST: live, 'DEST-wal': 'rows' });
    expect((await box.cr('snapshots', 'ls', ID, '--at', at)).stdout).not.toContain('b.db-wal');
  });

  test('promise 8: a database brings its log, under its new name', async ({ box, expect }) => {
    const database = 'SQLite format 3\0'.padEnd(512, 'x');
    await box.saved({ 'scratchpad/a.db': database, 'scratchpad/a.db-wal': 'rows' });
    await box.cr('snapshots', 'cp', ID, 'a.db', 'mine.db');
    expect(readTree(box.project)).toEqual({ 'mine.db': database, 'mine.db-wal': 'rows' });
  });
});
