// Decides what in a live folder may go. Changes nothing.

import fs from 'node:fs';
import type { Config } from '../../base/config.ts';
import { ifExpected, type Omission } from '../../base/errors.ts';
import { lstatIfPresent, readableNamesIn } from '../../base/files.ts';
import { groupBy } from '../../base/lists.ts';
import { onDisk, parentOf } from '../../base/names.ts';
import type { LiveEntry } from '../../snapshot/live-entry.ts';
import { holdsContent } from '../../snapshot/restore/live-content.ts';
import { withParents } from '../../snapshot/restore/plan.ts';
import { registrationOf } from '../../snapshot/restore/worktrees.ts';
import { exclusion, scan } from '../../snapshot/scan.ts';
import { knownAmong, unitOf } from '../../snapshot/units.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';

export interface FreePlan {
  folder: string;
  /** Files and links that may go, by the name of their unit. Those of one unit go together or not at all. */
  units: Map<string, LiveEntry[]>;
  /** The folders that will then be empty, each after those inside it. */
  emptied: string[];
  left: Omission[];
}

export const removesAnything = ({ units, emptied }: FreePlan): boolean => units.size + emptied.length > 0;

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
  const { found, skipped } = await scan(folder, (path, isFolder, unit) => {
    const reason = isExcluded?.(path, isFolder, unit)
      ? 'the exclude setting keeps it out of the store'
      : isFolder && (otherVolume(folder, path) ?? useByGit(`${folder}/${path}`));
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

  const nameOf = unitNamer([...found, ...left]);
  const held = new Set(left.map(({ path }) => nameOf(path)));
  const files = saved.filter(({ type }) => type !== 'dir');
  const units = groupBy(files, ({ path }) => nameOf(path));
  for (const name of units.keys()) {
    if (!held.has(name)) continue;
    units.delete(name);
    leave(name, 'it belongs with a file that stays');
  }

  const staying = new Set([...unsavedFolders, ...left.map(({ path }) => path)]);
  for (const path of staying) staying.add(parentOf(path));
  const emptied = saved.filter(
    ({ type, path }) => type === 'dir' && !staying.has(path) && !units.has(nameOf(path)) && !held.has(nameOf(path)),
  );
  return { folder, units, emptied: emptied.map(({ path }) => path).reverse(), left };
}

/** A file that is in no unit is one by itself. */
export function unitNamer(all: { path: string; type?: string }[]): (path: string) => string {
  const known = knownAmong(all);
  return (path) => unitOf(path, known)?.name ?? path;
}

/** What is mounted there is not the session's to remove. */
const otherVolume = (folder: string, path: string): string | undefined =>
  lstatIfPresent(onDisk(`${folder}/${path}`))?.dev === lstatIfPresent(folder)?.dev
    ? undefined
    : 'it is on another volume';

/** Git drops the registration of a worktree that is missing, and a worktree is of no use without its repository. */
function useByGit(dir: string): string | undefined {
  const registration = registrationOf(dir);
  if (registration && fs.existsSync(registration)) return 'it is a registered git worktree';
  const hasWorktrees = dir.endsWith('.git') && readableNamesIn(`${dir}/worktrees`).length > 0;
  return hasWorktrees ? 'git worktrees are registered in it' : undefined;
}
