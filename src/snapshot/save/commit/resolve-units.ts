// Merged file by file, two folders' copies of a repository or a database would be neither. So one side wins whole.
import { groupBy } from '../../../base/lists.ts';
import { parentOf } from '../../../base/names.ts';
import { type Entry, isCurrent, sameContent, sameVersion, sightingIn } from '../../../store/entry.ts';
import { databaseOf, isGitObject } from '../../sqlite-and-git.ts';
import { type Observation, type Reconciled, supersede, withdraw } from './reconcile.ts';

/** One copy of a unit: a folder's, or else the one that was current. */
interface Side {
  folder?: number;
  members: Entry[];
}

/** Corrects `reconciled`, which came from `before` and `observations`. Both have all members of the observed units. */
export function resolveUnits(
  before: Entry[],
  observations: Observation[],
  reconciled: Reconciled,
  now: number,
): Reconciled {
  const observed = groupBy(observations, ({ unit = '' }) => unit);
  observed.delete('');
  if (observed.size === 0) return reconciled;
  const above = (dir: string): string => (dir === '' || observed.has(dir) ? dir : above(parentOf(dir)));
  const unitOf = ({ path, type }: Pick<Entry, 'path' | 'type'>): string =>
    [databaseOf(path) ?? path].find((file) => type === 'file' && observed.has(file)) ?? above(parentOf(path));
  const [was, is] = [groupBy(before, unitOf), groupBy(reconciled.entries, unitOf)];

  const results = new Map<string, Reconciled>();
  for (const [unit, ofUnit] of observed) {
    const folders = [...new Set(ofUnit.map(({ folder }) => folder))];
    const result = resolve(unit, folders, was.get(unit) ?? [], is.get(unit) ?? [], now);
    if (result) results.set(unit, result);
  }
  if (results.size === 0) return reconciled;
  const others: Reconciled = {
    entries: reconciled.entries.filter((entry) => !results.has(unitOf(entry))),
    outvoted: reconciled.outvoted.filter((path) => !results.has(unitOf({ path, type: 'file' }))),
  };
  const all = [others, ...results.values()];
  return { entries: all.flatMap(({ entries }) => entries), outvoted: all.flatMap(({ outvoted }) => outvoted) };
}

/** Undefined if there is no contest. Git's objects are named by their content, so those of all sides can stay. */
function resolve(unit: string, folders: number[], was: Entry[], is: Entry[], now: number): Reconciled | undefined {
  const isUpToDate = (folder: number): boolean =>
    was.every((entry) => isGitObject(entry.path) || isCurrent(entry) === (sightingIn(entry, folder) !== undefined));
  const hasHeir = folders.some(isUpToDate);
  if (hasHeir && folders.length === 1) return undefined;
  const sides: Side[] = [
    ...(hasHeir ? [] : [{ members: was.filter(isCurrent) }]),
    ...folders.map((folder) => ({ folder, members: is.filter((entry) => sightingIn(entry, folder)) })),
  ];
  const [winner, ...losers] = sides
    .filter(({ members }) => members.some(({ path }) => path === unit || path === `${unit}/HEAD`))
    .sort((a, b) => newest(b, isWork) - newest(a, isWork) || newest(b) - newest(a));
  if (!winner) return undefined;

  const [earlier, later, kept] = [groupByPath(was), groupByPath(is), groupByPath(winner.members)];
  const isLostWork = (entry: Entry): boolean => {
    const known = earlier.get(entry.path)?.find((version) => sameContent(version, entry));
    const isNews = !known || (isCurrent(known) && winner.folder !== undefined && !sightingIn(known, winner.folder));
    return isNews && isWork(entry) && !kept.get(entry.path)?.some((version) => sameContent(version, entry));
  };
  const outvoted = losers.filter(({ members }) => members.some(isLostWork));

  const isKept = (entry: Entry): boolean => kept.get(entry.path)?.some((own) => sameVersion(own, entry)) ?? false;
  const winning = winner.members.map((entry): Entry => {
    const copies = later.get(entry.path)?.filter((copy) => sameVersion(copy, entry)) ?? [];
    const seen = [
      ...entry.seen.filter(([folder]) => !folders.includes(folder)),
      ...copies.flatMap((copy) => copy.seen),
    ];
    return { ...entry, state: undefined, seen: [...new Map(seen.map((sighting) => [sighting[0], sighting])).values()] };
  });
  const rest = is.filter((entry) => entry.state !== 'displaced' && !isKept(entry));
  const gone = rest.filter(({ path }) => !kept.has(path) && !isGitObject(path)).map(({ path }) => path);
  const displaced = outvoted
    .flatMap(({ members }) => members.filter(({ type }) => type !== 'dir'))
    .map((entry): Entry => ({ ...entry, seen: [], state: 'displaced' }));
  return {
    entries: supersede(withdraw(rest, new Set(gone), now), winning).concat(displaced),
    outvoted: outvoted.length > 0 ? [unit] : [],
  };
}

const groupByPath = (entries: Entry[]): Map<string, Entry[]> => groupBy(entries, ({ path }) => path);

/** Merely looking makes git rewrite its index, and SQLite open an empty log. */
const isWork = ({ path, size }: Entry): boolean => size > 0 && !path.endsWith('/index') && !isGitObject(path);

const newest = ({ members }: Side, counts: (entry: Entry) => boolean = () => true): number =>
  members.filter(counts).reduce((time, { mtime }) => Math.max(time, mtime), 0);
