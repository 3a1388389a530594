// Merged file by file, two folders' copies of a repository or a database would be neither. So one side wins whole.

import { groupBy, largest } from '../../../base/lists.ts';
import { parentOf } from '../../../base/names.ts';
import { type Entry, isCurrent, sameContent, sameVersion, sightingIn } from '../../../store/entry.ts';
import { fileOfLog, hasRole, holdsWork, isKeyOf, showsWork, type Unit } from '../../units.ts';
import { type Observation, type Reconciled, supersede, withdraw } from './reconcile.ts';
import { asOtherSide } from './versions.ts';

/** One copy of a unit: a folder's, or else the one that was current. */
interface Side {
  folder?: number;
  members: Entry[];
  workedAt: number;
}

/** Corrects `reconciled`, which came from `before` and `observations`. Both have all members of the observed units. */
export function resolveUnits(
  before: Entry[],
  observations: Observation[],
  reconciled: Reconciled,
  now: number,
): Reconciled {
  const observed = groupBy(observations, ({ unit }) => unit?.name ?? '');
  observed.delete('');
  if (observed.size === 0) return reconciled;
  const above = (dir: string): string => (dir === '' || observed.has(dir) ? dir : above(parentOf(dir)));
  const unitOf = ({ path, type }: Pick<Entry, 'path' | 'type'>): string =>
    [fileOfLog(path) ?? path].find((file) => type === 'file' && observed.has(file)) ?? above(parentOf(path));
  const [was, is] = [groupBy(before, unitOf), groupBy(reconciled.entries, unitOf)];

  const results = new Map<string, Reconciled>();
  for (const [name, ofUnit] of observed) {
    const folders = [...new Set(ofUnit.map(({ folder }) => folder))];
    const result = resolve(ofUnit[0].unit as Unit, folders, was.get(name) ?? [], is.get(name) ?? [], now);
    if (result) results.set(name, result);
  }
  if (results.size === 0) return reconciled;
  const others: Reconciled = {
    entries: reconciled.entries.filter((entry) => !results.has(unitOf(entry))),
    outvoted: reconciled.outvoted.filter((path) => !results.has(unitOf({ path, type: 'file' }))),
  };
  const all = [others, ...results.values()];
  return { entries: all.flatMap(({ entries }) => entries), outvoted: all.flatMap(({ outvoted }) => outvoted) };
}

/** Undefined if there is no contest. Members that are named by their content stay, of all sides. */
function resolve(unit: Unit, folders: number[], was: Entry[], is: Entry[], now: number): Reconciled | undefined {
  const [only, another] = folders as [number, number?];
  if (another === undefined && was.every((entry) => hasRole('shared', entry.path, unit) || agrees(only, entry)))
    return undefined;
  const earlier = groupByPath(was);
  const knownAs = (entry: Entry) => earlier.get(entry.path)?.find((version) => sameContent(version, entry));
  const [winner, ...losers] = ranked(unit, folders, was, is, (entry) => !knownAs(entry));

  const [later, kept] = [groupByPath(is), groupByPath(winner.members)];
  const isKept = (entry: Entry, isSame = sameContent): boolean =>
    kept.get(entry.path)?.some((own) => isSame(own, entry)) ?? false;
  const isLostWork = (entry: Entry): boolean => {
    const known = knownAs(entry);
    const isNews = !known || (isCurrent(known) && winner.folder !== undefined && !sightingIn(known, winner.folder));
    return isNews && holdsWork(unit, entry) && !isKept(entry);
  };
  const loser = losers.find(({ members }) => members.some(isLostWork))?.members;

  const winning = winner.members.map((entry): Entry => {
    const copies = later.get(entry.path)?.filter((copy) => sameVersion(copy, entry)) ?? [];
    const seen = [
      ...entry.seen.filter(([folder]) => !folders.includes(folder)),
      ...copies.flatMap((copy) => copy.seen),
    ];
    return { ...entry, state: undefined, seen: [...new Map(seen.map((sighting) => [sighting[0], sighting])).values()] };
  });
  const rest = is.filter((entry) => entry.state !== 'displaced' && !isKept(entry, sameVersion));
  const gone = rest.filter(({ path }) => !kept.has(path) && !hasRole('shared', path, unit)).map(({ path }) => path);
  const entries = supersede(withdraw(rest, new Set(gone), now), winning);
  if (!loser) return { entries, outvoted: [] };
  const differing = loser.filter((entry) => !isKept(entry));
  return { entries: entries.concat(asOtherSide(winning, groupByPath(loser), differing)), outvoted: [unit.name] };
}

/** The winner first. A folder that had missed some work is judged by what is new in it alone. */
function ranked(unit: Unit, folders: number[], was: Entry[], is: Entry[], isNew: (entry: Entry) => boolean) {
  const newest = (entries: Entry[]): number => largest(entries, ({ mtime }) => mtime);
  const workIn = (members: Entry[]): Entry[] => members.filter((entry) => showsWork(unit, entry));
  const isBehind = (folder: number): boolean =>
    [...groupByPath(was).values()].some(
      (versions) => versions.some((entry) => holdsWork(unit, entry)) && !holdsCurrentBytes(folder, versions),
    );
  const sides = folders.map((folder): Side => {
    const members = is.filter((entry) => sightingIn(entry, folder));
    if (!isBehind(folder)) return { folder, members, workedAt: newest(workIn(members)) };
    const opens = members.some(({ path }) => isKeyOf(unit, path));
    return { folder, members, workedAt: (opens && newest(workIn(members).filter(isNew))) || -1 };
  });
  const current = was.filter(isCurrent);
  if (folders.every(isBehind)) sides.unshift({ members: current, workedAt: newest(workIn(current)) });
  return sides.sort((a, b) => b.workedAt - a.workedAt || newest(b.members) - newest(a.members)) as [Side, ...Side[]];
}

/** Whether a folder holds the version if it is current, and otherwise does not. */
const agrees = (folder: number, entry: Entry): boolean =>
  isCurrent(entry) === (sightingIn(entry, folder) !== undefined);

/** Of the versions of one path. Writing the same bytes again elsewhere leaves no folder behind. */
function holdsCurrentBytes(folder: number, versions: Entry[]): boolean {
  const [held, current] = [versions.find((entry) => sightingIn(entry, folder)), versions.find(isCurrent)];
  return held && current ? sameContent(held, current) : held === current;
}

const groupByPath = (entries: Entry[]): Map<string, Entry[]> => groupBy(entries, ({ path }) => path);
