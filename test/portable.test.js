// The main promises, with nothing but Node, so that they run on Windows too.
import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { ID, test } from './helpers/box.js';
import { readTree, writeTree } from './helpers/tree.js';

const FILES = { 'scratchpad/日本語.txt': 'one\n', 'scratchpad/deep/b.csv': 'a,b\r\n', 'tasks/b1.output': 'done' };

/** `work` runs in a process of its own. */
const agentOf = (work) => ({ env: { STAND_IN_ID: ID, STAND_IN_NODE_SCRIPT: `(${work})(require('fs'), process.env)` } });

describe.concurrent('on any system', () => {
  test('promises 1 and 9: a run keeps its exit status, and its resume finds the files after a wipe', async ({
    box,
    expect,
  }) => {
    const writer = agentOf((files, { SCRATCH }) => files.writeFileSync(`${SCRATCH}/a`, 'data') ?? process.exit(7));
    expect((await box.cr('-p', 'x', writer)).code).toBe(7);
    box.wipe();
    const reader = agentOf((files, { SCRATCH }) => process.stdout.write(files.readFileSync(`${SCRATCH}/a`)));
    expect(await box.cr('-p', 'x', '--resume', ID, reader)).toMatchObject({ code: 0, stdout: 'data' });
  });

  test('promise 4: a restore replaces newer work only by force, and keeps it', async ({ box, expect }) => {
    await box.saved(FILES);
    writeTree(box.session, { 'scratchpad/deep/b.csv': 'newer work' });
    await box.cr('restore', ID, '--at', '1');
    expect(box.read(box.session, 'scratchpad/deep/b.csv')).toBe('newer work');
    expect((await box.cr('restore', ID, '--at', '1', '--force')).code).toBe(0);
    expect(readTree(box.session)).toEqual(FILES);
    expect((await box.cr('snapshots', 'find', '--grep', 'newer work')).stdout).toContain('b.csv');
  });

  test('promise 5: an export comes back exactly from another store', async ({ box, expect }) => {
    await box.saved(FILES);
    await box.cr('snapshots', 'export', ID, '-o', 'a.tar.zst');
    fs.renameSync(box.store, `${box.store}-old`);
    expect((await box.cr('snapshots', 'import', 'a.tar.zst')).code).toBe(0);
    await box.cr('restore', ID, '--to', 'out');
    expect(readTree(path.join(box.project, 'out'))).toEqual(FILES);
    expect((await box.json('snapshots', 'verify')).ok).toBe(true);
  });
});
