// Decides what in a live folder may go. Changes nothing.

import fs from 'node:fs';
import type { Config } from '../../base/config.ts';
import { ifExpected, type Omission } from '../../base/errors.ts';
import { readableNamesIn } from '../../base/files.ts';
import { groupBy } from '../../base/lists.ts';
import { parentOf } from '../../base/names.ts';
import type { LiveEntry } from '../../snapshot/live-entry.ts';
import { holdsContent } from '../../snapshot/restore/live-content.ts';
import { withParents } from '../../snapshot/restore/plan.ts';
import { registrationOf } from '../../snapshot/restore/worktrees.ts';
import { exclusion, scan } from '../../snapshot/scan.ts';
import { databaseOf, repositoryOf } from '../../snapshot/sqlite-and-git.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';

export interface FreePlan {
  folder: string;
  /** Files and links that may go. Those of one unit go together or not at all. */
  units: LiveEntry[][];
  /** The folders that will then be empty, each after those inside it. */
  emptied: string[];
  left: Omission[];
}

export type IsSaved = (live: LiveEntry) => Promise<boolean>;

/** Compares bytes, since times can miss a write. Adds the chunks that it relied on to `chunks`. */
export function matchesStore(folder: string, entries: Entry[], chunks: Set<string>): IsSaved {
  const saved = [...withParents(entries.filter(isCurrent)), ...entries.filter(({ state }) => state === 'stale')];
  const versions = groupBy(saved, ({ path }) => path);
  return async (live) => {
    for (const entry of versions.get(live.path) ?? []) {
      if (entry.type !== live.type) continue;
      if (live.type !== 'dir' && !(entry.mode === live.mode && (await holdsContent(folder, live, entry)))) continue;
      for (const id of entry.chunks) chunks.add(id);
      return true;
    }
    return false;
  };
}

export const wouldBeSaved =
  ({ maxFileSize }: Config): IsSaved =>
  async ({ size }) =>
    size <= maxFileSize;

export async function planFreeing(folder: string, { exclude }: Config, isSaved: IsSaved): Promise<FreePlan> {
  const left: Omission[] = [];
  const leave = (path: string, reason: string): void => void left.push({ path, reason, harmless: true });
  const isExcluded = await exclusion(exclude);
  const { found, skipped } = await scan(folder, (path, isFolder) => {
    const reason = isExcluded?.(path, isFolder)
      ? 'the exclude setting keeps it out of the store'
      : isFolder && useByGit(`${folder}/${path}`);
    if (reason) leave(path, reason);
    return Boolean(reason);
  });
  for (const { path, reason } of skipped) leave(path === '.' ? '' : path, reason);

  const saved: LiveEntry[] = [];
  const unsavedFolders: string[] = [];
  for (const live of found) {
    if (await isSaved(live).catch(ifExpected(false))) saved.push(live);
    else if (live.type === 'dir') unsavedFolders.push(live.path);
    else leave(live.path, 'it is not saved as it is now');
  }

  const unitOf = unitNamer([...found, ...left]);
  const held = new Set(left.map(({ path }) => unitOf(path)));
  const files = saved.filter(({ type }) => type !== 'dir');
  const units = groupBy(files, ({ path }) => unitOf(path));
  for (const [name, [first]] of units) {
    if (!held.has(name)) continue;
    units.delete(name);
    leave(repositoryOf(first.path) ?? first.path, 'it belongs with a file that stays');
  }

  const staying = new Set([...unsavedFolders, ...left.map(({ path }) => path)]);
  for (const path of staying) staying.add(parentOf(path));
  const emptied = saved.filter(
    ({ type, path }) => type === 'dir' && !staying.has(path) && !units.has(unitOf(path)) && !held.has(unitOf(path)),
  );
  return { folder, units: [...units.values()], emptied: emptied.map(({ path }) => path).reverse(), left };
}

/** Names the unit that a path is part of: a repository, a database with its sidecars, or the file alone. */
export function unitNamer(all: { path: string }[]): (path: string) => string {
  const paths = new Set(all.map(({ path }) => path));
  return (path) => {
    const database = databaseOf(path);
    return repositoryOf(path) ?? (database && paths.has(database) ? database : path);
  };
}

/** Git drops the registration of a worktree that is missing, and a worktree is of no use without its repository. */
function useByGit(dir: string): string | undefined {
  const registration = registrationOf(dir);
  if (registration && fs.existsSync(registration)) return 'it is a registered git worktree';
  const hasWorktrees = dir.endsWith('.git') && readableNamesIn(`${dir}/worktrees`).length > 0;
  return hasWorktrees ? 'git worktrees are registered in it' : undefined;
}
