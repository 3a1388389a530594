// What was moved keeps its old name in the snapshot until it is saved under the new one.
import { bestEffort } from '../../base/errors.ts';
import { takeBreak } from '../../base/event-loop.ts';
import { ctimeIn, type Entry, isCurrent, sightingIn } from '../../store/entry.ts';
import type { PartedListing } from '../../store/parted-listing.ts';
import { describe, type LiveEntry } from '../live-entry.ts';
import type { Place } from './survey.ts';

const statsOf = ({ source }: Place, path: string) => source.mountOf(path) && bestEffort(() => source.statsOf(path));

export const inodeOf = ({ folder }: Place, entry: Entry): number => sightingIn(entry, folder.id)?.[2] ?? Number.NaN;

/** Whether `live`, which has the inode that `entry` had, is the same thing. A new file often gets a deleted one's inode. */
export function isMovedTo(place: Place, entry: Entry, live: LiveEntry | undefined): boolean {
  if (live?.type !== entry.type || live.size < entry.size) return false;
  if (live.type !== 'dir' && live.mtime === entry.mtime) return true;
  const bornAt = Math.floor((statsOf(place, live.path)?.birthtimeMs ?? Number.NaN) * 1000);
  return bornAt <= ctimeIn(entry, place.folder.id);
}

/** The paths among `gone` that lie at one of the `destinations` now, which this save does not read. */
export async function movedAway(
  place: Place,
  listing: PartedListing,
  gone: Entry[],
  destinations?: () => string[],
): Promise<Set<string>> {
  const oldNames = new Set<string>();
  if (gone.length === 0 || !destinations) return oldNames;
  await takeBreak(); // the event that names the destination may still be waiting
  const byInode = new Map<number, LiveEntry | undefined>();
  for (const path of destinations()) {
    const stats = statsOf(place, path);
    if (stats) byInode.set(stats.ino, describe(path, stats));
  }
  for (const entry of gone) {
    const live = byInode.get(inodeOf(place, entry));
    if (!live || !isMovedTo(place, entry, live)) continue;
    // A file that keeps growing is always waiting for its next turn.
    const hasArrived = (saved: Entry): boolean =>
      isCurrent(saved) && saved.type === 'file' && saved.size >= entry.size && saved.mtime >= entry.mtime;
    if (!(await listing.versionsOf(live.path)).some(hasArrived)) oldNames.add(entry.path);
  }
  return oldNames;
}
