// SQLite applies whatever journal or log lies beside a database, even one from another moment, which ruins it.
// So a database and its sidecars come from one snapshot, and go into place together or not at all.
import { bestEffort, isExpected } from '../../base/errors.ts';
import { parentOf } from '../../base/names.ts';
import { type Entry, entriesAt, isCurrent, sameVersion } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { type Manifest, readManifests } from '../../store/manifest.ts';
import type { LiveEntry } from '../live-entry.ts';
import { databaseOf, isDatabaseHeader, sidecarsOf } from '../sqlite-and-git.ts';
import { liveBlocks, lookAt } from './live-content.ts';
import { type Plan, withhold } from './plan.ts';

/** `requested`, in which each database or sidecar is replaced by the whole unit, as it was saved. */
export async function withSidecars(history: History, manifest: Manifest, requested: Entry[]): Promise<Entry[]> {
  if (!requested.some((entry) => mayBeDatabase(entry) || databaseOf(entry.path))) return requested;
  const { entries: listed } = await history.listing(manifest);
  const databases = new Set([...databasesOf(listed), ...databasesOf(requested)]);
  if (databases.size === 0) return requested;
  const asked = new Map<string, Entry>();
  for (const entry of requested) {
    const database = databases.has(entry.path) ? entry.path : databaseOf(entry.path);
    if (database && (database === entry.path || !asked.has(database))) asked.set(database, entry);
  }
  const units: Entry[] = [];
  const covered = new Set<string>();
  for (const [database, member] of asked) {
    const paths = [database, ...sidecarsOf(database)];
    const unit = savedWith(member, paths, listed) ?? (await savedEarlierWith(member, paths, history, manifest));
    if (unit?.[0]?.path !== database || !(await isDatabase(history, unit[0]))) continue;
    units.push(...unit.filter(({ path }) => !isIndex(path)));
    for (const path of paths) covered.add(path);
  }
  return requested.filter(({ path }) => !covered.has(path)).concat(units);
}

/** A database is a whole number of pages. That rules out most files without reading them. */
export const mayBeDatabase = ({ size }: Entry): boolean => size > 0 && size % 512 === 0;

/** SQLite builds it again, from the database and the log. */
const isIndex = (path: string): boolean => path.endsWith('-shm');

const databasesOf = (entries: Entry[]): string[] => entries.flatMap(({ path }) => databaseOf(path) ?? []);

/** The versions at `paths` that a listing has from the same moment as `member`. Undefined if it lacks `member`. */
function savedWith(member: Entry, paths: string[], listed: Entry[]): Entry[] | undefined {
  const matches = entriesAt(listed, member.path).filter((version) => sameVersion(version, member));
  const match = matches.includes(member) ? member : (matches.find(isCurrent) ?? matches[0]);
  if (!match) return undefined;
  const isOfItsMoment = ({ state, deletedAt, lacking }: Entry): boolean =>
    state === match.state && deletedAt === match.deletedAt && !lacking;
  return paths.flatMap((path) => (path === member.path ? member : (entriesAt(listed, path).find(isOfItsMoment) ?? [])));
}

async function savedEarlierWith(member: Entry, paths: string[], history: History, { number }: Manifest) {
  for (const earlier of readManifests(history.sessionStore).filter((manifest) => manifest.number < number)) {
    const unit = savedWith(member, paths, (await history.listing(earlier)).entries);
    if (unit) return unit;
  }
  return undefined;
}

export const isDatabase = (history: History, entry: Entry): Promise<boolean> =>
  startsAsDatabase(history.content(entry));

/** One that cannot be read counts as a database, so that no sidecar comes back without it. */
async function startsAsDatabase(content: AsyncIterable<Buffer>): Promise<boolean> {
  try {
    for await (const data of content) return isDatabaseHeader(data);
    return false;
  } catch (error) {
    if (isExpected(error)) return true;
    throw error;
  }
}

export interface UnitRules {
  root: string;
  /** All that is being restored, sorted by path. */
  entries: Entry[];
  /** Whether a live sidecar that the snapshot lacks may be removed. */
  mayRemove(live: LiveEntry): Promise<boolean>;
}

/** Groups each database with its sidecars in `plan`, and takes out those that would end up beside strangers. */
export async function planDatabases(history: History, plan: Plan, rules: UnitRules): Promise<void> {
  const obstacles = new Set([...plan.conflicts, ...plan.failed].map(({ path }) => path));
  const withheld = new Map<string, string>();
  for (const { database, strangers } of candidates(plan, rules)) {
    if (!(await isDatabase(history, database))) continue;
    const paths = [database.path, ...sidecarsOf(database.path)];
    const removed: LiveEntry[] = [];
    const holdsData = (live: LiveEntry): boolean => live.size > 0 && !isIndex(live.path);
    for (const live of strangers.filter(holdsData)) {
      if (await rules.mayRemove(live)) removed.push(live);
      else {
        plan.conflicts.push({ path: live.path, reason: 'the saved version of its database had no such file' });
        obstacles.add(live.path);
      }
    }
    const obstacle = paths.find((path) => obstacles.has(path));
    if (obstacle) {
      for (const path of paths) withheld.set(path, `it does not belong with the live ${obstacle}`);
      continue;
    }
    // The others may be in use, so they go only with the database that they serve.
    if (removed.length > 0 || plan.replacing.has(database.path))
      removed.push(...strangers.filter((live) => live.type === 'file' && !holdsData(live)));
    for (const live of removed) plan.replacing.set(live.path, live);
    plan.units.push(paths);
  }
  // The snapshot may have a sidecar alone, or with a database that was still empty.
  const inUnits = new Set(plan.units.flat());
  for (const { path, type } of plan.missing) {
    const database = type === 'file' && !inUnits.has(path) && databaseOf(path);
    if (database && (await isLiveDatabase(rules.root, plan, database)))
      withheld.set(path, withheld.get(path) ?? `it does not belong with the live ${database}`);
  }
  withhold(plan, ({ path }) => withheld.get(path));
}

const isInLiveFolder = ({ folders }: Plan, path: string): boolean => !path.includes('/') || folders.has(parentOf(path));

async function isLiveDatabase(root: string, plan: Plan, path: string): Promise<boolean> {
  const live = isInLiveFolder(plan, path) ? bestEffort(() => lookAt(root, path)) : undefined;
  return live?.type === 'file' && startsAsDatabase(liveBlocks(root, live));
}

/** The saved files beside which a sidecar lies, saved or live. `strangers` are the live ones that are not saved. */
function* candidates(plan: Plan, { root, entries }: UnitRules): Generator<{ database: Entry; strangers: LiveEntry[] }> {
  const withSaved = new Set(databasesOf(entries));
  for (const database of entries) {
    if (!mayBeDatabase(database)) continue;
    const strangers = (isInLiveFolder(plan, database.path) ? sidecarsOf(database.path) : [])
      .filter((path) => entriesAt(entries, path).length === 0)
      .flatMap((path) => bestEffort(() => lookAt(root, path)) ?? []);
    if (strangers.length > 0 || withSaved.has(database.path)) yield { database, strangers };
  }
}
