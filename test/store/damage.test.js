import fs from 'node:fs';
import { expect } from 'vitest';
import { Draft } from '../../src/store/draft.ts';
import { folderEntry } from '../../src/store/entry.ts';
import { History } from '../../src/store/history.ts';
import { readHead, readManifest } from '../../src/store/manifest.ts';
import { seal } from '../../src/store/seal.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, test } from '../helpers/box.js';
import { storeOf } from '../helpers/store.js';
import { describeTree, filesOf, flipByte, writeTree } from '../helpers/tree.js';
import { FIRST, SECOND } from './fault-cases.js';

test('damage that could not be repaired is not built on when the same bytes come again', async ({ box }) => {
  await box.saved(FIRST);
  flipByte(filesOf(box.sessionStore, '.pack')[0]);
  box.wipe();
  await box.cr('restore', ID);
  writeTree(box.session, { 'scratchpad/other': 'x' });
  expect(await box.cr('save')).toMatchObject({ code: 3, stderr: expect.stringContaining('1 file is damaged') });
  await box.saved(FIRST);
  expect(await box.stored('old')).toBe(FIRST['scratchpad/old']);
});

test('a store file that is only unreadable for now is neither removed nor passed over', async ({ box }) => {
  box.dropRoot();
  for (const name of ['kept', 'token'])
    await box.sh(`mkdir -p ${box.session}; echo ${name} > ${box.session}/${name}; cr save`);
  await box.sh(`echo more > ${box.session}/more`);
  for (const [file, args, code = 1] of [
    [filesOf(box.sessionStore, '.pack')[0], ['snapshots', 'forget', ID, 'token', '--yes']],
    [filesOf(box.sessionStore, '.snapshot')[1], ['save']],
    [filesOf(box.sessionStore, '.list')[1], ['save']],
    [filesOf(box.sessionStore, '.list')[0], ['snapshots', 'prune', '--damaged', '--yes'], 3],
  ]) {
    const before = describeTree(box.store);
    fs.chmodSync(file, 0);
    expect(await box.cr(...args)).toMatchObject({ code, stderr: expect.stringContaining('EACCES') });
    fs.chmodSync(file, 0o600);
    expect(describeTree(box.store)).toEqual(before);
  }
});

test('an old pack that cannot be opened stops no save, even beside real damage', async ({ box }) => {
  box.dropRoot();
  for (const name of ['closed', 'lost'])
    await box.sh(`mkdir -p ${box.session}; echo ${name} > ${box.session}/${name}; cr save`);
  const [closed, lost] = filesOf(box.sessionStore, '.pack');
  fs.chmodSync(closed, 0);
  fs.rmSync(lost);
  await box.sh(`echo more > ${box.session}/more; cr save`);
  for (const name of ['closed', 'lost', 'more']) expect(await box.stored(name)).toBe(`${name}\n`);
});

test('prune stops at a manifest that it cannot read, and a newer format is refused', async ({ box }) => {
  await box.saved(FIRST);
  await box.saved(SECOND);
  const newest = storeOf(box).fileFor(2, 'snapshot');
  const newer = seal({ ...readManifest(storeOf(box), 2), format: 99 });
  for (const [content, message] of [
    ['garbage', /not pruned/],
    [newer, /format 99.*\n.*Upgrade/],
  ]) {
    fs.writeFileSync(newest, content);
    const before = describeTree(box.store);
    expect((await box.cr('snapshots', 'prune', '--older-than', '0s', '--yes')).stderr).toMatch(message);
    expect(describeTree(box.store)).toEqual(before);
  }
  for (const args of [['save'], ['restore', ID], ['snapshots', 'prune', '--damaged', '--yes']])
    expect((await box.cr(...args)).stderr).toContain('Upgrade cr');
  expect(fs.readFileSync(newest, 'utf8')).toBe(newer);
});

test('verify names a path that lies beneath something that is not a folder', async ({ box }) => {
  const entries = [{ ...folderEntry('a'), type: 'link', target: 'x' }, folderEntry('a/b')];
  await new Draft(new History(storeOf(box)), readHead(storeOf(box))).commit(entries, { cause: 'manual' });
  expect((await verify(storeOf(box))).problems).toEqual(['snapshot 1 has a/b beneath something that is not a folder']);
});
