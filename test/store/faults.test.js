import { expect } from 'vitest';
import { NO_ROOM } from '../../src/base/space.ts';
import { Draft } from '../../src/store/draft.ts';
import { History } from '../../src/store/history.ts';
import { readHead } from '../../src/store/manifest.ts';
import { PackWriter } from '../../src/store/packs/pack-writer.ts';
import { prune } from '../../src/store/prune.ts';
import { OvertakenError } from '../../src/store/publish.ts';
import { sha256 } from '../../src/store/seal.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, test } from '../helpers/box.js';
import { withFaults } from '../helpers/faults.js';
import { newestFiles, saveNow, storeOf } from '../helpers/store.js';
import { noise, writeTree } from '../helpers/tree.js';
import { AFTER, BEFORE, INTACT, traceOf } from './fault-cases.js';

test('promise 2: packs, the manifest and their names are synced before a snapshot appears, and it before the save ends', async ({
  box,
}) => {
  await box.saved(BEFORE);
  writeTree(box.session, AFTER);
  const steps = (await traceOf(box, 'save')).filter((step) => /^(fsync|rename|link)/.test(step));
  expect(steps.slice(0, 4).sort()).toEqual(['fsync .tmp', 'fsync .tmp', 'rename .list', 'rename .pack']);
  expect([steps[0], steps[3].slice(0, 6)]).toEqual(['fsync .tmp', 'rename']);
  expect(steps.slice(4)).toEqual(['fsync .tmp', 'fsync folder', 'link .snapshot', 'fsync folder']);
});

test('a volume without hard links still takes saves, prunes and forgets', async ({ box }) => {
  const noLinks = withFaults({ FAULT: 'no-links' });
  for (const tree of [BEFORE, AFTER]) {
    writeTree(box.session, tree);
    expect((await box.cr('save', noLinks)).code).toBe(0);
  }
  expect(await newestFiles(storeOf(box))).toEqual(AFTER);
  expect((await box.cr('snapshots', 'forget', ID, 'added', '--yes', noLinks)).code).toBe(0);
  expect(await prune(storeOf(box), { before: Date.now() + 1 })).toEqual([1, 2]);
  expect(await verify(storeOf(box))).toMatchObject({ snapshots: 1, ...INTACT });
});

test('a slow writer cannot take a number that was used and pruned', async ({ box }) => {
  const sessionStore = storeOf(box);
  const slow = new Draft(new History(sessionStore), readHead(sessionStore));
  for (const tree of [BEFORE, AFTER]) writeTree(box.session, tree) ?? (await saveNow(sessionStore, box.session));
  await prune(sessionStore, { before: Date.now() + 1 });
  await expect(slow.commit([], { cause: 'manual' })).rejects.toThrow(OvertakenError);
  expect(sessionStore.numbers().snapshots).toEqual([2]);
});

test('a writer whose temp file was pruned learns that it was overtaken, and so tries again', async ({ box }) => {
  const sessionStore = storeOf(box);
  const slow = new Draft(new History(sessionStore), readHead(sessionStore));
  await slow.addBlock(Buffer.from('data'));
  writeTree(box.session, BEFORE);
  await saveNow(sessionStore, box.session);
  await prune(sessionStore);
  await expect(slow.commit([], { cause: 'manual' })).rejects.toThrow(OvertakenError);
});

test('frames that are still being compressed count against the free space', async ({ box }) => {
  const [sessionStore, room] = [storeOf(box), 5.5 * 2 ** 20];
  const pack = new PackWriter(sessionStore, 'pack', () => room - sessionStore.storedBytes());
  const fill = async () => {
    for (let seed = 1; ; seed++) await pack.add(sha256(`${seed}`), noise(2 ** 20, seed));
  };
  await expect(fill()).rejects.toThrow(NO_ROOM);
  await pack.finish(1);
  expect(Math.floor(sessionStore.storedBytes() / 2 ** 20)).toBe(5);
});
