// A path that another machine no longer lists may have been deleted by its agent, or only excluded or forgotten there.
// So each copy says which were deleted, and passes on what it was told. It names them by hash, as they may be forgotten.
import { parentOf } from '../base/names.ts';
import { type Entry, isCurrent } from '../store/entry.ts';
import type { History } from '../store/history.ts';
import { readManifests } from '../store/manifest.ts';
import { sha256 } from '../store/seal.ts';

const MOST_DELETIONS = 10_000;

const keyOf = (path: string): string => sha256(JSON.stringify(path)).slice(0, 12);

/** The keys of the paths that the snapshots above `after` last listed as deleted. A folder's follows those in it. */
export async function deletionsIn(history: History, after = 0): Promise<string[]> {
  const manifests = readManifests(history.sessionStore).filter(({ number }) => number > after);
  const isDeleted = new Map<string, boolean>();
  for await (const { entries } of history.allEntries(manifests, [], 'all')) {
    for (const { path } of entries.filter(isCurrent)) if (!isDeleted.has(path)) isDeleted.set(path, false);
    for (const { path, state } of entries) if (state === 'deleted' && !isDeleted.has(path)) isDeleted.set(path, true);
  }
  const paths = [...isDeleted.keys()].filter((path) => isDeleted.get(path));
  return paths.sort((a, b) => b.length - a.length).map(keyOf);
}

/** The latest of `keys`, without those whose paths are in `entries` again. */
export function stillDeleted(keys: string[], entries: Entry[]): string[] {
  const left = new Set(keys.toReversed());
  if (left.size > 0) for (const entry of entries) if (isCurrent(entry)) left.delete(keyOf(entry.path));
  return [...left].slice(0, MOST_DELETIONS).reverse();
}

/** Tells whether a path was deleted, or lay in a folder that was. */
export function deletionTest(keys: string[]): (path: string) => boolean {
  const deleted = new Set(keys);
  const isDeleted = (path: string): boolean => path !== '' && (deleted.has(keyOf(path)) || isDeleted(parentOf(path)));
  return isDeleted;
}
