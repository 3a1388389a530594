import fs from 'node:fs';
import { expect } from 'vitest';
import { test } from '../../helpers/box.js';
import { checkpointNow, newestFiles, saveNow, storeOf } from '../../helpers/store.js';
import { noise, writeTree } from '../../helpers/tree.js';

const MiB = 1 << 20;

test('a stopped save commits the small files, and the large one keeps its previous version', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a-large': 'old' });
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/a-large': noise(4 * MiB), 'scratchpad/z-small': 'new' });
  const stopper = new AbortController();
  const { skipped } = await saveNow(storeOf(box), box.session, {
    signal: stopper.signal,
    onProgress: (done) => done > MiB && stopper.abort(),
  });
  expect(skipped).toEqual([{ path: 'scratchpad/a-large', reason: 'the save was stopped before it' }]);
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/a-large': 'old', 'scratchpad/z-small': 'new' });
});

test('a stopped save leaves a moved file under its old name', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/old': 'text' });
  await saveNow(storeOf(box), box.session);
  fs.renameSync(`${box.session}/scratchpad/old`, `${box.session}/scratchpad/new`);
  await saveNow(storeOf(box), box.session, { signal: AbortSignal.abort() });
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/old': 'text' });
});

test('a scan that is stopped says so once, deletes nothing, and forgets nothing that is still unsaved', async ({
  box,
}) => {
  writeTree(box.session, { 'scratchpad/a/1': '1', 'scratchpad/b/2': '2', 'scratchpad/put-off': 'x' });
  const mounts = [{ path: '.cr-job', file: box.project }];
  await checkpointNow(storeOf(box), box.session, { mounts, defers: ({ path }) => path.endsWith('put-off') });
  for (let round = 0; round < 2; round++) {
    const stopper = new AbortController();
    const { skipped, manifest } = await checkpointNow(storeOf(box), box.session, {
      mounts,
      signal: stopper.signal,
      onFolder: (path) => path === 'scratchpad/a' && stopper.abort(),
    });
    expect(skipped).toEqual([{ path: '.', reason: expect.stringContaining('before it had checked every folder') }]);
    expect([manifest.skipped, manifest.pending]).toEqual([[{ ...skipped[0], harmless: true }], ['scratchpad/put-off']]);
  }
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/a/1': '1', 'scratchpad/b/2': '2' });
  const { manifest } = await checkpointNow(storeOf(box), box.session, { mounts });
  expect([manifest.skipped, manifest.pending]).toEqual([[], undefined]);
});

test('a stopped save does not call a file unsaved that was saved while it was being written', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/note': 'fresh' });
  await checkpointNow(storeOf(box), box.session, { expectsWriters: true });
  writeTree(box.session, { 'scratchpad/first': '1', 'scratchpad/unreached': '2' });
  const stopper = new AbortController();
  const { skipped } = await checkpointNow(storeOf(box), box.session, {
    signal: stopper.signal,
    onProgress: () => stopper.abort(),
  });
  expect(skipped.map(({ path }) => path).filter((path) => !path.endsWith('first'))).toEqual(['scratchpad/unreached']);
});
