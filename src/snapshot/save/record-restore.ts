// Records what a restore has put in a live folder, so that the next save need not read it and can tell a deletion from a gap.

import type { Config } from '../../base/config.ts';
import { bestEffort } from '../../base/errors.ts';
import { byPath } from '../../base/names.ts';
import { retryIfOvertaken } from '../../store/draft.ts';
import {
  ATTACHED_FOLDER,
  type Entry,
  isCurrent,
  isHeldBy,
  isSpare,
  sameVersion,
  sightingIn,
} from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import type { LiveFolder, Manifest } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { DISTRUSTED, describe, entryOf, isUnchanged } from '../live-entry.ts';
import { readMarker } from '../marker.ts';
import { readEntry, UnreadError } from '../read-entry.ts';
import { lookAt } from '../restore/live-content.ts';
import type { Placed, PlannedUnit } from '../restore/plan.ts';
import { membersOf } from '../restore/saved-units.ts';
import { Scope } from '../scope.ts';
import { hasRole } from '../units.ts';
import { judgeSurvey } from './absences.ts';
import { Batches } from './commit/batches.ts';
import { observeAbsences } from './commit/reconcile.ts';
import { openBase, type SaveBase } from './open-base.ts';
import type { Rules } from './request.ts';
import { emptySurvey, type Place, placeAt, type Survey } from './survey.ts';

const RULES: Rules = { cause: 'restore' };

interface Recording {
  config: Config;
  /** The restore lends the listing that it has read. */
  history?: History;
  /** Those that were restored whole. */
  units?: PlannedUnit[];
  aboutAfter(parent: Manifest | undefined): object;
}

/** A save that reads nothing. The restore planted the marker before it wrote, so that vouches for all that is recorded. */
export const recordPlaced = (
  sessionStore: SessionStore,
  dir: string,
  placed: Placed[],
  { config, aboutAfter, history, units = [] }: Recording,
): Promise<void> =>
  retryIfOvertaken(async () => {
    history?.data.release();
    const base = await openBase(sessionStore, history?.sessionStore.dir === sessionStore.dir ? history : undefined);
    const place = placeAt(base.head.manifest, dir);
    if (place.isNew && placed.length === 0) return;
    const sorted = placed.toSorted((a, b) => byPath(a.entry, b.entry));
    const survey = await surveyTheRest(base, place, sorted);
    // What the folder held and has not got back is lost. Under the new marker, it would pass for deleted.
    const verdict = await judgeSurvey(survey, base.listing, RULES, () => 'idle');
    const update = { before: place.folder, isNew: place.isNew, after: stateAfter(survey) };
    const batches = new Batches(base, [update], { ...RULES, config, about: aboutAfter(base.head.manifest) });
    try {
      batches.add(observeAbsences('lost', place.folder.id, verdict.lost));
      if (verdict.pin) batches.keepParent('pinned');
      for (const unit of units) await supersedeLaterMembers(batches, place, unit);
      for (const item of sorted) {
        if (batches.isDue(false)) {
          await batches.commit();
          batches.forgetReusable();
        }
        await addPlaced(batches, place, item);
      }
      if (batches.hasNews) await batches.commit();
    } finally {
      batches.abandon();
    }
  });

/** For attached files that came from another machine. With their new times they are read again, but as this side's copies. */
export const recordAttached = (sessionStore: SessionStore, placed: Entry[], config: Config): Promise<void> =>
  retryIfOvertaken(async () => {
    const batches = new Batches(await openBase(sessionStore), [], { ...RULES, config });
    const folder = ATTACHED_FOLDER;
    for (const restored of placed) {
      const versions = await batches.listing.versionsOf(restored.path);
      const current = versions.find((version) => isCurrent(version) && sameVersion(version, restored));
      const held = versions.find((version) => sightingIn(version, folder));
      if (current)
        batches.add([{ kind: 'restored', folder, entry: { ...current, seen: [[folder, 0, DISTRUSTED]] }, held }]);
    }
    if (batches.hasNews) await batches.commit().finally(() => batches.abandon());
  });

/** A unit may have come back from an earlier moment. The members of its later self must not be added by the next restore. */
async function supersedeLaterMembers(batches: Batches, { folder }: Place, unit: PlannedUnit): Promise<void> {
  const { listing } = batches;
  const restored = new Set(unit.saved);
  const later = membersOf(unit, await listing.entriesOf(listing.addIndicesAround(unit.name, new Set())))
    .filter((entry) => isCurrent(entry) && hasRole('bound', entry.path, unit))
    .filter(({ path }) => !restored.has(path) && !lookAt(folder.dir, path));
  if (later.length > 0) batches.keepParent('pinned');
  batches.add(observeAbsences('superseded', folder.id, later));
}

/** A restore ends whatever had befallen the folder. */
const stateAfter = ({ folder, marker }: Survey): Partial<LiveFolder> => ({
  ...(marker !== folder.marker && { marker, doubt: undefined }),
  ...(folder.wipedAt && { wipedAt: undefined }),
  ...(folder.freed && { freed: undefined }),
});

/** Looks only at what the folder held and the restore has not placed. */
async function surveyTheRest({ listing }: SaveBase, place: Place, sorted: Placed[]): Promise<Survey> {
  const { id, dir } = place.folder;
  const survey = { ...emptySurvey(place), scope: new Scope(), marker: readMarker(dir) };
  let next = 0;
  const isPlaced = (path: string): boolean => {
    while (next < sorted.length && (sorted[next] as Placed).entry.path < path) next++;
    return sorted[next]?.entry.path === path;
  };
  for (const [index, { summary }] of listing.parts.entries()) {
    if (summary && !summary.folders[id]?.[0]) continue;
    for (const held of await listing.load(index)) {
      if (isPlaced(held.path) || !isHeldBy(held, id)) continue;
      const stats = bestEffort(() => place.source.statsOf(held.path));
      const live = stats && describe(held.path, stats);
      if (!live) survey.absent.push(held);
      else if (!isUnchanged(live, held, id)) survey.changes.push({ ...live, held });
    }
    listing.unload(index);
  }
  return survey;
}

async function addPlaced(batches: Batches, { source, folder: { id: folder } }: Place, { entry, live }: Placed) {
  const versions = await batches.listing.versionsOf(entry.path);
  const held = versions.find((version) => sightingIn(version, folder));
  const current = versions.find(isCurrent);
  // An old version becomes current here, and spare copies will soon go. Neither must be the end of the others.
  const isOld = current
    ? entry.type !== 'dir' && !sameVersion(current, entry)
    : versions.some(({ state }) => state === 'deleted');
  if (isOld) batches.keepParent('pinned');
  if (versions.some(isSpare)) batches.keepParent('drops');
  if (held && held === current && isUnchanged(live, held, folder)) return;

  batches.draft.mayReuse(versions);
  const { chunks, target, salvaged, writing } = entry;
  try {
    // A version from history or from another session is read again, since only the newest snapshot's chunks may be reused.
    const restored = batches.holds(entry)
      ? Object.assign(entryOf(live, folder, chunks, target), salvaged && { salvaged }, writing && { writing })
      : await readEntry(source, live, folder, batches.draft);
    batches.add([{ kind: 'restored', folder, entry: restored, held }]);
  } catch (error) {
    if (!(error instanceof UnreadError)) throw error;
  }
}
