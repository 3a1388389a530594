import fs from 'node:fs';
import { expect, onTestFinished, vi } from 'vitest';
import { History } from '../../../src/store/history.ts';
import { test } from '../../helpers/box.js';
import { resumeNow, saveNow, storeOf } from '../../helpers/store.js';
import { filesOf, flipByte, noise, writeTree } from '../../helpers/tree.js';

/** Returns the copy that is left in the session's first folder. */
async function deleteInAnotherFolder(box) {
  const [first, second] = [box.session, `${box.home}/second`];
  writeTree(first, { 'scratchpad/old': noise(100_000) });
  await saveNow(storeOf(box), first);
  await resumeNow(storeOf(box), second);
  fs.rmSync(`${second}/scratchpad/old`);
  await saveNow(storeOf(box), [second, first]);
  return `${first}/scratchpad/old`;
}

function spyOnReadingBack() {
  onTestFinished(() => vi.restoreAllMocks());
  return vi.spyOn(History.prototype, 'isIntact');
}

test.for([
  ['goes', false],
  ['stays if its stored data is damaged', true],
])('promise 10: the copy of a file that was deleted in another folder %s', async ([, isDamaged], { box }) => {
  const copy = await deleteInAnotherFolder(box);
  if (isDamaged) flipByte(filesOf(box.sessionStore, '.pack')[0]);
  await resumeNow(storeOf(box), box.session);
  expect(fs.existsSync(copy)).toBe(isDamaged);
});

test('promise 10: such a copy stays if it is edited while its stored data is read', async ({ box }) => {
  const copy = await deleteInAnotherFolder(box);
  const { isIntact } = History.prototype;
  spyOnReadingBack().mockImplementation(function (entry) {
    fs.writeFileSync(copy, 'edited');
    return isIntact.call(this, entry);
  });
  await resumeNow(storeOf(box), box.session);
  expect(fs.readFileSync(copy, 'utf8')).toBe('edited');
});

test('its stored data is not read if the copy has gone', async ({ box }) => {
  fs.rmSync(await deleteInAnotherFolder(box));
  const readBack = spyOnReadingBack();
  await resumeNow(storeOf(box), box.session);
  expect(readBack).not.toHaveBeenCalled();
});
