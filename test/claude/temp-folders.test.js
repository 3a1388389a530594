import fs from 'node:fs';
import path from 'node:path';
import { expect, vi } from 'vitest';
import { findLiveFolders, liveFolderIn, withLiveFoldersListed } from '../../src/claude/temp-folders.ts';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { actAs } from '../helpers/platform.js';
import { writeTree } from '../helpers/tree.js';

test('on Windows the hashed folder is used, unless the session has only a plain one', ({ box }) => {
  const [hashed, plain] = ['36a3eb917d99ecef', 'C--My-App'].map((slug) => path.join(box.root, slug, ID));
  actAs('win32');
  expect(liveFolderIn(box.root, 'C--My-App', ID)).toBe(hashed);
  fs.mkdirSync(plain, { recursive: true });
  expect(liveFolderIn(box.root, 'C--My-App', ID)).toBe(plain);
  fs.mkdirSync(hashed, { recursive: true });
  expect(liveFolderIn(box.root, 'C--My-App', ID)).toBe(hashed);
  expect(findLiveFolders([box.root], ID).sort()).toEqual([hashed, plain]);
});

test('a link in place of a folder is never followed', ({ box }) => {
  writeTree(box.root, { '-p': { link: box.project } });
  fs.mkdirSync(path.join(box.project, ID));
  actAs('darwin');
  expect(liveFolderIn(box.root, '-p', ID)).toBe(path.join(box.root, '-p', ID));
  expect(findLiveFolders([box.root], ID)).toEqual([]);
});

test('once all folders are listed, finding one looks at no other project', async ({ box }) => {
  for (let i = 0; i < 50; i++) writeTree(box.root, { [`-p${i}/${i === 7 ? ID : OTHER_ID}/`]: '' });
  await withLiveFoldersListed([box.root], () => {
    const looks = vi.spyOn(fs, 'existsSync');
    expect(findLiveFolders([box.root], ID)).toEqual([path.join(box.root, '-p7', ID)]);
    expect(looks).toHaveBeenCalledTimes(1);
    looks.mockRestore();
  });
  writeTree(box.root, { [`-new/${ID}/`]: '' });
  expect(findLiveFolders([box.root], ID)).toHaveLength(2);
});
