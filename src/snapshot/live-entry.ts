import type { Stats } from 'node:fs';
import { clock } from '../base/clock.ts';
import { type Entry, sightingIn } from '../store/entry.ts';

/** Something in a live folder, as lstat described it. Times are microseconds. */
export interface LiveEntry extends Pick<Entry, 'path' | 'type' | 'mode' | 'mtime' | 'size' | 'hardlink' | 'sparse'> {
  ctime: number;
  inode: number;
}

/** Something live that is new, or not as it was saved. */
export interface Change extends LiveEntry {
  /** The version that this folder last held. */
  held?: Entry;
  current?: Entry;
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
    hardlink: type === 'file' && stats.nlink > 1 ? String(stats.ino) : undefined,
    sparse: size - stats.blocks * 512 >= 4096 ? true : undefined,
    ctime: Math.floor(stats.ctimeMs * 1000),
    inode: stats.ino,
  };
}

export const sameStamp = (a: LiveEntry, b: LiveEntry | undefined): boolean =>
  a.ctime === b?.ctime && a.inode === b.inode && a.size === b.size && a.mtime === b.mtime;

/** True if `live` is still the very thing that `entry` was read from in this folder. */
export function isUnchanged(live: LiveEntry, entry: Entry, folder: number | undefined): boolean {
  const [, ctime, inode] = sightingIn(entry, folder) ?? [];
  if (ctime === undefined || live.type !== entry.type || live.mode !== entry.mode) return false;
  // A folder's times change with every file that passes through it.
  if (live.type === 'dir') return true;
  return live.ctime === ctime && live.inode === inode && live.size === entry.size && live.mtime === entry.mtime;
}

export const entryOf = (live: LiveEntry, folder: number, chunks: string[], target?: string): Entry => ({
  path: live.path,
  type: live.type,
  mode: live.mode,
  mtime: live.mtime,
  size: live.size,
  chunks,
  target,
  hardlink: live.hardlink,
  sparse: live.sparse,
  seen: [[folder, live.ctime, live.inode]],
});

/** Timestamps advance in ticks of up to 10 ms, so a second write within one leaves no trace. */
export const TICK_MS = 15;
const COARSE_TICK_MS = 2000;

export const changedWithin = (live: LiveEntry, ms: number): boolean => Math.abs(clock.now() - live.ctime / 1000) <= ms;

/** Whether a write just now could leave the stamp as it is. */
export const isFresh = (live: LiveEntry): boolean =>
  changedWithin(live, live.ctime % 1e6 === 0 ? COARSE_TICK_MS : TICK_MS);
