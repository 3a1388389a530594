// Reads a `.git` against the order in which git writes it, so that all that its refs name is there:
// loose refs before `packed-refs`, into which they move, and both before the objects.
import { bestEffort, isSerious } from '../../../base/errors.ts';
import { namesIn } from '../../../base/files.ts';
import { isAtOrUnder } from '../../../base/names.ts';
import { type Entry, isCurrent, isLostFrom, sameContent } from '../../../store/entry.ts';
import { sameStamp } from '../../live-entry.ts';
import { readEntry, STOPPED, UnreadError } from '../../read-entry.ts';
import { Scope } from '../../scope.ts';
import { isGitLeftover, isGitState, isRepository } from '../../sqlite-and-git.ts';
import { classifyAbsences, isMarkerIntact } from '../classify-absences.ts';
import { type Observation, observeAbsences } from '../commit/reconcile.ts';
import type { Activity } from '../request.ts';
import { type Change, type Place, type Survey, survey } from '../survey.ts';
import { DATABASE, type Reading, readFile } from './file.ts';
import { isBeingSwept } from './swept-repository.ts';

const MOST_ROUNDS = 8;

/** All of it or nothing, but for files that `onUnread` is told of. */
export async function readRepository(
  reading: Reading,
  place: Survey,
  dir: string,
  activity: () => Activity,
  onUnread: (path: string, reason: string) => void,
): Promise<Observation[] | 'swept'> {
  const gitDirs = gitDirsIn(place, dir);
  const [packedRefs, objects] = ['packed-refs', 'objects'].map((name) => gitDirs.map((own) => `${own}/${name}`)) as [
    string[],
    string[],
  ];
  // By its name alone, a scan cannot know a bare repository's locks.
  const hasLocks = isRepository(place.source.fileOf(dir));
  const isLock = ({ kind, entry }: Observation): boolean =>
    hasLocks && kind === 'seen' && isGitLeftover(asIfInDotGit(dir, entry));
  const observations: Observation[] = [];
  for (const scope of [new Scope([dir], [...packedRefs, ...objects]), new Scope(packedRefs), new Scope(objects)]) {
    const stage = await readUntilSteady(
      reading,
      place,
      scope,
      activity,
      scope.has(`${dir}/objects`) ? undefined : onUnread,
    );
    for (const item of stage) if (!isLock(item)) observations.push(item);
  }
  // With the marker there, a save that no other will follow takes the repository as it is.
  const mayWait = reading.request.expectsWriters || !isMarkerIntact(place);
  if (mayWait && isBeingSwept(place, objects, observations)) return 'swept';
  const { listing } = reading.batches;
  const saved = (await listing.entriesOf(new Scope([dir], objects).partsOf(listing))).filter(({ path }) =>
    isAtOrUnder(path, dir),
  );
  const superseded = supersededBy(observations, saved, place.folder.id, packedRefs).filter((entry) =>
    isGitState(asIfInDotGit(dir, entry)),
  );
  for (const entry of superseded) observations.push({ kind: 'superseded', folder: place.folder.id, entry });
  return observations.map((item) => ({ ...item, unit: dir }));
}

const asIfInDotGit = (dir: string, { path }: Entry): string => `.git${path.slice(dir.length)}`;

/** The repository's own folder, and those of its submodules, which have objects of their own. */
function gitDirsIn({ source }: Place, dir: string): string[] {
  const below = (folder: string): string[] =>
    bestEffort(() => (source.hasFolder(folder) ? namesIn(source.fileOf(folder)) : []))?.flatMap((name) => {
      const path = `${folder}/${name}`;
      return isRepository(source.fileOf(path)) ? [path, ...below(`${path}/modules`)] : below(path);
    }) ?? [];
  return [dir, ...below(`${dir}/modules`)];
}

/** Whatever vanishes under the read has moved to where it may have been missed, so the scope is looked at again. */
async function readUntilSteady(
  reading: Reading,
  place: Place,
  scope: Scope,
  activity: () => Activity,
  onUnread?: (path: string, reason: string) => void,
): Promise<Observation[]> {
  const { batches, request } = reading;
  const done = new Map<string, { change: Change; observation?: Observation }>();
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const looked = await survey(batches, place, { config: request.config, scope, signal: reading.signal });
    const unseen = looked.skipped.findLast(isSerious);
    if (reading.signal?.aborted) throw new UnreadError(STOPPED);
    if (unseen && !onUnread) throw new UnreadError(unseen.reason);
    let isSteady = !looked.isShaky;
    for (const change of looked.changes) {
      const { path } = change.live;
      if (sameStamp(change.live, done.get(path)?.change.live)) continue;
      try {
        done.set(path, { change, observation: await readMember(reading, place, change) });
      } catch (error) {
        if (!(error instanceof UnreadError) || error.message === STOPPED || (!error.isGone && !onUnread)) throw error;
        if (error.isGone) isSteady = false;
        else onUnread?.(path, error.message);
      }
    }
    if (!isSteady) continue;
    const absences = classifyAbsences(looked, activity, Date.now(), request.blindFor);
    return [
      ...looked.changes.flatMap(({ live }) => done.get(live.path)?.observation ?? []),
      ...observeAbsences('deleted', place.folder.id, absences.deleted),
      ...observeAbsences('lost', place.folder.id, absences.lost),
    ];
  }
  throw new UnreadError('git kept moving its files while it was being saved');
}

async function readMember(reading: Reading, place: Place, change: Change): Promise<Observation | undefined> {
  const folder = place.folder.id;
  const read = await readFile(reading, place, change, false);
  if (read !== DATABASE) return read;
  return {
    kind: 'seen',
    folder,
    entry: await readEntry(place.source, change.live, folder, reading.batches.draft),
    held: change.held,
  };
}

/**
 * The files that git has moved on from. Once it has written again, what went earlier was its own doing. A ref that a
 * wipe took, or that went just now, may still be wanted, unless new packed refs have outdated it.
 */
function supersededBy(observations: Observation[], saved: Entry[], folder: number, packedRefs: string[]): Entry[] {
  const reads = observations.filter(({ kind }) => kind === 'seen');
  const edits = reads.filter(({ entry, held }) => entry.type === 'file' && !(held && sameContent(held, entry)));
  if (edits.length === 0) return [];
  const hasRepacked = edits.some(({ entry }) => packedRefs.includes(entry.path));
  const present = new Set(reads.map(({ entry }) => entry.path));
  const gone = [
    ...observations.filter(({ kind }) => kind === 'deleted' || kind === 'lost').map(({ entry }) => entry),
    ...saved.filter((entry) => isLostFrom(entry, folder)),
  ];
  return [
    ...saved.filter(({ doubt }) => doubt !== undefined),
    ...gone.filter((entry) => isCurrent(entry) && (hasRepacked || !entry.path.includes('/refs/'))),
  ].filter(({ path, type }) => type === 'file' && !present.has(path));
}
