import { firstWhere, sum } from '../base/lists.ts';
import { isContainedPath, OWN_PREFIX, parentOf } from '../base/names.ts';
import { isCount, isNumber, isText, listOf, oneOf, optional, shaped } from '../base/shape.ts';
import { isHash } from './seal.ts';

/** How a live folder last held an entry. Without a ctime and an inode, that folder lost it to a wipe. */
export type Sighting = [folder: number, ctime: number, inode: number] | [folder: number];

/** One version of one path. Entries are shared between listings, and so never changed in place. */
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
  /** It was being written when it was read, so it may be unfinished. */
  writing?: true;
  seen: Sighting[];
  /**
   * Unset for the session's current version.
   * - `stale`: since replaced or deleted, but still lying in a live folder.
   * - `displaced`: overwritten by a restore, or by a newer edit in another folder. Only this snapshot lists it.
   * - `deleted`: the last version of what was deleted at `deletedAt`, kept so that thinning does not take it.
   * - `earlier`: the last version that stood still, while the current one is `writing`.
   * - `torn`: the newest copy, which changed as it was read, while an older whole one stays current.
   */
  state?: 'stale' | 'displaced' | 'deleted' | 'earlier' | 'torn';
  /** On a displaced entry: the side that lost did not have this path at all. */
  lacking?: true;
  deletedAt?: number;
  /** A deletion can be revoked for as long as a live folder has a doubt with this id. */
  doubt?: number;
}

/** Files that belong to the session but lie outside its temp folder are listed under a top name of cr's own. */
export const isAttached = (path: string): boolean => path.startsWith(OWN_PREFIX);

/** The top name of an attached path, and '' for any other. */
export const attachmentOf = (path: string): string => (isAttached(path) ? (path.split('/', 1)[0] as string) : '');

/** The folder id in the sightings of attached entries. */
export const ATTACHED_FOLDER = -1;

export const isEntry = shaped<Entry>({
  path: (value) => typeof value === 'string' && isContainedPath(isAttached(value) ? value.slice(1) : value),
  type: oneOf('file', 'dir', 'link'),
  mode: (value) => isCount(value) && (value as number) <= 0o7777,
  mtime: (value) => isNumber(value) && Math.abs(value as number) < 1e18,
  size: isCount,
  chunks: listOf(isHash),
  target: optional(isText),
  hardlink: optional(isText),
  sparse: oneOf(undefined, true),
  salvaged: oneOf(undefined, true),
  writing: oneOf(undefined, true),
  seen: listOf(listOf(isNumber)),
  state: oneOf(undefined, 'stale', 'displaced', 'deleted', 'earlier', 'torn'),
  lacking: oneOf(undefined, true),
  deletedAt: optional(isCount),
  doubt: optional(isCount),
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

export const currentByPath = (entries: Entry[]): Map<string, Entry> =>
  new Map(entries.filter(isCurrent).map((entry) => [entry.path, entry]));

export const isSpare = ({ state }: Entry): boolean => state === 'earlier' || state === 'torn';

/** The path under which an entry is fetched. A spare copy gets a prefix, so a database still pairs with its sidecars. */
export const spareName = (entry: Entry): string =>
  isSpare(entry) ? entry.path.replace(/[^/]+$/, `${entry.state}.$&`) : entry.path;

export const sightingIn = (entry: Entry, folder: number | undefined): Sighting | undefined =>
  entry.seen.find((sighting) => sighting[0] === folder);

export const isLostFrom = (entry: Entry, folder: number): boolean => sightingIn(entry, folder)?.length === 1;

export const isHeldBy = (entry: Entry, folder: number): boolean =>
  sightingIn(entry, folder) !== undefined && !isLostFrom(entry, folder);

/** 0 if the folder does not hold the entry. */
export const ctimeIn = (entry: Entry, folder: number): number => sightingIn(entry, folder)?.[1] ?? 0;

export const sameContent = (a: Entry, b: Entry): boolean =>
  a.type === b.type &&
  a.target === b.target &&
  a.chunks.length === b.chunks.length &&
  a.chunks.every((id, i) => id === b.chunks[i]);

export const sameVersion = (a: Entry, b: Entry): boolean =>
  sameContent(a, b) && a.mode === b.mode && a.mtime === b.mtime;

/** The entries at `path`, in a list that is sorted by path. */
export function entriesAt(sorted: Entry[], path: string): Entry[] {
  const start = firstWhere(sorted.length, (index) => (sorted[index] as Entry).path >= path);
  let end = start;
  while (sorted[end]?.path === path) end++;
  return sorted.slice(start, end);
}

/** Finds the entry of `tree` that stands where a path needs a folder, if there is one. */
export function obstacleFinder(tree: Entry[]): (path: string) => Entry | undefined {
  const others = new Map<string, Entry>();
  for (const entry of tree) if (entry.type !== 'dir') others.set(entry.path, entry);
  const known = new Map<string, Entry | undefined>([['', undefined]]);
  const above = (path: string): Entry | undefined => {
    const parent = parentOf(path);
    if (!known.has(parent)) known.set(parent, above(parent) ?? others.get(parent));
    return known.get(parent);
  };
  return above;
}

export const totalsOf = (entries: Entry[]): { files: number; bytes: number } => ({
  files: sum(entries, (entry) => (entry.type === 'dir' ? 0 : 1)),
  bytes: sum(entries, (entry) => entry.size),
});
