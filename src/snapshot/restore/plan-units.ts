// A program takes whatever lies in its unit for its own, and a file from another moment can ruin the rest.
// So the live unit becomes the saved one as a whole, or stays as it is.
import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { decodeName, parentOf } from '../../base/names.ts';
import { count } from '../../base/text.ts';
import { type Entry, entriesAt } from '../../store/entry.ts';
import type { LiveEntry } from '../live-entry.ts';
import { fileOfLog, hasRole, sidecarsOf, type Unit } from '../units.ts';
import { lookAt } from './live-content.ts';
import { atPath } from './long-paths.ts';
import type { Plan } from './plan.ts';
import { type SavedUnit, unitsAmong } from './saved-units.ts';

export interface UnitRules {
  root: string;
  /** All that is being restored, sorted by path. */
  entries: Entry[];
  /** As for `unitsAmong`. */
  prefix?: string;
  /** Whether a live member that the snapshot lacks may be removed. */
  mayRemove(live: LiveEntry): Promise<boolean>;
}

const SMALLEST_PAGE = 512;

/** Groups the changes to each unit in `plan`, and takes out those that would end up beside another moment's files. */
export async function planUnits(plan: Plan, rules: UnitRules): Promise<void> {
  const obstacles = new Set([...plan.conflicts, ...plan.failed].map(({ path }) => path));
  const keptBy = new Map<string, KeptUnit>();
  for (const unit of unitsToPlan(plan, rules)) {
    if (needsBreak()) await takeBreak();
    const strangers = strangersIn(unit, plan, rules);
    const holdingData = strangers.filter((live) => holdsData(live, unit));
    const obstacle =
      unit.members.find(({ path }) => obstacles.has(path) && showsMoment(path, unit)) ??
      (await firstThatStays(holdingData, unit, rules));
    if (obstacle && unit.members.length + strangers.length === 1) continue;
    if (obstacle) {
      const kept = { unit, obstacle: obstacle.path, withheld: [] };
      for (const { path } of unit.members) keptBy.set(path, kept);
      continue;
    }
    // What holds no data may be in use, so it goes only with the files that it serves.
    const isReplaced = holdingData.length > 0 || unit.members.some(({ path }) => plan.replacing.has(path));
    const removed = isReplaced ? strangers : [];
    for (const live of removed) plan.replacing.set(live.path, live);
    const saved = unit.members
      .map(({ path }) => path)
      .filter((path) => hasRole('bound', path, unit) || plan.replacing.has(path));
    const paths = saved.concat(removed.map(({ path }) => path)).sort();
    plan.units.push({ name: unit.name, make: unit.make, saved, paths });
  }
  if (keptBy.size > 0) keepLiveUnits(plan, keptBy);
}

/** A database that was saved without a log is known by its whole pages, or by the log that it has now. */
function unitsToPlan({ folders }: Plan, { root, entries, prefix }: UnitRules): SavedUnit[] {
  const units = unitsAmong(entries, prefix);
  const inUnits = new Set(units.flatMap(({ members }) => members));
  const logged = new Set(['', ...folders.keys()].flatMap((folder) => filesWithLiveLogs(root, folder)));
  const mayBeDatabase = ({ path, size }: Entry): boolean =>
    size > 0 && (size % SMALLEST_PAGE === 0 || logged.has(path));
  const lone = entries.filter((entry) => mayBeDatabase(entry) && !inUnits.has(entry));
  return units.concat(lone.map((entry) => ({ name: entry.path, make: 'file', members: [entry] })));
}

const filesWithLiveLogs = (root: string, folder: string): string[] =>
  liveNamesIn(`${root}/${folder}`).flatMap((name) => fileOfLog(folder ? `${folder}/${name}` : name) ?? []);

/** Whether a difference in this member means that the live unit is at another moment. A mere look rewrites git's index. */
const showsMoment = (path: string, unit: Unit): boolean =>
  hasRole('bound', path, unit) || hasRole('work', path, unit) || hasRole('packed', path, unit);

const holdsData = ({ path, type, size }: LiveEntry, unit: Unit): boolean =>
  (type === 'link' || size > 0) && !hasRole('leftover', path, unit);

/** The live members that show its moment, and that the saved unit lacks. */
function strangersIn(unit: Unit, { folders }: Plan, { root, entries }: UnitRules): LiveEntry[] {
  const isSaved = (path: string): boolean => entriesAt(entries, path).length > 0;
  const look = (path: string): LiveEntry[] => [bestEffort(() => lookAt(root, path)) ?? []].flat();
  const beneath = (folder: string): LiveEntry[] =>
    liveNamesIn(`${root}/${folder}`).flatMap((name) => {
      const path = `${folder}/${name}`;
      if (hasRole('shared', path, unit)) return [];
      if (isSaved(path)) return folders.has(path) ? beneath(path) : [];
      if (!showsMoment(path, unit)) return [];
      return look(path).flatMap((live) => (live.type === 'dir' ? [live, ...beneath(path)] : live));
    });
  if (unit.make !== 'file') return folders.has(unit.name) ? beneath(unit.name) : [];
  if (unit.name.includes('/') && !folders.has(parentOf(unit.name))) return [];
  const unsaved = [unit.name, ...sidecarsOf(unit.name)].filter((path) => !isSaved(path));
  return unsaved.flatMap(look).filter(({ type }) => type === 'file');
}

const liveNamesIn = (dir: string): string[] =>
  bestEffort(() => atPath(dir, (name) => fs.readdirSync(name, 'buffer')))?.map(decodeName) ?? [];

/** A database never gives way to a log that was saved without it. */
async function firstThatStays(strangers: LiveEntry[], unit: Unit, { mayRemove }: UnitRules) {
  for (const live of strangers) if (live.path === unit.name || !(await mayRemove(live))) return live;
  return undefined;
}

interface KeptUnit {
  unit: Unit;
  /** A live member that is of another moment. */
  obstacle: string;
  /** The saved files that it lacks, and does not get. */
  withheld: string[];
}

/** Each of these units is named once, in place of its members. `keptBy` has them by the paths of those. */
function keepLiveUnits(plan: Plan, keptBy: Map<string, KeptUnit>): void {
  plan.missing = plan.missing.filter(({ path, type }) => {
    const kept = keptBy.get(path);
    if (!kept) return true;
    if (plan.replacing.delete(path)) return false;
    if (!hasRole('bound', path, kept.unit)) return true;
    if (type !== 'dir') kept.withheld.push(path);
    return false;
  });
  plan.conflicts = plan.conflicts.filter(({ path }) => !keptBy.has(path));
  for (const { unit, obstacle, withheld } of new Set(keptBy.values())) {
    const reason = `${obstacle === unit.name ? 'it' : obstacle} differs from the saved version`;
    plan.conflicts.push({ path: unit.name, reason });
    if (withheld.length === 1)
      plan.failed.push({ path: withheld[0] as string, reason: `it does not belong with the live ${obstacle}` });
    else if (withheld.length > 1)
      plan.failed.push({
        path: unit.name,
        reason: `${count(withheld.length, 'saved file')} of it do not belong with the live ${obstacle}`,
      });
  }
}
