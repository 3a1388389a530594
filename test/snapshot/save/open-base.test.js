import fs from 'node:fs';
import { expect } from 'vitest';
import { BaseCache } from '../../../src/snapshot/save/open-base.ts';
import { test } from '../../helpers/box.js';
import { checkpointNow, newestFiles, saveNow, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const newest = (store, kind) => store.files(kind).sort((a, b) => b.number - a.number)[0].file;

test.for([
  ['a pack goes', (store) => fs.rmSync(newest(store, 'pack'))],
  ['a pack of the listing is cut short', (store) => fs.truncateSync(newest(store, 'list'), 20)],
  ['the newest snapshot goes', (store) => fs.rmSync(newest(store, 'snapshot'))],
  ['the session is forgotten', (store) => store.remove()],
  [
    'a reader meets damage',
    (store) => {
      fs.writeFileSync(newest(store, 'pack'), Buffer.alloc(fs.statSync(newest(store, 'pack')).size));
      store.flagDamage();
    },
  ],
  ['another save leaves a file out', (store, box) => saveNow(store, box.session, { config: { exclude: ['a'] } })],
])('promise 2: an idle run that remembers the newest snapshot saves again when %s', async ([, spoil], { box }) => {
  const [store, baseCache] = [storeOf(box), new BaseCache()];
  const checkpoint = () => checkpointNow(store, box.session, { baseCache });
  writeTree(box.session, { 'scratchpad/a': 'a' });
  await checkpoint();
  const idle = await checkpoint();
  expect((await checkpoint()).manifest).toBe(idle.manifest);
  await spoil(store, box);
  await checkpoint();
  expect(await newestFiles(store)).toEqual({ 'scratchpad/a': 'a' });
});
