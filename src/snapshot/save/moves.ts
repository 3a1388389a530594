// What was moved keeps its old name in the snapshot until it is saved under the new one.
import { bestEffort } from '../../base/errors.ts';
import { takeBreak } from '../../base/event-loop.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { onDisk } from '../../base/names.ts';
import { type Entry, sightingIn } from '../../store/entry.ts';
import { describe, type LiveEntry } from '../live-entry.ts';
import { covers } from '../scope.ts';
import type { Place } from './survey.ts';

const statsOf = ({ source }: Place, path: string) =>
  source.mountOf(path) && bestEffort(() => lstatIfPresent(onDisk(source.fileOf(path))));

export const inodeOf = ({ folder }: Place, entry: Entry): number => sightingIn(entry, folder.id)?.[2] ?? Number.NaN;

/** Whether `live`, which has the inode that `entry` had, is the same thing. A new file often gets a deleted one's inode. */
export function isMovedTo(place: Place, entry: Entry, live: LiveEntry | undefined): boolean {
  if (live?.type !== entry.type || live.size < entry.size) return false;
  if (live.type !== 'dir' && live.mtime === entry.mtime) return true;
  const bornAt = Math.floor((statsOf(place, live.path)?.birthtimeMs ?? Number.NaN) * 1000);
  return bornAt <= (sightingIn(entry, place.folder.id)?.[1] ?? 0);
}

/** `gone`, but for what lies at one of the `destinations` now, which this save does not read. */
export async function withoutMovedAway(place: Place, gone: Entry[], destinations?: () => string[]): Promise<Entry[]> {
  if (gone.length === 0 || !destinations) return gone;
  await takeBreak(); // the event that names the destination may still be waiting
  const byInode = new Map<number, LiveEntry | undefined>();
  for (const path of destinations()) {
    const stats = statsOf(place, path);
    if (stats) byInode.set(stats.ino, describe(path, stats));
  }
  const moved = gone.filter((entry) => isMovedTo(place, entry, byInode.get(inodeOf(place, entry))));
  const oldNames = new Set(moved.map(({ path }) => path));
  return gone.filter(({ path }) => !covers(oldNames, path));
}
