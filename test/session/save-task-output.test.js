import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { saveSession } from '../../src/session/save.ts';
import { allSessionStores, SessionStore } from '../../src/store/session-store.ts';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { contextOf } from '../helpers/context.js';
import { newestFiles } from '../helpers/store.js';
import { noise, writeTree } from '../helpers/tree.js';

const MiB = 1 << 20;
const OUTPUT = 'tasks/b1.output';

const grow = (file) => fs.appendFileSync(file, 'more');
const wipe = (file) => fs.rmSync(path.join(file, '../..'), { recursive: true });
const cutShort = (file) => fs.truncateSync(file, MiB);
const zeroed = (file) => fs.writeFileSync(file, Buffer.alloc(5 * MiB));

test.for([
  ["the session's own yields", ID, 2, undefined, true],
  ["another session's yields", OTHER_ID, 2, undefined, true],
  ['yields if it has only grown since', OTHER_ID, 2, grow, true],
  ['stays if the store has the only copy', OTHER_ID, 2, wipe, false],
  ['stays if a crash has cut the live one short', OTHER_ID, 2, cutShort, false],
  ['stays if a crash has zeroed the live one', OTHER_ID, 2, zeroed, false],
  ['stays if the result could not fit anyway', ID, 9, undefined, false],
])('when a result does not fit, task output: %s', async ([, owner, size, befall, yields], { box }) => {
  const used = () => allSessionStores(box.store).reduce((total, store) => total + store.storedBytes(), 0);
  vi.spyOn(fs, 'statfsSync').mockImplementation(() => ({ bsize: 1, blocks: 6 * MiB, bavail: 6 * MiB - used() }));
  onTestFinished(() => vi.restoreAllMocks());
  const save = (id) => saveSession(contextOf(box, { config: { minFreeSpace: 0 } }), id, { intent: { kind: 'manual' } });
  const has = async (id, name) => name in (await newestFiles(new SessionStore(box.store, id)));

  writeTree(box.homeOf(owner), { [OUTPUT]: noise(5 * MiB) });
  await save(owner);
  befall?.(path.join(box.homeOf(owner), OUTPUT));
  writeTree(box.session, { 'scratchpad/result': noise(size * MiB, 2) });
  const { problems } = await save(ID);
  const isTold = problems.join().includes(OUTPUT);
  expect([await has(ID, 'scratchpad/result'), await has(owner, OUTPUT), isTold]).toEqual([yields, !yields, yields]);
});
