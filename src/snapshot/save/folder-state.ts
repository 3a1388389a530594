// What a snapshot says of each live folder: its marker, its last wipe, and the deletions that are still in doubt.
import { MINUTE, SECOND } from '../../base/units.ts';
import { ctimeIn, type Entry } from '../../store/entry.ts';
import type { Doubt, LiveFolder } from '../../store/manifest.ts';
import type { PartedListing } from '../../store/parted-listing.ts';
import { birthOf, markerGoneAt, plantMarker } from '../marker.ts';
import { isMarkerIntact, QUIET_MS } from './classify-absences.ts';
import type { SaveRequest } from './request.ts';
import type { Survey } from './survey.ts';

/** An agent that never stops deleting never leaves the folder quiet, but a sweep takes the marker within this time. */
export const LONGEST_DOUBT = 2 * MINUTE;
const MAX_VACANT_FOLDERS = 4;

/** A change to one folder's state. It holds only while the folder's marker is the one that the save started from. */
export interface FolderUpdate {
  before: LiveFolder;
  isNew: boolean;
  after: Partial<LiveFolder>;
}

type Settings = Pick<SaveRequest, 'run' | 'blindFor' | 'settlesDeletions'>;

const isWipeUnderWay = ({ wipedAt, marker }: LiveFolder, now: number): boolean =>
  wipedAt !== undefined && (!marker || Math.abs(now - wipedAt) < QUIET_MS);

/** The loss of what was made since a wipe began does not prolong it, or an agent that keeps deleting would never see it end. */
export function showsWipe({ folder }: Survey, lost: Entry[], now: number): boolean {
  const since = isWipeUnderWay(folder, now) ? folder.wipedSince : undefined;
  return lost.some((entry) => since === undefined || ctimeIn(entry, folder.id) / 1000 <= since);
}

/** Plants the folder's marker when that is safe. */
export function updateFor(survey: Survey, isWipe: boolean, now: number, { settlesDeletions }: Settings): FolderUpdate {
  const { folder, isNew, marker, scope } = survey;
  const after: Partial<LiveFolder> = {};
  const isBroken = !isMarkerIntact(survey);
  if (isWipe || (scope.startsAtTop && folder.marker && !marker))
    Object.assign(after, { wipedSince: isWipeUnderWay(folder, now) ? folder.wipedSince : now, wipedAt: now });
  if (!isBroken && settlesDeletions && isRecent(folder.doubt, now, LONGEST_DOUBT)) after.doubt = undefined;
  if (isBroken && scope.startsAtTop) {
    // A marker planted while a sweep is still going would make the rest of the sweep look like deletions.
    const isQuiet = Math.abs(now - (after.wipedAt ?? folder.wipedAt ?? 0)) >= QUIET_MS;
    const stamp = marker ?? (isNew || (survey.scanned > 0 && isQuiet) ? plantMarker(folder.dir) : undefined);
    if (stamp !== folder.marker)
      Object.assign(after, { marker: stamp, plantedAt: stamp && !marker ? now : undefined, doubt: undefined });
  }
  return { before: folder, isNew, after };
}

export const isRecent = (doubt: Doubt | undefined, now: number, within: number): doubt is Doubt =>
  doubt !== undefined && Math.abs(now - doubt.latest) <= within;

/** The folder's doubt once more has vanished from it. */
export function doubtAfter({ dir, doubt }: LiveFolder, now: number, { run, blindFor = 0 }: Settings): Doubt {
  const id = isRecent(doubt, now, QUIET_MS + blindFor) ? doubt.id : Math.floor(Math.random() * 2 ** 31);
  return { id, latest: now, run, birth: birthOf(dir) ?? '' };
}

/** The deletions that were the start of a sweep, as the loss of the marker soon after them shows. */
export async function revokedIn(
  survey: Survey,
  listing: PartedListing,
  now: number,
  { run, blindFor = 0 }: Settings,
): Promise<Entry[]> {
  const { dir, doubt } = survey.folder;
  if (!doubt || !survey.scope.startsAtTop || isMarkerIntact(survey)) return [];
  const isSameFolder = birthOf(dir) === doubt.birth;
  // A run sees a marker go at once. If it did not, and the whole folder is gone, a reboot ended them both.
  if (doubt.run !== undefined && doubt.run !== run && !isSameFolder) return [];
  const goneAt = markerGoneAt(dir);
  const wasWatched = doubt.run !== undefined || !isSameFolder;
  const time = goneAt >= doubt.latest - SECOND ? Math.min(now, goneAt) : now;
  if (!isRecent(doubt, time, wasWatched ? QUIET_MS + blindFor : LONGEST_DOUBT)) return [];
  const entries = await listing.entriesOf([...listing.parts.keys()].filter((i) => listing.parts[i]?.summary?.deleted));
  return entries.filter((entry) => isInDoubt(entry, doubt));
}

export const isInDoubt = (entry: Entry, doubt: Doubt): boolean =>
  entry.doubt === doubt.id && doubt.latest - (entry.deletedAt ?? 0) <= LONGEST_DOUBT;

/** Undefined if another writer has changed what the updates rest on. */
export function applyUpdates(known: LiveFolder[], updates: FolderUpdate[]): LiveFolder[] | undefined {
  const folders = new Map(known.map((folder) => [folder.id, folder]));
  for (const { before, isNew, after } of updates) {
    const rival = known.find(({ id, dir }) => id === before.id || dir === before.dir);
    const isAsSeen = rival?.id === before.id && rival.dir === before.dir && rival.marker === before.marker;
    if (isNew ? rival : !isAsSeen) return undefined;
    folders.set(before.id, { ...(rival ?? before), ...after });
  }
  return [...folders.values()];
}

/** A session that gets a new temp folder each day must not remember them all. The first stays: it is the project's own. */
export function withoutOldVacancies(folders: LiveFolder[], updates: FolderUpdate[]): LiveFolder[] {
  const isVacant = ({ id, held, lost, marker }: LiveFolder): boolean =>
    !updates.some(({ before }) => before.id === id) || (held === 0 && lost > 0 && !marker);
  const dropped = folders.slice(1).filter(isVacant).slice(0, -MAX_VACANT_FOLDERS);
  return folders.filter((folder) => !dropped.includes(folder));
}
