// Wiped or deleted? Pure: it sees a listing and a survey, never the disk.
import { parentOf } from '../../base/names.ts';
import { DAY } from '../../base/units.ts';
import { type Entry, sightingIn } from '../../store/entry.ts';
import { isUnchanged, type LiveEntry } from '../live-entry.ts';
import type { Survey } from './survey.ts';

/** How long nothing more must vanish before a wipe counts as over, and a deletion as no part of one. */
export const QUIET_MS = 10_000;

export interface Verdicts {
  /** New, or no longer what was saved from this home. */
  changed: LiveEntry[];
  /** Removed on purpose, provided that the folder then stays quiet. */
  deleted: Entry[];
  /** Taken by a wipe, or by something that cannot be told from one. */
  lost: Entry[];
  /** Changed across a broken marker: perhaps wiped, and then made again from nothing. */
  rewritten: string[];
}

/** An entry that is not `isSound` has lost its stored data, and counts as changed so that it is read again. */
export function classifyChanges(entries: Entry[], survey: Survey, now: number, isSound = (_: Entry) => true): Verdicts {
  const { home, marker, unknown } = survey;
  const isMarkerIntact = marker !== undefined && marker.stamp === home.marker;
  const rewritten: string[] = [];
  const absent = new Map<string, Entry>();
  for (const entry of entries) if (sightingIn(entry, home.id)) absent.set(entry.path, entry);
  const topFolders = new Set<string>();
  const changed = survey.found.filter((found) => {
    const entry = absent.get(found.path);
    absent.delete(found.path);
    if (found.type === 'dir' && !found.path.includes('/')) topFolders.add(found.path);
    if (entry && isUnchanged(found, entry, home.id)) return entry.hardlink !== found.hardlink || !isSound(entry);
    if (entry?.type === 'file' && !isMarkerIntact) rewritten.push(entry.path);
    return true;
  });

  const verdicts: Verdicts = { changed, deleted: [], lost: [], rewritten };
  const emptiedTops = new Set([...absent.keys()].map((path) => topFolderOf(path)));
  for (const entry of absent.values()) {
    const ctime = sightingIn(entry, home.id)?.[1];
    if (ctime === undefined || isUnknown(entry.path, unknown)) continue;
    const top = topFolderOf(entry.path);
    // A cleaner that goes by ctime can take what is older than the marker and leave the marker.
    const couldHaveExpired = marker && ctime < marker.ctime && now - ctime / 1000 >= DAY;
    const wentWithItsTop = top ? !topFolders.has(top) : emptiedTops.has(entry.path);
    const isDeleted = isMarkerIntact && !couldHaveExpired && !wentWithItsTop;
    verdicts[isDeleted || survey.isExcluded?.(entry.path, entry.type === 'dir') ? 'deleted' : 'lost'].push(entry);
  }
  return verdicts;
}

/** '' for a path at the top. */
const topFolderOf = (path: string): string => path.slice(0, Math.max(0, path.indexOf('/')));

const isUnknown = (path: string, unknown: Set<string>): boolean =>
  unknown.has(path) || (path !== '' && isUnknown(parentOf(path), unknown));
