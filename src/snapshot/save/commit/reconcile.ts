// Applies what was observed in the live folders to a listing. Pure. A path has at most one current version, plus the
// stale versions that other folders still hold, so that an untouched old copy is never mistaken for an edit.
import { clock } from '../../../base/clock.ts';
import { type Entry, isCurrent, type Sighting, sameContent, sameVersion, sightingIn } from '../../../store/entry.ts';
import { fileOfLog, type Unit } from '../../units.ts';
import { resolveKinds } from './resolve-kinds.ts';
import { asDeleted, asStale, changedAt, isWorthKeeping } from './versions.ts';

export interface Observation {
  /**
   * - `seen`: `entry` is what was just read, and `restored` what was just written.
   * - `torn`: `entry` was read, and is not fit to be the current version.
   * - `deleted`, `lost`: the folder no longer holds `entry`.
   * - `excluded`: it is no longer to be saved, which says nothing about the file itself.
   * - `revived`: its deletion is revoked.
   * - `superseded`: its program has moved on, so it must never come back.
   */
  kind: 'seen' | 'restored' | 'torn' | 'deleted' | 'lost' | 'excluded' | 'revived' | 'superseded';
  folder: number;
  entry: Entry;
  /** The version that the folder was taken to hold, which no other writer may have changed by the commit. */
  held?: Entry;
  unit?: Unit;
  /** It begins with the whole of the version before it. */
  isAppended?: boolean;
  /** Set if its mount has weighed it against the current version, so that times have no say. */
  wins?: boolean;
}

export const observeAbsences = (kind: Observation['kind'], folder: number, entries: Entry[]): Observation[] =>
  entries.map((entry) => ({ kind, folder, entry, held: entry }));

export interface Reconciled {
  entries: Entry[];
  /** Paths whose version lost to another folder's. */
  outvoted: string[];
}

/** `doubts` has the id under which each folder's deletions can be revoked. */
export function reconcile(
  entries: Entry[],
  observations: Observation[],
  now: number,
  doubts: Map<number, number>,
): Reconciled {
  const touched = new Map<string, { before: Entry[]; observed: Observation[] }>();
  for (const item of observations) {
    const ofPath = touched.get(item.entry.path);
    if (!ofPath) touched.set(item.entry.path, { before: [], observed: [item] });
    // Absences go first, so that an edit in one folder outlives a deletion in another.
    else ofPath.observed[item.kind === 'seen' || item.kind === 'torn' ? 'push' : 'unshift'](item);
  }
  // Torn copies are of use only together, and only until their unit has been read again.
  const isReread = ({ kind }: Observation): boolean => kind !== 'restored' && kind !== 'lost';
  let reread: Set<string> | undefined;
  const isOutdated = ({ state, path }: Entry): boolean => {
    if (state !== 'torn') return false;
    reread ??= new Set(observations.filter(isReread).map(({ unit, entry }) => unit?.name ?? entry.path));
    return reread.has(path) || reread.has(fileOfLog(path) ?? path);
  };
  const result = entries.filter((entry) => !isOutdated(entry) && !touched.get(entry.path)?.before.push(entry));
  const outvoted: string[] = [];
  const fresh = new Set<string>();
  for (const [path, { before, observed }] of touched) {
    const after = observed.reduce((versions, item) => apply(versions, item, now, doubts), before);
    for (const entry of after) if (isWorthKeeping(entry)) result.push(entry);
    const current = after.find(isCurrent);
    const reads = observed.filter(({ kind }) => kind === 'seen' || kind === 'restored');
    if (reads.some(({ entry }) => current && sameContent(entry, current))) fresh.add(path);
    for (const loser of losersAmong(
      before,
      reads.filter(({ wins }) => wins === undefined),
      current,
    )) {
      result.push({ ...loser, seen: [], state: 'displaced' });
      outvoted.push(path);
    }
  }
  const resolved = resolveKinds(result, now, (path) => fresh.has(path));
  return { entries: resolved.entries, outvoted: [...outvoted, ...resolved.outvoted] };
}

/** Edits that lost to one made without knowledge of them: new ones that did not win, or the version that was current. */
function losersAmong(before: Entry[], reads: Observation[], winner: Entry | undefined): Entry[] {
  const differs = (entry: Entry): boolean => entry.type !== 'dir' && !(winner && sameContent(entry, winner));
  const newLosers = reads
    .map(({ entry }) => entry)
    .filter((entry) => differs(entry) && !before.some((old) => sameContent(old, entry)));
  const former = before.find(isCurrent);
  const isBlind = ({ kind, folder, isAppended }: Observation): boolean =>
    kind === 'seen' && !isAppended && !sightingIn(former as Entry, folder);
  const wasOverruled = former && !former.salvaged && differs(former) && reads.length > 0 && reads.every(isBlind);
  return newLosers.length === 0 && wasOverruled ? [former] : newLosers;
}

/** Makes versions that came from no live folder current. */
export function supersede(entries: Entry[], versions: Entry[]): Entry[] {
  const paths = new Set(versions.map((entry) => entry.path));
  const others = entries.map((entry) => (paths.has(entry.path) ? asStale(entry) : entry)).filter(isWorthKeeping);
  return resolveKinds([...others, ...versions], clock.now(), (path) => paths.has(path)).entries;
}

/** Records deletions that were made elsewhere. A live copy becomes stale, so that the next restore removes it. */
export const withdraw = (entries: Entry[], paths: Set<string>, now: number): Entry[] =>
  entries
    .flatMap((entry) => (paths.has(entry.path) && isCurrent(entry) ? [asStale(entry), asDeleted(entry, now)] : entry))
    .filter(isWorthKeeping);

/** Drops all that the listing says about folders other than `kept`. */
export const keepFolders = (entries: Entry[], kept: Set<number>): Entry[] =>
  entries
    .map((entry) =>
      entry.seen.every(([folder]) => kept.has(folder))
        ? entry
        : { ...entry, seen: entry.seen.filter(([folder]) => kept.has(folder)) },
    )
    .filter(isWorthKeeping);

function apply(versions: Entry[], observation: Observation, now: number, doubts: Map<number, number>): Entry[] {
  const { kind, folder, entry } = observation;
  const held = versions.find((version) => sightingIn(version, folder));
  const current = versions.find(isCurrent);
  const deleted = versions.find(({ state }) => state === 'deleted');
  const released = (): Entry[] => versions.map((version) => resight(version, folder));
  const without = (doubt?: number): Entry[] =>
    current ? [...released().map(asStale), { ...asDeleted(current, now), doubt }] : released();
  switch (kind) {
    case 'torn':
      return [...versions, { ...entry, seen: [], state: 'torn' }];
    case 'lost':
      return versions.map((version) => (version === held ? resight(version, folder, [folder]) : version));
    case 'deleted':
      return held && current && sameContent(held, current) ? without(doubts.get(folder)) : released();
    case 'excluded':
      return held === current ? released().map(asStale) : released();
    case 'superseded':
      return without().map((version) => (version.doubt === undefined ? version : { ...version, doubt: undefined }));
    case 'revived': {
      if (current || !deleted) return versions;
      const copies = versions.filter((version) => version.state === 'stale' && sameVersion(version, deleted));
      const seen: Sighting[] = [...copies.flatMap((copy) => copy.seen), [folder]];
      const others = versions.filter((version) => version !== deleted && !copies.includes(version));
      return [...others, { ...deleted, seen, state: undefined, deletedAt: undefined, doubt: undefined }];
    }
    default:
      return versions.length === 0 ? [entry] : withSeen(versions, observation, held, current);
  }
}

function withSeen(versions: Entry[], observation: Observation, held?: Entry, current?: Entry): Entry[] {
  const { kind, folder, entry, isAppended } = observation;
  const isForced = kind === 'restored' || observation.wins;
  const same = [current, isForced ? undefined : held].find((version) => version && sameVersion(version, entry));
  const others = versions.map((version) =>
    version === same
      ? { ...resight(version, folder, entry.seen[0]), hardlink: entry.hardlink, writing: entry.writing }
      : resight(version, folder),
  );
  const isEarlier = ({ state }: Entry): boolean => state === 'earlier';
  if (same) return same === current && !entry.writing ? others.filter((version) => !isEarlier(version)) : others;
  if (current && !replaces(observation, current, held)) return [...others, asStale(entry)];

  const still: Entry[] =
    current?.type === 'file' && !current.writing && !isAppended
      ? [{ ...current, seen: [], state: 'earlier' }]
      : versions.filter(isEarlier);
  return [...others.map(asStale), entry, ...(entry.writing ? still : [])];
}

function replaces({ kind, entry, isAppended, wins }: Observation, current: Entry, held?: Entry): boolean {
  if (wins !== undefined) return wins;
  if (kind === 'restored') return true;
  if (current === held || isAppended) return true;
  return entry.type === current.type ? entry.mtime >= current.mtime : changedAt(entry) >= changedAt(current);
}

const resight = (entry: Entry, folder: number, sighting?: Sighting): Entry => ({
  ...entry,
  seen: [...entry.seen.filter(([other]) => other !== folder), ...(sighting ? [sighting] : [])],
});
