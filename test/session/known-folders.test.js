import fs from 'node:fs';
import { expect } from 'vitest';
import { restoreSession } from '../../src/session/restore/restore.ts';
import { ID, test } from '../helpers/box.js';
import { contextOf } from '../helpers/context.js';
import { saveNow, storeOf } from '../helpers/store.js';
import { writeTree } from '../helpers/tree.js';

test('a resume refills the current folder, the first and the latest three', async ({ box }) => {
  const folders = Array.from({ length: 8 }, (_, night) => box.homeOf(ID, `/checkout/${night}`));
  writeTree(folders[0], { 'scratchpad/data': 'data' });
  await saveNow(storeOf(box), folders[0]);
  for (const folder of folders.slice(1)) {
    box.wipe();
    await restoreSession(contextOf(box), ID, folder);
  }
  const nights = folders.flatMap((folder, night) => (fs.existsSync(`${folder}/scratchpad/data`) ? night : []));
  expect(nights).toEqual([0, 4, 5, 6, 7]);
});

test('a folder that the session has gone back to work in is among the latest', async ({ box }) => {
  const folders = Array.from({ length: 6 }, (_, night) => box.homeOf(ID, `/checkout/${night}`));
  for (const night of [0, 1, 2, 3, 4, 1]) {
    box.wipe();
    await restoreSession(contextOf(box), ID, folders[night]);
    writeTree(folders[night], { 'scratchpad/data': `night ${night}` });
    await saveNow(storeOf(box), folders[night]);
  }
  box.wipe();
  await restoreSession(contextOf(box), ID, folders[5]);
  const nights = folders.flatMap((folder, night) => (fs.existsSync(`${folder}/scratchpad/data`) ? night : []));
  expect(nights).toEqual([0, 1, 3, 4, 5]);
});
