import { isContainedPath } from '../base/names.ts';
import { isCount, isNumber, isText, listOf, oneOf, optional, shaped } from '../base/shape.ts';
import { sum } from '../base/units.ts';
import { isHash } from './seal.ts';

/** How a live folder (a home) last held an entry. Without a ctime and an inode, that home lost it to a wipe. */
export type Sighting = [home: number, ctime: number, inode: number] | [home: number];

/** One version of one path. Entries are never changed in place: listings are compared by identity. */
export interface Entry {
  path: string;
  type: 'file' | 'dir' | 'link';
  mode: number;
  /** Microseconds, like ctime. 0 for a folder. */
  mtime: number;
  size: number;
  chunks: string[];
  target?: string;
  /** The same for all the names of one file. */
  hardlink?: string;
  sparse?: true;
  salvaged?: true;
  seen: Sighting[];
  /**
   * Unset for the session's current version. `stale`: since replaced or deleted, but still lying in another home.
   * `displaced`: overwritten by a restore, or by a newer edit in another home; only this snapshot lists it.
   * `deleted`: the last version of a file that was deleted at `deletedAt`, kept so that thinning does not take it.
   */
  state?: 'stale' | 'displaced' | 'deleted';
  deletedAt?: number;
}

export const isEntry = shaped<Entry>({
  path: (value) => typeof value === 'string' && isContainedPath(value),
  type: oneOf('file', 'dir', 'link'),
  mode: (value) => isCount(value) && (value as number) <= 0o7777,
  mtime: (value) => isNumber(value) && Math.abs(value as number) < 1e18,
  size: isCount,
  chunks: listOf(isHash),
  target: optional(isText),
  hardlink: optional(isText),
  sparse: oneOf(undefined, true),
  salvaged: oneOf(undefined, true),
  seen: listOf(listOf(isNumber)),
  state: oneOf(undefined, 'stale', 'displaced', 'deleted'),
  deletedAt: optional(isCount),
});

export const folderEntry = (path: string): Entry => ({
  path,
  type: 'dir',
  mode: 0o700,
  mtime: 0,
  size: 0,
  chunks: [],
  seen: [],
});

export const isCurrent = (entry: Entry): boolean => entry.state === undefined;

export const sightingIn = (entry: Entry, home: number | undefined): Sighting | undefined =>
  entry.seen.find((sighting) => sighting[0] === home);

export const isLostFrom = (entry: Entry, home: number): boolean => sightingIn(entry, home)?.length === 1;

export const sameContent = (a: Entry, b: Entry): boolean =>
  a.type === b.type &&
  a.target === b.target &&
  a.chunks.length === b.chunks.length &&
  a.chunks.every((id, i) => id === b.chunks[i]);

export const sameVersion = (a: Entry, b: Entry): boolean =>
  sameContent(a, b) && a.mode === b.mode && a.mtime === b.mtime && a.hardlink === b.hardlink;

export const totalsOf = (entries: Entry[]): { files: number; bytes: number } => ({
  files: sum(entries, (entry) => (entry.type === 'dir' ? 0 : 1)),
  bytes: sum(entries, (entry) => entry.size),
});
