// Wiped or deleted?
import { bestEffort } from '../../base/errors.ts';
import { DAY } from '../../base/units.ts';
import { type Entry, sightingIn } from '../../store/entry.ts';
import type { Activity } from './request.ts';
import { isAttachedPlace, type Survey } from './survey.ts';

export interface Absences {
  /** Removed on purpose, unless the marker goes next. */
  deleted: Entry[];
  /** Taken by a wipe, or by something that cannot be told from one. */
  lost: Entry[];
}

/** macOS's cleaner goes by ctime, and so takes a marker of this age even if it takes nothing else. */
const MARKER_LIFE = process.platform === 'darwin' ? 3 * DAY : Number.POSITIVE_INFINITY;

export const isMarkerIntact = ({ marker, folder }: Survey): boolean =>
  marker !== undefined && marker.stamp === folder.marker;

export function classifyAbsences(survey: Survey, activityOf: () => Activity, now: number): Absences {
  const { absent, folder, source, isExcluded } = survey;
  if (absent.length === 0) return { deleted: [], lost: [] };
  const activity = activityOf();
  const isMeant = isAttachedPlace(survey) ? attachedTest(survey) : folderTest(survey, activity, now);
  const absences: Absences = { deleted: [], lost: [] };
  for (const entry of absent) {
    const isUnwanted = !source.mountOf(entry.path)?.isWhole && isExcluded?.(entry.path, entry.type === 'dir');
    const isDeleted =
      isUnwanted || (activity !== 'idle' && isMeant(entry, (sightingIn(entry, folder.id)?.[1] ?? 0) / 1000));
    absences[isDeleted ? 'deleted' : 'lost'].push(entry);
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

function folderTest(survey: Survey, activity: Activity, now: number): Test {
  const { absent, folder, source, marker } = survey;
  const plantedAt = Number(folder.marker?.split(':')[1]);
  const hasSurvivors = survey.scanned > survey.changes.length && absent.length < folder.held / 2;
  const hasMarkerExpired = !marker && now - plantedAt >= MARKER_LIFE && hasSurvivors && activity === 'working';
  const tops = new Set(absent.map(({ path }) => topFolderOf(path)).filter(Boolean));
  const goneTops = new Set([...tops].filter((top) => !bestEffort(() => source.hasFolder(top))));
  const areAllFolders = absent.every(({ type }) => type === 'dir');
  return ({ path }, changedAt) => {
    if (goneTops.has(topFolderOf(path) || path)) return false;
    if (hasMarkerExpired) return now - changedAt < MARKER_LIFE;
    // A cleaner that goes by age can leave the marker, and take empty folders or what is older than the marker.
    const mayHaveExpired = now - changedAt >= DAY && (changedAt < plantedAt || areAllFolders);
    return isMarkerIntact(survey) && (!mayHaveExpired || activity === 'working');
  };
}

/** '' for a path at the top. */
const topFolderOf = (path: string): string => path.slice(0, Math.max(0, path.indexOf('/')));
