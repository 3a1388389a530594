// Wiped or deleted? The one place that decides. It is pure: absences.ts gathers what it goes by.
import { DAY, MINUTE, SECOND } from '../../base/units.ts';
import { ATTACHED_FOLDER, ctimeIn, type Entry, isLostFrom, sightingIn } from '../../store/entry.ts';
import type { Doubt, LiveFolder } from '../../store/manifest.ts';
import type { Change } from '../live-entry.ts';
import { timeOfStamp } from '../marker.ts';

/** How long nothing more must vanish before a wipe counts as over, and a deletion as no part of one. */
export const QUIET_MS = 10 * SECOND;
/** An agent that never stops deleting never leaves the folder quiet, but a sweep takes the marker within this time. */
export const LONGEST_DOUBT = 2 * MINUTE;

/**
 * What the session was doing since its files were last seen, which decides whose doing an absence is.
 * `idle`: nothing. `open`: it was running. `vouched`: the user says that the folder is as it should be.
 * `working`: it was running, and was seen to act.
 */
export type Activity = 'idle' | 'open' | 'vouched' | 'working';

/** Something that the folder held, and that a scan did not find. */
export interface Absence {
  entry: Entry;
  /** It is still there, behind an exclude pattern. */
  isHidden?: boolean;
  /** Its top folder, or the mount that it was in, has gone with it. */
  isTopGone?: boolean;
  /** The unit that it was part of, and whether that has gone too, or has been written since. */
  unit?: { name: string; state: 'gone' | 'written' | 'untouched' };
}

/** One look at a live folder. Times are in milliseconds. */
export interface Look {
  /** It began at the top, and so can speak for the folder. */
  isFromTop: boolean;
  marker: string | undefined;
  /** The marker went no later than this, if it did. */
  markerGoneAt: number;
  birth: string | undefined;
  scanned: number;
  changes: Change[];
  absences: Absence[];
  /** And not only folders. */
  isAnyFileAbsent: boolean;
  /** Earlier deletions that can still be revoked. */
  inDoubt: Entry[];
  /** When the file that has gone unused for longest was last read or changed. */
  oldestUse: number;
  /** This system's cleaner takes what has been unused for `age`. macOS's runs every night, and `takesMarker` too. */
  cleaner: { age: number; takesMarker: boolean };
  /** The run that is looking, and how long some of the folder may have gone unseen by it. */
  run?: string;
  maxUnseenMs?: number;
  settlesDeletions?: boolean;
}

const FATES = {
  'the exclude setting hides it': 'excluded',
  'cr freed the folder': 'lost',
  'nobody was at work': 'lost',
  'its top folder is gone': 'lost',
  'the marker is gone': 'lost',
  'the cleaner takes files of its age, and none as old is left': 'lost',
  'a sweep may have begun before the marker was planted': 'lost',
  'a cleaner could have taken it and left the marker': 'lost',
  'the rest of its unit is lost': 'lost',
  'it is too young for the cleaner that took the marker': 'deleted',
  'the marker is still there': 'deleted',
  'its mount is still there': 'deleted',
} as const;

export type Reason = keyof typeof FATES;

export interface Verdict {
  /** Removed on purpose, unless the marker goes next. */
  deleted: Entry[];
  /** Taken by a wipe, or by something that cannot be told from one. Later snapshots carry them. */
  lost: Entry[];
  /** No longer wanted in snapshots. */
  excluded: Entry[];
  /** Deletions that were the start of a sweep after all. */
  revived: Entry[];
  reasons: Set<Reason>;
  /** Files that are smaller than before a wipe, and so may have been made again from nothing. */
  remade: string[];
  /** What changes in the folder's state. */
  next: Partial<LiveFolder>;
  /** The folder has no marker, and one can safely be planted. */
  needsMarker: boolean;
  /** The last snapshot has versions that are about to stop being current through nobody's decision. */
  pin: boolean;
}

export function judge(folder: LiveFolder, look: Look, activity: Activity, now: number): Verdict {
  const { reasons, ...fates } = sortAbsences(folder, look, activity, now);
  const revived = wereSwept(folder, look, now) ? look.inDoubt : [];
  const stubs = look.changes.filter((change) => mayBeStub(change, folder, look));
  const remade = stubs.filter((change) => looksRemade(change, folder)).map(({ path }) => path);
  const isWipe = revived.length > 0 || showsWipe(folder, look, fates.lost, now);
  const pin = stubs.length > 0 || fates.excluded.length > 0;
  const wipeReason = [...reasons].find((reason) => FATES[reason] === 'lost') ?? 'the marker is gone';
  return { ...fates, revived, reasons, remade, pin, ...nextState(folder, look, isWipe && wipeReason, now) };
}

function sortAbsences(folder: LiveFolder, look: Look, activity: Activity, now: number) {
  const sorted = { deleted: [] as Entry[], lost: [] as Entry[], excluded: [] as Entry[], reasons: new Set<Reason>() };
  const judged = look.absences.map((absence) => {
    // A program that has written to its files was at work, whatever the session was doing.
    const reason = reasonFor(absence, folder, look, absence.unit?.state === 'written' ? 'working' : activity, now);
    return { entry: absence.entry, unit: absence.unit, reason };
  });
  const lostUnits = new Set(judged.filter(({ reason }) => FATES[reason] === 'lost').map(({ unit }) => unit?.name));
  for (const { entry, unit, reason: own } of judged) {
    const wouldSplit = unit?.state === 'gone' && lostUnits.has(unit.name) && FATES[own] === 'deleted';
    const reason = wouldSplit ? 'the rest of its unit is lost' : own;
    sorted[FATES[reason]].push(entry);
    sorted.reasons.add(reason);
  }
  return sorted;
}

export const isMarkerIntact = (folder: LiveFolder, { marker }: Pick<Look, 'marker'>): boolean =>
  marker !== undefined && marker === folder.marker;

export const isRecent = (doubt: Doubt | undefined, now: number, within: number): doubt is Doubt =>
  doubt !== undefined && Math.abs(now - doubt.latest) <= within;

export const isInDoubt = (entry: Entry, doubt: Doubt): boolean =>
  entry.doubt === doubt.id && doubt.latest - (entry.deletedAt ?? 0) <= LONGEST_DOUBT;

/** `--free` says so before it takes the marker, and may have been stopped in between. */
const isFreed = (folder: LiveFolder, look: Look): boolean => folder.freed === true && !isMarkerIntact(folder, look);

const quietFor = ({ maxUnseenMs = 0 }: Look): number => QUIET_MS + maxUnseenMs;

function reasonFor(absence: Absence, folder: LiveFolder, look: Look, activity: Activity, now: number): Reason {
  if (absence.isHidden) return 'the exclude setting hides it';
  if (isFreed(folder, look)) return 'cr freed the folder';
  if (activity === 'idle') return 'nobody was at work';
  if (absence.isTopGone) return 'its top folder is gone';
  if (folder.id === ATTACHED_FOLDER) return 'its mount is still there';

  const changedAt = ctimeIn(absence.entry, folder.id) / 1000;
  const markedAt = timeOfStamp(folder.marker);
  const isOldEnough = now - changedAt >= look.cleaner.age;
  if (!isMarkerIntact(folder, look)) {
    const isSpared = !isOldEnough && activity === 'working' && hasMarkerExpired(folder, look, now);
    return isSpared ? 'it is too young for the cleaner that took the marker' : 'the marker is gone';
  }
  // Files that were written together count as equally old.
  const hasSurvivingPeer = Math.min(markedAt, look.oldestUse) <= changedAt + MINUTE;
  if (isOldEnough && !hasSurvivingPeer && absence.entry.type !== 'dir')
    return 'the cleaner takes files of its age, and none as old is left';
  if (activity === 'working') return 'the marker is still there';

  const predatesMarker = changedAt <= markedAt;
  if (predatesMarker && activity !== 'vouched' && mayBeMidSweep(folder, look, now))
    return 'a sweep may have begun before the marker was planted';
  if (now - changedAt >= DAY && (predatesMarker || !look.isAnyFileAbsent))
    return 'a cleaner could have taken it and left the marker';
  return 'the marker is still there';
}

/** It was old enough to go by itself, and most files have stayed. */
function hasMarkerExpired(folder: LiveFolder, look: Look, now: number): boolean {
  if (look.marker || !look.cleaner.takesMarker) return false;
  const hasSurvivors = look.scanned > look.changes.length && look.absences.length < folder.held / 2;
  return hasSurvivors && now - timeOfStamp(folder.marker) >= look.cleaner.age;
}

const mayBeMidSweep = ({ plantedAt = 0, wipedAt = 0 }: LiveFolder, look: Look, now: number): boolean =>
  Math.min(Math.abs(now - plantedAt), Math.abs(now - wipedAt)) < quietFor(look);

/** Whether the marker went so soon after the folder's last deletions that they were the start of a sweep. */
function wereSwept(folder: LiveFolder, look: Look, now: number): boolean {
  const { doubt } = folder;
  if (!doubt || !look.isFromTop) return false;
  if (isMarkerIntact(folder, look) || isFreed(folder, look)) return false;
  const isSameFolder = look.birth === doubt.birth;
  const wasSeenByRun = doubt.run !== undefined;
  // A run sees a marker go at once. If it did not, and the whole folder is gone, a reboot ended them both.
  if (wasSeenByRun && doubt.run !== look.run && !isSameFolder) return false;
  const goneAt = look.markerGoneAt >= doubt.latest - SECOND ? Math.min(now, look.markerGoneAt) : now;
  return isRecent(doubt, goneAt, wasSeenByRun || !isSameFolder ? quietFor(look) : LONGEST_DOUBT);
}

/** Whether it may have been wiped, and then made again from nothing. */
function mayBeStub({ held, type, inode, size }: Change, folder: LiveFolder, look: Look): boolean {
  if (!held || folder.id === ATTACHED_FOLDER) return false;
  if (held.type === 'dir' && type === 'dir') return false;
  if (isLostFrom(held, folder.id)) return true;
  if (isFreed(folder, look)) return inode !== sightingIn(held, folder.id)?.[2] || size < held.size;
  return !isMarkerIntact(folder, look);
}

/** In a folder that never had a marker, a file that shrinks shows nothing. */
function looksRemade({ held, size }: Change, folder: LiveFolder): boolean {
  if (!held || size >= held.size) return false;
  return folder.marker !== undefined || isLostFrom(held, folder.id);
}

const isWipeUnderWay = ({ wipedAt, marker }: LiveFolder, now: number): boolean =>
  wipedAt !== undefined && (!marker || Math.abs(now - wipedAt) < QUIET_MS);

function showsWipe(folder: LiveFolder, look: Look, lost: Entry[], now: number): boolean {
  if (isFreed(folder, look)) return false;
  if (look.isFromTop && folder.marker && !look.marker) return true;
  // The loss of what was made since a wipe began does not prolong it, or an agent that keeps deleting would never see it end.
  const since = isWipeUnderWay(folder, now) ? folder.wipedSince : undefined;
  return lost.some((entry) => since === undefined || ctimeIn(entry, folder.id) / 1000 <= since);
}

function nextState(folder: LiveFolder, look: Look, wipeReason: Reason | false, now: number) {
  const next: Partial<LiveFolder> = {};
  if (wipeReason) {
    const wipedSince = isWipeUnderWay(folder, now) ? folder.wipedSince : now;
    Object.assign(next, { wipedSince, wipedAt: now, wipeReason });
  }
  if (isMarkerIntact(folder, look)) {
    if (look.settlesDeletions && isRecent(folder.doubt, now, LONGEST_DOUBT)) next.doubt = undefined;
    return { next, needsMarker: false };
  }
  if (!look.isFromTop) return { next, needsMarker: false };
  if (look.marker !== folder.marker) Object.assign(next, withMarker(look.marker));
  // A marker planted while a sweep is still going would make the rest of the sweep look like deletions.
  const isQuiet = Math.abs(now - (next.wipedAt ?? folder.wipedAt ?? 0)) >= QUIET_MS;
  return { next, needsMarker: !look.marker && look.scanned > 0 && isQuiet };
}

/** A new marker vouches for the folder from here on. */
export const withMarker = (marker: string | undefined, plantedAt?: number): Partial<LiveFolder> => ({
  ...{ marker, plantedAt, doubt: undefined },
  ...(marker && { freed: undefined }),
});
