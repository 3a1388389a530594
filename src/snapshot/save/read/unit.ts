// What a moment of a unit means for the listing.
import { type Entry, isCurrent, isLostFrom, sameContent, sightingIn } from '../../../store/entry.ts';
import type { PartedListing } from '../../../store/parted-listing.ts';
import { describe } from '../../live-entry.ts';
import { onLive, readEntry, UnreadError } from '../../read-entry.ts';
import { hasRole, isBoundWhole, isKeyOf, type Unit } from '../../units.ts';
import { judgeSurvey } from '../absences.ts';
import { type Observation, observeAbsences } from '../commit/reconcile.ts';
import { isMarkerIntact } from '../judge.ts';
import type { Survey } from '../survey.ts';
import { rootsOf, type UnitTask } from '../tasks.ts';
import type { Reading } from './file.ts';
import { takeMoment } from './moment.ts';
import { isBeingSwept } from './swept-repository.ts';

/** All of it or nothing. Undefined if no moment could be had. */
export async function readUnit(reading: Reading, task: UnitTask, patience: number): Promise<Observation[] | undefined> {
  const { unit, deleted = [] } = task;
  const { batches, saving } = reading;
  if (await isOrphaned(reading, task)) throw new UnreadError('it was wiped, and its logs fit no saved copy of it');
  const moment = await takeMoment(reading, task.survey, unit, patience);
  if (!moment) return undefined;

  const { survey, entries } = moment;
  const folder = survey.folder.id;
  const judged = new Set(deleted.map(({ path }) => path));
  const unjudged = survey.absent.filter(({ path }) => !judged.has(path));
  const verdict = await judgeSurvey(
    { ...survey, absent: unjudged },
    batches.listing,
    saving.rules,
    saving.session.activity,
  );
  if (verdict.pin) batches.keepParent('pinned');
  const members = [
    ...entries.map((entry, i): Observation => ({ kind: 'seen', folder, entry, held: survey.changes[i]?.held })),
    ...observeAbsences('deleted', folder, verdict.deleted.concat(survey.absent.filter(({ path }) => judged.has(path)))),
    ...observeAbsences('lost', folder, verdict.lost),
  ];
  // With the marker there, a save that no other will follow takes a repository as it is.
  const mayWait = saving.rules.expectsWriters || !isMarkerIntact(survey.folder, survey);
  if (unit.make === 'git' && mayWait && isBeingSwept(survey, unit.name, members))
    throw new UnreadError('something was removing its objects');
  const superseded = observeAbsences('superseded', folder, await supersededIn(reading, survey, unit, members));
  const oldNames = deleted.filter(({ path }) => !survey.scope.has(path));
  return [...members, ...superseded]
    .map((item): Observation => ({ ...item, unit }))
    .concat(observeAbsences('deleted', folder, oldNames));
}

/** A program can go on writing the log of a database that a cleaner has taken. */
async function isOrphaned({ batches }: Reading, { survey, unit, changes, deleted = [] }: UnitTask): Promise<boolean> {
  if (unit.make !== 'file' || changes.length === 0) return false;
  if ([...changes, ...deleted].some(({ path }) => path === unit.name)) return false;
  const isSaved = (await batches.listing.versionsOf(unit.name)).some((entry) => isCurrent(entry) && entry.size > 0);
  return isSaved && !onLive(() => survey.source.statsOf(unit.name));
}

/**
 * The missing files that the program has moved on from. Once it has written again, what went earlier was its own doing.
 * A ref that a wipe took, or that went just now, may still be wanted, unless new packed refs have outdated it.
 */
async function supersededIn({ batches }: Reading, survey: Survey, unit: Unit, members: Observation[]) {
  const { listing } = batches;
  const reads = members.filter(({ kind }) => kind === 'seen');
  const edits = reads.filter(({ entry, held }) => entry.type === 'file' && !(held && sameContent(held, entry)));
  if (edits.length === 0) return [];
  const { id } = survey.folder;
  const mayHaveMissing = (index: number): boolean => {
    const summary = listing.parts[index]?.summary;
    return !summary || summary.deleted !== undefined || (summary.folders[id]?.[1] ?? 0) > 0;
  };
  const saved = await listing.entriesOf([...survey.scope.partsOf(listing)].filter(mayHaveMissing));
  const hasRepacked = edits.some(({ entry }) => hasRole('packed', entry.path, unit));
  const isOutdated = (entry: Entry): boolean =>
    isCurrent(entry) && (hasRepacked || !entry.path.includes('/refs/', unit.name.length));
  const missing = survey.absent.concat(saved.filter((entry) => isLostFrom(entry, id)));
  const present = new Set(reads.map(({ entry }) => entry.path));
  const gone = saved
    .filter(({ doubt }) => doubt !== undefined)
    .concat(missing.filter(isOutdated))
    .filter(({ path, type }) => type === 'file' && !present.has(path) && survey.scope.has(path));
  if (gone.length === 0 || !(await isAllNew(listing, survey, unit, present)))
    return gone.filter(({ path }) => hasRole('transient', path, unit));
  const deleted = new Set(members.filter(({ kind }) => kind === 'deleted').map(({ entry }) => entry.path));
  if (gone.some((entry) => isCurrent(entry) && !deleted.has(entry.path))) batches.keepParent('pinned');
  return gone;
}

/** As when a database was made again after a wipe. */
async function isAllNew(listing: PartedListing, survey: Survey, unit: Unit, read: Set<string>): Promise<boolean> {
  if (!isBoundWhole(unit)) return false;
  if (![...read].some((path) => isKeyOf(unit, path))) return false;
  const { scope, folder } = survey;
  const absent = new Set(survey.absent.map(({ path }) => path));
  const held = (await listing.entriesOf([...scope.partsOf(listing)])).filter(
    (entry) => scope.has(entry.path) && sightingIn(entry, folder.id) && !isLostFrom(entry, folder.id),
  );
  return held.every(({ path, size }) => size === 0 || read.has(path) || absent.has(path));
}

/** The files of a database that never stood still, as they are, for a repair tool to try. */
export async function readTorn({ batches }: Reading, { survey, unit }: UnitTask): Promise<Observation[]> {
  const { source, folder } = survey;
  const observations: Observation[] = [];
  for (const path of unit.make === 'file' ? rootsOf(unit) : []) {
    const stats = source.mountOf(path) && onLive(() => source.statsOf(path));
    const live = stats?.isFile() && describe(path, stats);
    const entry = live && (await readEntry(source, live, folder.id, batches.draft).catch(ifGone));
    const held = (await batches.listing.versionsOf(path)).find((version) => sightingIn(version, folder.id));
    if (entry) observations.push({ kind: 'torn', folder: folder.id, entry, held });
  }
  return observations;
}

function ifGone(error: unknown): undefined {
  if (!(error instanceof UnreadError && error.isGone)) throw error;
}
