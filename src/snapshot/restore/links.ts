import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../../base/clock.ts';
import { bestEffort, CrError, codeOf } from '../../base/errors.ts';
import { onDisk } from '../../base/names.ts';
import { type Entry, entriesAt } from '../../store/entry.ts';
import { toSeconds } from './write-file.ts';

/** Makes `link` at `name`, for its place in `root`. `arriving` is all that comes with it, sorted by path. */
export function makeLink(name: fs.PathLike, link: Entry, root: string, arriving: Entry[]): void {
  const isWindows = process.platform === 'win32';
  try {
    fs.symlinkSync(onDisk(link.target ?? ''), name, isWindows ? typeOnWindows(link, root, arriving) : undefined);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') throw error;
    throw new CrError(
      isWindows
        ? 'it is a symbolic link, which Windows lets you make only in Developer Mode or as an administrator'
        : 'it is a symbolic link, which this volume does not allow',
    );
  }
  bestEffort(() => fs.lutimesSync(name, clock.now() / 1000, toSeconds(link.mtime)));
}

/**
 * Node reads a junction, such as pnpm makes, as a link to a folder by its full path. Every such link comes back as a
 * junction, which needs no privilege. Its target may still lie in the staging folder, where Node would not find it.
 */
export function typeOnWindows({ path: own, target = '' }: Entry, root: string, arriving: Entry[]): fs.symlink.Type {
  const file = path.win32.resolve(root, own, '..', target);
  const [saved] = entriesAt(arriving, path.win32.relative(root, file).replaceAll('\\', '/'));
  const isFolder = saved ? saved.type === 'dir' : bestEffort(() => fs.statSync(file).isDirectory());
  if (!isFolder && !target.endsWith('\\')) return 'file';
  return /^[a-z]:\\/i.test(target) ? 'junction' : 'dir';
}

/** Some versions of Node end a junction's target with a backslash. */
export const isSameTarget = (a: string, b = ''): boolean =>
  process.platform === 'win32' ? a.replace(/\\$/, '') === b.replace(/\\$/, '') : a === b;
