import type { Omission } from '../../../base/errors.ts';
import { needsBreak, sleep, takeBreak } from '../../../base/event-loop.ts';
import { sum } from '../../../base/lists.ts';
import { isAtOrUnder } from '../../../base/names.ts';
import { NoRoomError } from '../../../base/space.ts';
import { count } from '../../../base/text.ts';
import { MiB, SECOND } from '../../../base/units.ts';
import { CHUNK_BYTES } from '../../../store/draft.ts';
import { type Entry, isCurrent, sightingIn } from '../../../store/entry.ts';
import { isCutShort } from '../../crash-damage.ts';
import { changedWithin, DISTRUSTED, isUnchanged, TICK_MS } from '../../live-entry.ts';
import { STOPPED, UnreadError } from '../../read-entry.ts';
import { isDatabaseFile, isDatabaseHeader } from '../../sqlite-and-git.ts';
import { isMarkerIntact } from '../classify-absences.ts';
import type { Batches } from '../commit/batches.ts';
import { pendingAfterBatch } from '../commit/omissions.ts';
import { type Observation, observeAbsences } from '../commit/reconcile.ts';
import type { Activity, Deferred, SaveRequest } from '../request.ts';
import { isAttachedPlace } from '../survey.ts';
import { readDatabase } from './database.ts';
import { DATABASE, type Reading, readFile } from './file.ts';
import { pathsOf, type Unit } from './group-into-units.ts';
import { inReadOrder } from './limits.ts';
import { readRepository } from './repository.ts';

const LARGE_UNIT_BYTES = 64 * MiB;
/** How long to wait for a database to stand still: briefly if another save can take over, since small files are waiting. */
const PATIENCE = { brief: SECOND / 4, full: 2 * SECOND };
const MOST_NAMED_WHEN_STOPPED = 10;
/** Reading a listing of this many parts is worth it, to find a copy of a large file. */
const MOST_PARTS_SEARCHED = 100;

export interface Outcome {
  skipped: Omission[];
  /** Files that keep an older version, beside a torn copy. */
  torn: Omission[];
  unfitted: number[];
  deferred: Deferred[];
  unsettled: string[];
  problems: string[];
}

/** Empties `units` into `batches`, small ones first. `refused` has the reason for each path that the limits keep out. */
export async function readChanges(
  units: Unit[],
  refused: Map<string, string>,
  batches: Batches,
  request: SaveRequest,
  activity: () => Activity,
): Promise<Outcome> {
  const outcome: Outcome = { skipped: [], torn: [], unfitted: [], deferred: [], unsettled: [], problems: [] };
  const wanted = choose(inReadOrder(units.splice(0), request.preferred ?? ''), refused, request, outcome);
  if (wanted.length === 0) return outcome;
  const reading = await prepare(wanted, batches, request);
  let unreached = 0;
  // Taken from the end, so that what is done can be collected.
  for (let unit = wanted.reverse().pop(); unit; unit = wanted.pop()) {
    const { path, size } = unit;
    if (needsBreak()) await takeBreak();
    if (request.signal?.aborted && unit.changes[0]?.live.type !== 'dir') {
      if (!isSavedAlready(unit) && unreached++ < MOST_NAMED_WHEN_STOPPED)
        outcome.skipped.push({ path, reason: STOPPED });
      continue;
    }
    try {
      if (batches.isDue(size >= LARGE_UNIT_BYTES)) {
        const left = [...outcome.deferred.map(({ paths }) => ({ path: paths[0] as string })), unit].concat(wanted);
        await batches.commit((parent) => ({ pending: pendingAfterBatch(parent, left, request.scope) }));
      }
      const observations = await readUnit(reading, unit, activity, outcome);
      if (observations[0]?.kind === 'torn')
        outcome.torn.push({ path, reason: 'it kept changing, so its last whole version stays current' });
      if (observations.length === 0 || observations.some(isUnsettled)) outcome.unsettled.push(path);
      batches.add(observations);
    } catch (error) {
      if (!(error instanceof UnreadError || error instanceof NoRoomError)) throw error;
      if (error instanceof NoRoomError) outcome.unfitted.push(size * batches.draft.compressedShare);
      if (!('isGone' in error && error.isGone)) outcome.skipped.push({ path, reason: error.message });
      batches.dropPartialFile();
    }
  }
  if (unreached > MOST_NAMED_WHEN_STOPPED)
    outcome.skipped.push({
      path: '.',
      reason: `the save was stopped before ${count(unreached - MOST_NAMED_WHEN_STOPPED, 'more file')}`,
    });
  return outcome;
}

/** It was being written when it was saved, and only wants a second look. */
const isSavedAlready = ({ changes, deleted, survey }: Unit): boolean =>
  !deleted && changes.every(({ live, held }) => held?.writing && isUnchanged(live, held, survey.folder.id));

const isUnsettled = ({ kind, entry }: Observation): boolean =>
  kind === 'torn' || (kind === 'seen' && (entry.writing === true || entry.seen[0]?.[2] === DISTRUSTED));

function choose(units: Unit[], refused: Map<string, string>, { defers }: SaveRequest, outcome: Outcome): Unit[] {
  const taken = { bytes: 0, count: 0 };
  for (const [path, reason] of refused) outcome.skipped.push({ path, reason });
  return units.filter((unit) => {
    const member = refused.size > 0 ? unit.changes.find(({ live }) => refused.has(live.path))?.live.path : undefined;
    if (member && member !== unit.path)
      outcome.skipped.push({ path: unit.path, reason: `it is of no use without ${member}` });
    if (member) return false;
    if (defers?.(unit, taken)) return !outcome.deferred.push({ paths: pathsOf(unit), size: unit.size });
    taken.bytes += unit.size;
    taken.count += unit.changes.length;
    return true;
  });
}

async function prepare(units: Unit[], batches: Batches, request: SaveRequest): Promise<Reading> {
  const { listing } = batches;
  const total = sum(units, ({ size }) => size);
  if (
    units.some(({ kind, changes, size }) => kind === 'file' && !changes[0]?.held && size > MiB) &&
    listing.parts.length <= MOST_PARTS_SEARCHED
  )
    await listing.entriesOf(listing.parts.keys());
  for (const entries of listing.loadedEntries()) batches.draft.mayReuse(entries);
  // Waiting out the tick of the last write is cheaper than reading the file again next time.
  if (units.some(({ changes }) => changes.some(({ live }) => changedWithin(live, TICK_MS)))) await sleep(TICK_MS + 2);
  let done = 0;
  const onBytes = (bytes: number): void => {
    done += bytes;
    request.onProgress?.(Math.min(done, total), total);
  };
  return {
    batches,
    request,
    signal: request.signal,
    onBytes,
    buffer: Buffer.allocUnsafe(CHUNK_BYTES),
    hardlinked: new Map(),
  };
}

async function readUnit(
  reading: Reading,
  unit: Unit,
  activity: () => Activity,
  outcome: Outcome,
): Promise<Observation[]> {
  const { survey, path, changes, deleted = [] } = unit;
  const { request } = reading;
  const damaged = await crashDamageIn(reading, unit, activity);
  if (damaged) {
    outcome.problems.push(
      `${damaged} was cut short, as by a crash; the saved version stays, and \`cr restore\` puts it back`,
    );
    return [];
  }
  const deletions = (entries: Entry[]): Observation[] => observeAbsences('deleted', survey.folder.id, entries);
  if (unit.kind === 'repository') {
    const read = await readRepository(reading, survey, path, activity, (member, reason) =>
      outcome.skipped.push({ path: member, reason }),
    );
    if (read === 'swept') outcome.skipped.push({ path, reason: 'something was removing its objects' });
    return read === 'swept' ? [] : [...read, ...deletions(deleted.filter((entry) => !isAtOrUnder(entry.path, path)))];
  }

  const asDatabase = async (database: string): Promise<Observation[]> => {
    const mayPostpone = request.defers?.({ path, size: Number.POSITIVE_INFINITY }, { bytes: 0, count: 0 }) ?? false;
    const read = await readDatabase(reading, survey, database, {
      patience: mayPostpone ? PATIENCE.brief : PATIENCE.full,
      mayPostpone,
    });
    if (read === 'busy') outcome.deferred.push({ paths: pathsOf(unit), size: unit.size });
    if (read === 'busy' || read[0]?.kind === 'torn') return read === 'busy' ? [] : read;
    return [...read, ...deletions(deleted.filter((entry) => !read.some((item) => item.entry.path === entry.path)))];
  };
  if (unit.kind === 'database' && survey.source.mountOf(path) && isDatabaseFile(survey.source.fileOf(path)))
    return asDatabase(path);
  if (unit.kind === 'database' && (await isOrphaned(reading, unit)))
    throw new UnreadError('the database was wiped, and its sidecars fit no saved copy of it');
  const observations: Observation[] = [];
  for (const change of changes) {
    const read = await readFile(reading, survey, change, (request.expectsWriters ?? false) && !isAttachedPlace(survey));
    if (read === DATABASE) return asDatabase(change.live.path);
    if (read) observations.push(read);
  }
  return deleted.length > 0 ? [...observations, ...deletions(deleted)] : observations;
}

async function crashDamageIn(
  { batches }: Reading,
  { survey, changes, kind }: Unit,
  activity: () => Activity,
): Promise<string | undefined> {
  for (const { live, held, current = held } of changes) {
    if (!current || live.size >= current.size || (held && held !== current)) continue;
    // A return to a backup looks the same, but it is another file, or happens while the session is at work.
    const isPutBack = (): boolean =>
      live.mtime < current.mtime &&
      isMarkerIntact(survey) &&
      (live.inode !== sightingIn(current, survey.folder.id)?.[2] || ['open', 'working'].includes(activity()));
    if (isPutBack() || (kind === 'repository' && live.path.includes('/logs/'))) continue;
    if (await isCutShort(batches.listing.history, survey.source.fileOf(live.path), live, current)) return live.path;
  }
  return undefined;
}

/** A program can go on writing the log of a database that a cleaner has taken. */
async function isOrphaned({ batches: { listing } }: Reading, { path, changes, deleted = [] }: Unit): Promise<boolean> {
  if (changes.length === 0 || [...changes.map(({ live }) => live), ...deleted].some((member) => member.path === path))
    return false;
  const saved = (await listing.versionsOf(path)).find(isCurrent);
  for await (const data of saved ? listing.history.content(saved) : []) return isDatabaseHeader(data);
  return false;
}
