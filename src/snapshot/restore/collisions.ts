// The usual volumes of macOS and Windows take names that differ only in case or Unicode form for one name.
import fs from 'node:fs';
import { bestEffort, type Omission } from '../../base/errors.ts';
import { removeTree } from '../../base/files.ts';
import { onDisk, parentOf } from '../../base/names.ts';
import { type Entry, entriesAt } from '../../store/entry.ts';
import { makeStagingFolder } from './staging.ts';

const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

/** The same for any two names that some volume takes for one. */
const loosest = (name: string): string => name.normalize('NFD').toUpperCase().toLowerCase();

/**
 * Of the names that the volume at `root` cannot tell apart, keeps the newest. A folder is as new as the newest file in
 * it, and is never merged into another. `entries` are sorted by path.
 */
export function withoutCollisions(
  root: string,
  entries: Entry[],
  dryRun = false,
): { entries: Entry[]; collided: Omission[] } {
  const groups = lookalikes(entries);
  if (groups.length === 0) return { entries, collided: [] };
  const newest = newestAt(entries, new Set(groups.flat().map(({ path }) => path)));
  // A rename keeps the mtime and moves the ctime.
  const ctimeOf = ({ seen }: Entry): number => Math.max(0, ...seen.map(([, ctime = 0]) => ctime));
  const byNewness = (a: Entry, b: Entry): number =>
    (newest.get(b.path) ?? 0) - (newest.get(a.path) ?? 0) || ctimeOf(b) - ctimeOf(a);
  const reasons = new Map<string, string>();
  for (const group of groups) {
    const paths = group.sort(byNewness).map(({ path }) => path);
    for (const [loser, winner] of dryRun ? presumedLosers(paths) : losersOn(root, paths))
      reasons.set(loser, `this volume does not tell ${nameOf(loser)} from ${nameOf(winner)}, which is newer`);
  }
  const collided: Omission[] = [];
  const kept = entries.filter(({ path }) => {
    const reason = reasons.get(parentOf(path)) ?? reasons.get(path);
    if (!reason) return true;
    reasons.set(path, reason);
    collided.push({ path, reason });
    return false;
  });
  return { entries: kept, collided };
}

function lookalikes(entries: Entry[]): Entry[][] {
  const groups = new Map<string, Entry[]>();
  for (const entry of entries) {
    // Most names are in their loosest form already, and are looked up from the others.
    if (!/[A-Z\u0080-\uffff][^/]*$/.test(entry.path)) continue;
    const name = nameOf(entry.path);
    const key = entry.path.slice(0, -name.length) + loosest(name);
    if (key !== entry.path) groups.set(key, [...(groups.get(key) ?? entriesAt(entries, key)), entry]);
  }
  return [...groups.values()].filter((group) => group.length > 1);
}

/** The newest mtime at or under each of `paths`. */
function newestAt(entries: Entry[], paths: Set<string>): Map<string, number> {
  const newest = new Map<string, number>();
  for (const { path, mtime } of entries) {
    for (let at = path; at; at = parentOf(at)) if (paths.has(at)) newest.set(at, Math.max(mtime, newest.get(at) ?? 0));
  }
  return newest;
}

/** Asks the volume itself, by making each name in turn. Pairs each path that is taken with the one that took it. */
function losersOn(root: string, paths: string[]): [string, string][] {
  const dir = makeStagingFolder(root);
  try {
    return paths.flatMap((path, index): [string, string][] => {
      const file = onDisk(`${dir}/${nameOf(path)}`);
      const taker = bestEffort(() => fs.readFileSync(file, 'utf8'));
      if (taker !== undefined) return [[path, paths[Number(taker)] as string]];
      bestEffort(() => fs.writeFileSync(file, String(index)));
      return [];
    });
  } finally {
    removeTree(dir);
  }
}

/** A dry run may not write, so it goes by what is usual on this system. */
const presumedLosers = ([first = '', ...others]: string[]): [string, string][] =>
  process.platform === 'linux' ? [] : others.map((path) => [path, first]);
