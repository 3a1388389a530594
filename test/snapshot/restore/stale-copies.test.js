import fs from 'node:fs';
import { expect } from 'vitest';
import { test } from '../../helpers/box.js';
import { resumeNow, saveNow, storeOf } from '../../helpers/store.js';
import { filesOf, flipByte, noise, writeTree } from '../../helpers/tree.js';

test.for([
  ['goes', false],
  ['stays if its stored data is damaged', true],
])('promise 10: the copy of a file that was deleted in another folder %s', async ([, isDamaged], { box }) => {
  const [first, second] = [box.session, `${box.home}/second`];
  writeTree(first, { 'scratchpad/old': noise(100_000) });
  await saveNow(storeOf(box), first);
  await resumeNow(storeOf(box), second);
  fs.rmSync(`${second}/scratchpad/old`);
  await saveNow(storeOf(box), [second, first]);
  if (isDamaged) flipByte(filesOf(box.sessionStore, '.pack')[0]);

  await resumeNow(storeOf(box), first);
  expect(fs.existsSync(`${first}/scratchpad/old`)).toBe(isDamaged);
});
