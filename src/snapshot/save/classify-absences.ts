// Wiped or deleted?
import { bestEffort } from '../../base/errors.ts';
import { DAY, SECOND } from '../../base/units.ts';
import { ctimeIn, type Entry } from '../../store/entry.ts';
import { timeOfStamp } from '../marker.ts';
import type { Activity } from './request.ts';
import { isAttachedPlace, type Survey } from './survey.ts';

export interface Absences {
  /** Removed on purpose, unless the marker goes next. */
  deleted: Entry[];
  /** Taken by a wipe, or by something that cannot be told from one. */
  lost: Entry[];
  /** No longer wanted in snapshots, by the exclude setting. */
  excluded: Entry[];
}

/** How long nothing more must vanish before a wipe counts as over, and a deletion as no part of one. */
export const QUIET_MS = 10 * SECOND;
/** macOS's cleaner goes by ctime, and so takes a marker of this age even if it takes nothing else. */
const MARKER_LIFE = 3 * DAY;

export const isMarkerIntact = ({ marker, folder }: Survey): boolean => marker !== undefined && marker === folder.marker;

export function classifyAbsences(survey: Survey, activityOf: () => Activity, now: number, blindFor = 0): Absences {
  const { absent, folder, source, isExcluded } = survey;
  const absences: Absences = { deleted: [], lost: [], excluded: [] };
  if (absent.length === 0) return absences;
  const activity = activityOf();
  const isMeant = isAttachedPlace(survey)
    ? attachedTest(survey)
    : folderTest(survey, activity, now, QUIET_MS + blindFor);
  for (const entry of absent) {
    const isUnwanted = !source.mountOf(entry.path)?.isWhole && isExcluded?.(entry.path, entry.type === 'dir');
    const isDeleted = activity !== 'idle' && isMeant(entry, ctimeIn(entry, folder.id) / 1000);
    absences[isUnwanted ? 'excluded' : isDeleted ? 'deleted' : 'lost'].push(entry);
  }
  return absences;
}

type Test = (entry: Entry, changedAt: number) => boolean;

function attachedTest({ source }: Survey): Test {
  const standing = new Set(
    source.mounts.filter(({ path, keepsAbsent }) => !keepsAbsent && bestEffort(() => source.hasFolder(path))),
  );
  return ({ path }) => source.mounts.some((mount) => standing.has(mount) && mount === source.mountOf(path));
}

function folderTest(survey: Survey, activity: Activity, now: number, quiet: number): Test {
  const { absent, folder, source, marker } = survey;
  const markedAt = timeOfStamp(folder.marker);
  const hasSurvivors = survey.scanned > survey.changes.length && absent.length < folder.held / 2;
  const hasMarkerExpired =
    process.platform === 'darwin' && !marker && now - markedAt >= MARKER_LIFE && hasSurvivors && activity === 'working';
  const tops = new Set(absent.map(({ path }) => topFolderOf(path)).filter(Boolean));
  const goneTops = new Set([...tops].filter((top) => !bestEffort(() => source.hasFolder(top))));
  const areAllFolders = absent.every(({ type }) => type === 'dir');
  const mayBeMidSweep = [folder.plantedAt, folder.wipedAt].some((time = 0) => Math.abs(now - time) < quiet);
  return ({ path }, changedAt) => {
    if (goneTops.has(topFolderOf(path) || path)) return false;
    if (hasMarkerExpired) return now - changedAt < MARKER_LIFE;
    if (!isMarkerIntact(survey) || activity === 'working') return isMarkerIntact(survey);
    // A sweep that began before the marker was planted may have passed its place already.
    if (changedAt <= markedAt && mayBeMidSweep && activity !== 'vouched') return false;
    // A cleaner that goes by age can leave the marker, and take empty folders or what is older than the marker.
    return now - changedAt < DAY || (changedAt > markedAt && !areAllFolders);
  };
}

/** '' for a path at the top. */
const topFolderOf = (path: string): string => path.slice(0, Math.max(0, path.indexOf('/')));
