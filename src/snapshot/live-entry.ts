import type { Stats } from 'node:fs';
import { type Entry, sightingIn } from '../store/entry.ts';

/** Something in a live folder, as lstat described it. Times are microseconds. */
export interface LiveEntry extends Pick<Entry, 'path' | 'type' | 'mode' | 'mtime' | 'size' | 'hardlink' | 'sparse'> {
  ctime: number;
  inode: number;
}

/** In place of an inode, so that the next save reads the file again. */
export const DISTRUSTED = -1;

/** Undefined for sockets, FIFOs and devices. */
export function describe(path: string, stats: Stats): LiveEntry | undefined {
  const type = stats.isFile() ? 'file' : stats.isDirectory() ? 'dir' : stats.isSymbolicLink() ? 'link' : undefined;
  if (!type) return undefined;
  const size = type === 'file' ? stats.size : 0;
  return {
    path,
    type,
    mode: stats.mode & 0o7777,
    mtime: type === 'dir' ? 0 : Math.floor(stats.mtimeMs * 1000),
    size,
    hardlink: undefined,
    sparse: size - stats.blocks * 512 >= 4096 ? true : undefined,
    ctime: Math.floor(stats.ctimeMs * 1000),
    inode: stats.ino,
  };
}

export const sameStamp = (a: LiveEntry, b: LiveEntry | undefined): boolean =>
  a.ctime === b?.ctime && a.inode === b.inode && a.size === b.size && a.mtime === b.mtime;

/** True if `found` is still the very thing that `entry` was read from in this home. */
export function isUnchanged(found: LiveEntry, entry: Entry, home: number | undefined): boolean {
  const [, ctime, inode] = sightingIn(entry, home) ?? [];
  if (ctime === undefined || found.type !== entry.type || found.mode !== entry.mode) return false;
  // A folder's times change with every file that passes through it.
  if (found.type === 'dir') return true;
  return found.ctime === ctime && found.inode === inode && found.size === entry.size && found.mtime === entry.mtime;
}
