// Which saved entries make up a unit, all from one moment.
import { firstWhere } from '../../base/lists.ts';
import { type Entry, entriesAt, isCurrent, sameVersion } from '../../store/entry.ts';
import { type History, treeAsTaken } from '../../store/history.ts';
import { type Manifest, manifestsUpTo } from '../../store/manifest.ts';
import { hasRole, knownAmong, sidecarsOf, type Unit, unitOf } from '../units.ts';

export interface SavedUnit extends Unit {
  members: Entry[];
}

/** All versions of its members, in a list that is sorted by path. */
export function membersOf({ name, make }: Unit, sorted: Entry[]): Entry[] {
  if (make === 'file') return [name, ...sidecarsOf(name)].flatMap((path) => entriesAt(sorted, path));
  const startOf = (path: string): number => firstWhere(sorted.length, (at) => (sorted[at] as Entry).path >= path);
  return entriesAt(sorted, name).concat(sorted.slice(startOf(`${name}/`), startOf(`${name}0`)));
}

/** The units that `entries` have a bound member of. `prefix` goes before each path, if they do not start at a session's top. */
export function unitsAmong(entries: Entry[], prefix = '', others: Entry[] = []): SavedUnit[] {
  const known = knownAmong(prefix ? entries.map(({ path, type }) => ({ path: prefix + path, type })) : entries, others);
  const units = new Map<string, SavedUnit>();
  for (const entry of entries) {
    const found = unitOf(prefix + entry.path, known);
    if (!found) continue;
    const unit = units.get(found.name) ?? { name: found.name.slice(prefix.length), make: found.make, members: [] };
    units.set(found.name, unit);
    unit.members.push(entry);
  }
  return [...units.values()].filter((unit) => unit.members.some(({ path }) => hasRole('bound', path, unit)));
}

/** `requested`, in which each unit that `isWanted` picks is whole, as it was saved. */
export async function withWholeUnits(
  history: History,
  manifest: Manifest,
  requested: Entry[],
  isWanted: (unit: SavedUnit) => boolean = () => true,
): Promise<Entry[]> {
  const { entries: listed } = await history.listing(manifest);
  const entries = new Map(requested.map((entry) => [entry.path, entry]));
  for (const unit of unitsAmong(requested, '', listed).filter(isWanted)) {
    const bound = unit.members.filter(({ path }) => hasRole('bound', path, unit));
    // A folder's own entry is the same at every moment, so it leads only if no member was displaced.
    const lead =
      bound.find(({ state }) => state === 'displaced') ??
      unit.members.find(({ path }) => path === unit.name) ??
      (bound[0] as Entry);
    const moment = momentOf(lead, unit, listed) ?? (await earlierMomentOf(lead, unit, history, manifest));
    if (!moment) continue;
    for (const { path } of bound) entries.delete(path);
    for (const entry of moment) entries.set(entry.path, entry);
  }
  return [...entries.values()];
}

/** The members that a listing has from the same moment as `lead`. Undefined if it lacks `lead`. */
function momentOf(lead: Entry, unit: Unit, listed: Entry[]): Entry[] | undefined {
  const matches = entriesAt(listed, lead.path).filter((version) => sameVersion(version, lead));
  const match = matches.includes(lead) ? lead : (matches.find(isCurrent) ?? matches[0]);
  if (!match) return undefined;
  const members = membersOf(unit, listed);
  if (match.state === 'displaced') return treeAsTaken(members);
  return members.filter(({ state, deletedAt }) => state === match.state && deletedAt === match.deletedAt);
}

async function earlierMomentOf(lead: Entry, unit: Unit, history: History, { number }: Manifest) {
  for (const earlier of manifestsUpTo(history.sessionStore, number - 1)) {
    const moment = momentOf(lead, unit, (await history.listing(earlier)).entries);
    if (moment) return moment;
  }
  return undefined;
}
