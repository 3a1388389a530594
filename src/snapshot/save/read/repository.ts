// Reads a `.git` against the order in which git writes it, so that all that its refs name is there:
// loose refs before `packed-refs`, into which they move, and both before the objects.
import { isAtOrUnder } from '../../../base/names.ts';
import { type Entry, isCurrent, isLostFrom, sameContent } from '../../../store/entry.ts';
import { sameStamp } from '../../live-entry.ts';
import { readEntry, UnreadError } from '../../read-entry.ts';
import { STOPPED } from '../../scan.ts';
import { Scope } from '../../scope.ts';
import { isGitState } from '../../units.ts';
import { classifyAbsences } from '../classify-absences.ts';
import type { Observation } from '../commit/reconcile.ts';
import type { Activity } from '../request.ts';
import { type Change, type Place, survey } from '../survey.ts';
import { DATABASE, type Reading, readFile } from './file.ts';

const MOST_ROUNDS = 8;

/** All of it or nothing, but for files that `onUnread` is told of. */
export async function readRepository(
  reading: Reading,
  place: Place,
  dir: string,
  activity: () => Activity,
  onUnread: (path: string, reason: string) => void,
): Promise<Observation[]> {
  const [packedRefs, objects] = [`${dir}/packed-refs`, `${dir}/objects`];
  const refs = new Scope([dir], [packedRefs, objects]);
  const observations: Observation[] = [];
  for (const scope of [refs, new Scope([packedRefs]), new Scope([objects])]) {
    const stage = await readUntilSteady(reading, place, scope, activity, scope.has(objects) ? undefined : onUnread);
    for (const item of stage) observations.push(item);
  }
  const { listing } = reading.batches;
  const saved = (await listing.entriesOf(new Scope([dir], [objects]).partsOf(listing))).filter(({ path }) =>
    isAtOrUnder(path, dir),
  );
  return withSuperseded(observations, saved, place.folder.id, packedRefs);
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
    const unseen = looked.skipped.findLast(({ harmless }) => !harmless);
    if (unseen && (!onUnread || unseen.reason === STOPPED)) throw new UnreadError(unseen.reason);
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
    const absences = classifyAbsences(looked, activity, Date.now());
    const observe = (kind: keyof typeof absences): Observation[] =>
      absences[kind].map((entry) => ({ kind, folder: place.folder.id, entry, held: entry }));
    return [
      ...looked.changes.flatMap(({ live }) => done.get(live.path)?.observation ?? []),
      ...observe('deleted'),
      ...observe('lost'),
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
 * Once git has written again, what went from its state was git's doing. A ref that a wipe took is different: the
 * branch is still wanted, unless new packed refs have outdated it.
 */
function withSuperseded(
  observations: Observation[],
  saved: Entry[],
  folder: number,
  packedRefs: string,
): Observation[] {
  const ofKind = (wanted: Observation['kind']): Observation[] => observations.filter(({ kind }) => kind === wanted);
  const edits = ofKind('seen').filter(
    ({ entry, held }) => entry.type === 'file' && !(held && sameContent(held, entry)),
  );
  if (edits.length === 0) return observations;
  const hasRepacked = edits.some(({ entry }) => entry.path === packedRefs);
  const present = new Set(ofKind('seen').map(({ entry }) => entry.path));
  const lost = [...ofKind('lost').map(({ entry }) => entry), ...saved.filter((entry) => isLostFrom(entry, folder))];
  const superseded = [
    ...ofKind('deleted')
      .map(({ entry }) => entry)
      .filter(isCurrent),
    ...saved.filter(({ doubt }) => doubt !== undefined),
    ...lost.filter((entry) => isCurrent(entry) && (hasRepacked || !entry.path.includes('/refs/'))),
  ].filter(({ path, type }) => type === 'file' && isGitState(path) && !present.has(path));
  return [...observations, ...superseded.map((entry): Observation => ({ kind: 'superseded', folder, entry }))];
}
