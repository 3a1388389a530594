// Joins a tree from another machine to a listing. Of two versions of a path the newer wins.

import type { Omission } from '../../base/errors.ts';
import { groupBy } from '../../base/lists.ts';
import { parentOf } from '../../base/names.ts';
import {
  currentByPath,
  type Entry,
  isAttached,
  isCurrent,
  obstacleFinder,
  sameContent,
  sameVersion,
} from '../../store/entry.ts';
import { mayBeDatabase } from '../restore/databases.ts';
import { supersede, withdraw } from '../save/commit/reconcile.ts';
import { changedAt } from '../save/commit/versions.ts';
import { databaseOf, isGitState, repositoryOf } from '../sqlite-and-git.ts';
import type { Deletion } from './index-file.ts';

const OURS_IS_NEWER = 'the store has a newer version';

export interface Merged {
  entries: Entry[];
  conflicts: Omission[];
  /** Our files that gave way to theirs, or to their deletion. */
  replaced: string[];
}

export function mergeNewer(entries: Entry[], incoming: Entry[], deleted: Deletion[] = []): Merged {
  const current = entries.filter(isCurrent);
  const ours = currentByPath(entries);
  const databases = new Set([...current, ...incoming].filter(mayBeDatabase).map(({ path }) => path));
  const unitOf = (path: string): string => [databaseOf(path) ?? path].find((owner) => databases.has(owner)) ?? path;
  const [ourTime, theirTime, deletedTime] = [
    timesOf(current, unitOf),
    timesOf(incoming, unitOf),
    timesOf(deleted, unitOf),
  ];
  const isTheirsNewer = (path: string): boolean => (theirTime(path) ?? -Infinity) >= (ourTime(path) ?? -Infinity);

  const conflicts: Omission[] = [];
  const refuse = ({ path, type }: Entry): false => {
    if (type !== 'dir' || ours.has(path)) conflicts.push({ path, reason: OURS_IS_NEWER });
    return false;
  };
  const obstacleTo = obstacleFinder(current.filter(({ path }) => !isTheirsNewer(path)));
  const accepted = incoming.filter((entry) => {
    const rival = ours.get(entry.path);
    if (rival && sameVersion(rival, entry)) return false;
    if (obstacleTo(entry.path)) return refuse(entry);
    if (rival?.type === 'dir' && entry.type === 'dir') return true;
    const repository = !rival && entry.type !== 'dir' && isGitState(entry.path) && repositoryOf(entry.path);
    if (isTheirsNewer(repository || entry.path)) return true;
    return rival && sameContent(rival, entry) ? false : refuse(entry);
  });

  // What their program removed must go, or an old log would lie beside a new database, and an old ref hide a packed one.
  const theirs = new Set(incoming.map(({ path }) => path));
  const superseded = current.filter(({ path, type }) => {
    const owner = type !== 'dir' && !theirs.has(path) && (isGitState(path) ? repositoryOf(path) : unitOf(path));
    return owner && theirs.has(owner) && (theirTime(owner) ?? 0) > (ourTime(owner) ?? 0);
  });
  // A repository or a database goes whole or stays whole. Only a ctime shows a file that `tar` or `mv` has put back.
  const groupOf = (path: string): string => repositoryOf(path) ?? unitOf(path);
  const deletions = groupBy(deleted, ({ path }) => groupOf(path));
  const removed = [...groupBy(current, ({ path }) => groupOf(path))].flatMap(([group, members]) => {
    const deletedAt = deletions.get(group)?.reduce((last, { deletedAt }) => Math.max(last, deletedAt), 0);
    if (!deletedAt || theirs.has(group) || isAttached(group)) return [];
    const hasMovedOn =
      (ourTime(group) ?? 0) > (deletedTime(group) ?? 0) || members.some((entry) => changedAt(entry) > deletedAt * 1000);
    return hasMovedOn ? [] : members;
  });
  const gone = new Set(superseded.concat(removed).map(({ path }) => path));
  const replaced = accepted.filter((entry) => !sameContent(ours.get(entry.path) ?? entry, entry));
  return {
    entries: supersede(withdraw(entries, gone, Date.now()), accepted),
    conflicts,
    replaced: [...gone, ...replaced.map(({ path }) => path)].filter((path) => ours.get(path)?.type !== 'dir').sort(),
  };
}

/** When a path last changed. A folder is as new as the newest file in it, and a database as its newest sidecar. */
function timesOf(
  tree: Pick<Entry, 'path' | 'mtime'>[],
  unitOf: (path: string) => string,
): (path: string) => number | undefined {
  const times = new Map<string, number>();
  for (const { path, mtime } of tree) {
    for (let at = path; at; at = parentOf(at)) times.set(unitOf(at), Math.max(mtime, times.get(unitOf(at)) ?? mtime));
  }
  return (path) => times.get(unitOf(path));
}
