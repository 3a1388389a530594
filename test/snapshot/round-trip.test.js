import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, vi } from 'vitest';
import { removeTree } from '../../scripts/sandbox.mjs';
import { test } from '../helpers/box.js';
import { newestFiles, restoreNow, saveNow, storeOf } from '../helpers/store.js';
import { describeTree, expectSameTree, noise, readTree, writeTree } from '../helpers/tree.js';

const MiB = 1 << 20;
const name = fc
  .uint8Array({ minLength: 1, maxLength: 6, min: 1 })
  .map((bytes) => Buffer.from([0x78, ...bytes.filter((byte) => byte !== 0x2f)]));
const item = fc.record({
  name,
  target: name,
  pick: fc.nat(),
  kind: fc.constantFrom('file', 'file', 'dir', 'link', 'hardlink'),
  size: fc.oneof(
    { weight: 8, arbitrary: fc.nat(3000) },
    { weight: 1, arbitrary: fc.constantFrom(65535, 65536, MiB - 1, MiB, MiB + 1) },
  ),
  mode: fc.constantFrom(0o400, 0o644, 0o755, 0o4711),
  mtime: fc.integer({ min: -1e11, max: 4e12 }),
});

test('promise 5, exact: random trees round-trip', async ({ box }) => {
  const property = fc.asyncProperty(fc.array(item, { minLength: 1, maxLength: 25 }), async (items) => {
    const out = path.join(box.home, 'out');
    for (const dir of [box.root, box.store, out]) removeTree(dir);
    writeTree(box.session, { 'scratchpad/first': 'x' });
    const [dirs, files] = [[Buffer.from(`${box.session}/scratchpad`)], [`${box.session}/scratchpad/first`]];
    for (const { name, target, pick, kind, size, mode, mtime } of items) {
      const file = Buffer.concat([dirs[pick % dirs.length], Buffer.from('/'), name]);
      if (fs.lstatSync(file, { throwIfNoEntry: false })) continue;
      if (kind === 'dir') dirs.push(fs.mkdirSync(file, mode | 0o700) ?? file);
      else if (kind === 'link') fs.symlinkSync(target, file);
      else if (kind === 'hardlink') fs.linkSync(files[pick % files.length], file);
      else {
        fs.writeFileSync(file, noise(size, pick % 3));
        fs.chmodSync(file, mode);
        fs.utimesSync(file, 0, String(mtime / 1000));
        files.push(file);
      }
    }
    await saveNow(storeOf(box), box.session);
    expect((await restoreNow(storeOf(box), out)).failed).toEqual([]);
    expectSameTree(expect, describeTree(out), describeTree(box.session));
  });
  await fc.assert(property, { seed: 2, numRuns: 40 });
});

test('a save with no change writes nothing', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'one' });
  await saveNow(storeOf(box), box.session);
  const before = describeTree(box.store);
  writeTree(box.session, { 'scratchpad/passing': 'through' });
  writeTree(box.session, { 'scratchpad/passing': null });
  expect((await saveNow(storeOf(box), box.session)).committed).toBe(0);
  expect(describeTree(box.store)).toEqual(before);
});

test('an edit that keeps size and mtime is saved, and so is one at the start of a file that grew', async ({ box }) => {
  const [same, grown] = ['same', 'grown'].map((file) => path.join(box.session, 'scratchpad', file));
  for (const version of ['a', 'b']) {
    writeTree(box.session, {
      'scratchpad/same': version,
      'scratchpad/grown': version + 'x'.repeat(2 * MiB + version.charCodeAt(0)),
    });
    fs.utimesSync(same, 1000, 1000);
    await saveNow(storeOf(box), box.session);
  }
  const files = await newestFiles(storeOf(box));
  expect([files['scratchpad/same'], files['scratchpad/grown'] === fs.readFileSync(grown, 'latin1')]).toEqual([
    'b',
    true,
  ]);
});

test('a file that is read in the clock tick of its last write is read again by the next save', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'text' });
  vi.useFakeTimers({ toFake: ['Date'], now: fs.statSync(`${box.session}/scratchpad/a`).ctimeMs });
  onTestFinished(() => vi.useRealTimers());
  const reads = [];
  for (const save of [1, 2, 3]) {
    await saveNow(storeOf(box), box.session, { onProgress: () => reads.push(save) });
    vi.setSystemTime(Date.now() + 5000);
  }
  expect(reads).toEqual([1, 2]);
});

test('a file that shrinks while it is read is saved as far as it goes', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': noise(5 * MiB) });
  await saveNow(storeOf(box), box.session, {
    onProgress: () => fs.truncateSync(`${box.session}/scratchpad/a`, 2.5 * MiB),
  });
  const saved = Buffer.from((await newestFiles(storeOf(box)))['scratchpad/a'], 'latin1');
  expect([saved.length, saved.equals(fs.readFileSync(`${box.session}/scratchpad/a`))]).toEqual([2.5 * MiB, true]);
});

test('a small change to a large tree stores little', async ({ box }) => {
  writeTree(box.session, {
    'scratchpad/big': noise(3 * MiB),
    ...Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`scratchpad/d${i % 30}/f${i}`, `${i}`])),
  });
  await saveNow(storeOf(box), box.session);
  const before = storeOf(box).storedBytes();
  fs.appendFileSync(path.join(box.session, 'scratchpad/big'), 'more');
  fs.renameSync(path.join(box.session, 'scratchpad/big'), path.join(box.session, 'scratchpad/moved'));
  await saveNow(storeOf(box), box.session);
  expect(storeOf(box).storedBytes() - before).toBeLessThan(100_000);
});

test('promise 7, contained: a folder swapped for a link during a save is not followed', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'first', 'scratchpad/d/file': 'inside' });
  writeTree(box.home, { 'outside/file': 'secret' });
  const swap = () => {
    if (fs.existsSync(`${box.home}/kept`)) return;
    fs.renameSync(`${box.session}/scratchpad/d`, `${box.home}/kept`);
    fs.symlinkSync(`${box.home}/outside`, `${box.session}/scratchpad/d`);
  };
  await saveNow(storeOf(box), box.session, { onProgress: swap });
  expect(await newestFiles(storeOf(box))).toEqual({ 'scratchpad/a': 'first' });
});

test('promise 4, never destroys: what appears during a restore is kept, and its folder is still filled', async ({
  box,
}) => {
  writeTree(box.session, { top: 'saved', 'tasks/a': 'saved', 'tasks/b': 'saved' });
  await saveNow(storeOf(box), box.session);
  box.wipe();
  let isFirst = true;
  const intrude = () => {
    if (isFirst) writeTree(box.session, { top: 'newer', 'tasks/a': 'newer' });
    isFirst = false;
  };
  const { conflicts } = await restoreNow(storeOf(box), box.session, { onProgress: intrude });
  expect(readTree(box.session)).toEqual({ top: 'newer', 'tasks/a': 'newer', 'tasks/b': 'saved' });
  expect(conflicts.map(({ path }) => path).sort()).toEqual(['tasks/a', 'top']);
});
