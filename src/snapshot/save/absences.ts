// Gathers what the judge goes by, and carries out its verdict.
import { clock } from '../../base/clock.ts';
import { bestEffort } from '../../base/errors.ts';
import { DAY } from '../../base/units.ts';
import type { Entry } from '../../store/entry.ts';
import type { PartedListing } from '../../store/parted-listing.ts';
import { birthOf, markerGoneAt, plantMarker } from '../marker.ts';
import { isKeyOf, unitOf } from '../units.ts';
import type { FolderUpdate } from './commit/folders.ts';
import { type Absence, type Activity, isInDoubt, isMarkerIntact, judge, type Verdict, withMarker } from './judge.ts';
import type { Rules } from './request.ts';
import { isAttachedPlace, type Survey } from './survey.ts';

/** macOS's nightly job, and systemd's rule for /tmp. */
const cleanerHere = () =>
  process.platform === 'darwin' ? { age: 3 * DAY, takesMarker: true } : { age: 10 * DAY, takesMarker: false };

export async function judgeSurvey(
  survey: Survey,
  listing: PartedListing,
  { run, maxUnseenMs, settlesDeletions }: Rules,
  activity: () => Activity,
): Promise<Verdict> {
  const { folder, scope, marker, scanned, changes, absent, oldestUse } = survey;
  const look = {
    ...{ isFromTop: scope.startsAtTop, marker, scanned, changes, oldestUse, cleaner: cleanerHere() },
    ...{ run, maxUnseenMs, settlesDeletions },
    markerGoneAt: folder.doubt ? markerGoneAt(folder.dir) : 0,
    birth: folder.doubt && birthOf(folder.dir),
    absences: absencesIn(survey),
    isAnyFileAbsent: absent.some(({ type }) => type !== 'dir'),
    inDoubt: await deletionsInDoubt(survey, listing),
  };
  return judge(folder, look, absent.length > 0 ? activity() : 'idle', clock.now());
}

/** Plants the marker that the verdict asks for, and returns what the next snapshot must say of the folder. */
export function carryOut({ folder, isNew }: Survey, { next, needsMarker }: Verdict): FolderUpdate {
  const planted = needsMarker && plantMarker(folder.dir);
  return { before: folder, isNew, after: planted ? { ...next, ...withMarker(planted, clock.now()) } : next };
}

function absencesIn(survey: Survey): Absence[] {
  const { source, isExcluded, known, absent } = survey;
  if (absent.length === 0) return [];
  const topOf = (path: string): string =>
    (isAttachedPlace(survey) ? source.mountOf(path)?.path : path.split('/', 1)[0]) ?? '';
  const tops = new Set(
    absent.filter(({ path }) => path.includes('/') || isAttachedPlace(survey)).map(({ path }) => topOf(path)),
  );
  const goneTops = new Set([...tops].filter((top) => !top || !bestEffort(() => source.hasFolder(top))));
  const states = unitStates(survey);
  return absent.map((entry) => {
    const { path } = entry;
    const mount = source.mountOf(path);
    const unit = unitOf(path, known);
    const isUnwanted = mount && !mount.isWhole && isExcluded?.(path, entry.type === 'dir', unit);
    return {
      entry,
      isHidden: isUnwanted && bestEffort(() => source.statsOf(path)) !== undefined,
      isTopGone: mount?.keepsAbsent || goneTops.has(topOf(path)),
      unit: unit && { name: unit.name, state: states.get(unit.name) ?? 'untouched' },
    };
  });
}

function unitStates({ changes, absent, known }: Survey): Map<string, 'gone' | 'written'> {
  const states = new Map<string, 'gone' | 'written'>();
  for (const { path, type, mtime, held } of changes) {
    const unit = type === 'file' && mtime !== held?.mtime && unitOf(path, known);
    if (unit) states.set(unit.name, 'written');
  }
  for (const { path } of absent) {
    const unit = unitOf(path, known);
    if (unit && isKeyOf(unit, path)) states.set(unit.name, 'gone');
  }
  return states;
}

async function deletionsInDoubt(survey: Survey, listing: PartedListing): Promise<Entry[]> {
  const { doubt } = survey.folder;
  if (!doubt || !survey.scope.startsAtTop || isMarkerIntact(survey.folder, survey)) return [];
  const entries = await listing.entriesOf([...listing.parts.keys()].filter((i) => listing.parts[i]?.summary?.deleted));
  return entries.filter((entry) => isInDoubt(entry, doubt));
}
