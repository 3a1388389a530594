import { bestEffort } from '../../base/errors.ts';
import { removeEmptyFolder, removeFile } from '../../base/files.ts';
import { addTo } from '../../base/lists.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';
import type { Area, History } from '../../store/history.ts';
import { type Manifest, manifestsUpTo } from '../../store/manifest.ts';
import { isUnchanged, type LiveEntry } from '../live-entry.ts';
import { hasRole, knownAmong, unitOf } from '../units.ts';
import { holdsContent, lookWithoutLinks } from './live-content.ts';
import { atPath } from './long-paths.ts';

/** The versions that a path has had, up to `manifest`. History is read at the first question, and only once. */
export function versionFinder(history: History, manifest: Manifest, area?: Area): (path: string) => Promise<Entry[]> {
  let versions: Map<string, Entry[]> | undefined;
  return async (path) => {
    if (!versions) {
      versions = new Map();
      const upToIt = manifestsUpTo(history.sessionStore, manifest.number);
      for await (const { entries } of history.allEntries(upToIt, [], area)) {
        for (const entry of entries) addTo(versions, entry.path, entry);
      }
    }
    const all = versions.get(path) ?? [];
    return [...all.filter(isCurrent), ...all.filter(({ state }) => state === 'stale')];
  };
}

/** The mtime must match too: the same bytes with a new mtime are somebody's deliberate return to them. */
export async function savedVersionOf(
  history: History,
  root: string,
  live: LiveEntry,
  versions: Entry[],
): Promise<Entry | undefined> {
  for (const version of versions.filter(({ mtime }) => mtime === live.mtime))
    if ((await holdsContent(root, live, version)) && (await history.isIntact(version))) return version;
  return undefined;
}

/** Removes untouched copies of what the session has since deleted in another folder, or on another machine. */
export async function removeStaleCopies(history: History, root: string, folderId: number, entries: Entry[]) {
  const stale = entries.filter(({ state }) => state === 'stale');
  if (stale.length === 0) return;
  const current = new Map(entries.filter(isCurrent).map(({ path, type }) => [path, type]));
  const known = knownAmong(entries);
  const isRemovable = ({ path, type }: Entry): boolean => {
    const unit = unitOf(path, known);
    // That one changes with the rest of its unit, or not at all.
    if (unit && current.has(unit.name) && hasRole('bound', path, unit)) return false;
    // A restore replaces files but never a folder.
    return type === 'dir' ? current.get(path) !== 'dir' : !current.has(path);
  };
  const isUntouched = (entry: Entry): boolean => {
    const live = bestEffort(() => lookWithoutLinks(root, entry.path));
    return live !== undefined && isUnchanged(live, entry, folderId);
  };
  for (const entry of stale.filter(isRemovable).reverse()) {
    const isSaved = isUntouched(entry) && (await history.isIntact(entry));
    // Reading the saved copy takes time, in which the file may have changed.
    if (isSaved && isUntouched(entry))
      bestEffort(() => atPath(`${root}/${entry.path}`, entry.type === 'dir' ? removeEmptyFolder : removeFile));
  }
}
