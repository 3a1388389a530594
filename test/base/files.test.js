import fs from 'node:fs';
import path from 'node:path';
import { afterEach, expect, vi } from 'vitest';
import { removeFile, removeTree, rename } from '../../src/base/files.ts';
import { test } from '../helpers/box.js';
import { actAs } from '../helpers/platform.js';
import { readTree, writeTree } from '../helpers/tree.js';

afterEach(() => vi.restoreAllMocks());

/** Has the next calls of `name` fail with these codes, and passes later ones on. */
function holdUp(name, ...codes) {
  const real = fs[name];
  return vi.spyOn(fs, name).mockImplementation((...args) => {
    if (codes.length > 0) throw Object.assign(new Error(codes[0]), { code: codes.shift() });
    return real(...args);
  });
}

test('removeTree takes files, read-only folders and links, and nothing that a link points to', ({ box }) => {
  writeTree(box.tmp, { 'top/日本語/locked/a': 'a', 'top/link': { link: '../kept' }, 'kept/b': 'b', lone: 'c' });
  fs.chmodSync(path.join(box.tmp, 'top/日本語/locked'), 0o500);
  for (const name of ['top', 'lone', 'absent']) removeTree(path.join(box.tmp, name));
  expect(fs.readdirSync(box.tmp)).toEqual(['kept']);
  expect(readTree(box.tmp)).toEqual({ 'kept/b': 'b' });
});

test('on Windows, renames and removals wait for a scanner to let go', ({ box }) => {
  writeTree(box.tmp, { a: 'a', b: 'b', 'dir/c': 'c' });
  actAs('win32');
  holdUp('renameSync', 'EPERM', 'EBUSY');
  holdUp('unlinkSync', 'EBUSY', 'EPERM');
  holdUp('rmdirSync', 'ENOTEMPTY');
  rename(path.join(box.tmp, 'a'), path.join(box.tmp, 'moved'));
  removeFile(path.join(box.tmp, 'b'));
  removeTree(path.join(box.tmp, 'dir'));
  expect(fs.readdirSync(box.tmp)).toEqual(['moved']);
});

test('a file that is never let go makes removeTree throw', ({ box }) => {
  writeTree(box.tmp, { 'dir/c': 'c' });
  actAs('win32');
  vi.spyOn(Atomics, 'wait').mockReturnValue('timed-out');
  holdUp('unlinkSync', ...Array(100).fill('EBUSY'));
  expect(() => removeTree(path.join(box.tmp, 'dir'))).toThrow('EBUSY');
});

test('elsewhere a refusal is final', ({ box }) => {
  holdUp('renameSync', 'EPERM');
  expect(() => rename(box.tmp, `${box.tmp}-moved`)).toThrow('EPERM');
});
