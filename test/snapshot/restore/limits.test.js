import fs from 'node:fs';
import { expect, onTestFinished, vi } from 'vitest';
import { describe as describeLive } from '../../../src/snapshot/live-entry.ts';
import { openNewest } from '../../../src/store/history.ts';
import { PLATFORM, test } from '../../helpers/box.js';
import { restoreNow, saveNow, storeOf } from '../../helpers/store.js';
import { describeTree, noise, readTree, writeTree } from '../../helpers/tree.js';

function volumeHas(free) {
  const statfs = vi.spyOn(fs, 'statfsSync').mockReturnValue({ blocks: 1e6, bavail: 1e6, bsize: 4096, ...free });
  onTestFinished(() => statfs.mockRestore());
  return () => statfs.mockRestore();
}

test('short of inodes, a restore leaves some, brings shallow files first, and a later one finishes', async ({
  box,
}) => {
  const deep = Array.from({ length: 60 }, (_, i) => [`scratchpad/deps/p${i}/index.js`, '1']);
  writeTree(box.session, {
    ...Object.fromEntries(deep),
    'scratchpad/plan.md': 'a longer file',
    'tasks/b.output': 'out',
  });
  await saveNow(storeOf(box), box.session);
  const addRoom = volumeHas({ files: 400, ffree: 50 });
  const { failed } = await restoreNow(storeOf(box), box.project);
  expect(Object.keys(describeTree(box.project))).toHaveLength(30);
  expect(readTree(box.project)).toMatchObject({ 'scratchpad/plan.md': 'a longer file', 'tasks/b.output': 'out' });
  expect(new Set(failed.map(({ reason }) => reason))).toEqual(new Set(['it would leave too few free inodes']));
  addRoom();
  await restoreNow(storeOf(box), box.project);
  expect(readTree(box.project)).toEqual(readTree(box.session));
});

test('short of bytes, the names of one file count once', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': noise(400_000), 'scratchpad/large': noise(900_000, 1) });
  for (const name of ['b', 'c', 'd']) fs.linkSync(`${box.session}/scratchpad/a`, `${box.session}/scratchpad/${name}`);
  await saveNow(storeOf(box), box.session);
  volumeHas({ bavail: 128 });
  const { failed } = await restoreNow(storeOf(box), box.project, { minFreeSpace: 0 });
  expect(failed).toEqual([{ path: 'scratchpad/large', reason: expect.stringContaining('too little free space') }]);
  expect(fs.statSync(`${box.project}/scratchpad/d`).nlink).toBe(4);
});

test('promise 2: the longest path that can be saved comes back, also in a longer target', async ({ box }) => {
  let deep = 'scratchpad';
  const room = () => (PLATFORM === 'linux' ? 4095 : 1023) - `${box.session}/${deep}/`.length;
  while (room() > 250) deep += `/${'d'.repeat(200)}`;
  const [file, twin, link] = ['f', 'g', 'l'].map((letter) => `${deep}/${letter.repeat(room())}`);
  writeTree(box.session, { [file]: 'deep', [link]: { link: 'there' } });
  fs.linkSync(`${box.session}/${file}`, `${box.session}/${twin}`);
  const original = describeTree(box.session);
  await saveNow(storeOf(box), box.session);

  const longer = `${box.home}/${'x'.repeat(250)}/${'y'.repeat(250)}`;
  expect((await restoreNow(storeOf(box), longer)).failed).toEqual([]);
  expect(await restoreNow(storeOf(box), longer)).toMatchObject({ written: [], conflicts: [], failed: [] });
  box.wipe();
  expect((await restoreNow(storeOf(box), box.session)).failed).toEqual([]);
  expect(Object.keys(describeTree(box.session))).toEqual(Object.keys(original));
  fs.rmSync(box.session, { recursive: true });
  fs.renameSync(longer, box.session);
  expect([box.read(box.session, file), fs.statSync(`${box.session}/${twin}`).nlink]).toEqual(['deep', 2]);
  expect(fs.readlinkSync(`${box.session}/${link}`)).toBe('there');
});

test('promise 3: a file that a crash cut short is replaced, and one that was shortened on purpose is not', async ({
  box,
}) => {
  writeTree(box.session, { 'scratchpad/crashed': 'all of it', 'scratchpad/edited': 'all of it' });
  for (const name of ['crashed', 'edited']) fs.utimesSync(`${box.session}/scratchpad/${name}`, 1000, 1000);
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/crashed': 'all', 'scratchpad/edited': 'all' });
  fs.utimesSync(`${box.session}/scratchpad/crashed`, 1000, 1000);
  await restoreNow(storeOf(box), box.session);
  expect(readTree(box.session)).toEqual({ 'scratchpad/crashed': 'all of it', 'scratchpad/edited': 'all' });
});

test('a restore knows the stats of all that it placed, as a scan would find them', async ({ box }) => {
  writeTree(box.session, {
    'scratchpad/top': 'a',
    'scratchpad/same': 'b',
    'scratchpad/d/in': 'c',
    'scratchpad/d/one': 'd',
  });
  writeTree(box.session, { 'scratchpad/d/link': { link: 'in' } });
  fs.linkSync(`${box.session}/scratchpad/d/one`, `${box.session}/scratchpad/d/two`);
  fs.chmodSync(`${box.session}/scratchpad/d/in`, 0o777);
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/top': null, 'scratchpad/d': null });
  const { placed } = await restoreNow(storeOf(box), box.session);
  expect(placed).toHaveLength((await openNewest(storeOf(box))).entries.length);
  for (const { entry, live } of placed.filter(({ entry }) => entry.type !== 'dir'))
    expect(live).toEqual(describeLive(entry.path, fs.lstatSync(`${box.session}/${entry.path}`)));
});

test('a link that the volume refuses costs that path alone', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/a': 'a', 'scratchpad/link': { link: 'a' } });
  await saveNow(storeOf(box), box.session);
  const symlink = vi.spyOn(fs, 'symlinkSync').mockImplementation(() => {
    throw Object.assign(new Error('EPERM: operation not permitted'), { code: 'EPERM' });
  });
  onTestFinished(() => symlink.mockRestore());
  const { failed } = await restoreNow(storeOf(box), box.project);
  expect(failed).toEqual([{ path: 'scratchpad/link', reason: expect.stringContaining('symbolic link') }]);
  expect(readTree(box.project)).toEqual({ 'scratchpad/a': 'a' });
});

test('names that differ only in case both come back where the volume tells them apart', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/README': 'one', 'scratchpad/readme': 'two' });
  await saveNow(storeOf(box), box.session);
  expect((await restoreNow(storeOf(box), box.project)).failed).toEqual([]);
  expect(readTree(box.project)).toEqual(readTree(box.session));
});
