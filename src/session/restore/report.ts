import fs from 'node:fs';
import { bestEffort, isSerious, type Omission } from '../../base/errors.ts';
import { largest, sum } from '../../base/lists.ts';
import { isAtOrUnder, onDisk } from '../../base/names.ts';
import { statsAt } from '../../snapshot/restore/long-paths.ts';
import type { RestoreResult } from '../../snapshot/restore/restore.ts';
import { membersOf } from '../../snapshot/restore/saved-units.ts';
import type { PrunedWorktree } from '../../snapshot/restore/worktrees.ts';
import { knownAmong, unitOf } from '../../snapshot/units.ts';
import { type Entry, entriesAt, isAttached, isCurrent, isSpare, spareName, totalsOf } from '../../store/entry.ts';
import type { Manifest } from '../../store/manifest.ts';
import type { ConversationReport } from '../conversation/restore.ts';

/** A restored file, tree or repository that is not as it was at the moment of the snapshot. */
export interface DatedFile {
  path: string;
  /** `older`: it had changed, and no whole copy of that was had. `writing`: it may be unfinished. */
  kind: 'older' | 'writing';
  /** When this version was written, in milliseconds. */
  time: number;
  /** The path under which the torn newer copy, or the earlier finished one, can be fetched. */
  spare?: string;
}

/** What came back for one session, across all the folders that it uses. */
export class RestoreReport {
  manifest: Manifest | undefined;
  savedAt: number | undefined;
  /** What was written into the folder that was asked for, with its count of files and their size. */
  written: Entry[] = [];
  files = 0;
  bytes = 0;
  replaced: string[] = [];
  /** Live files of a database or a repository that its saved moment did not have. */
  removed: string[] = [];
  unchanged = 0;
  /** The snapshot that holds what was replaced or removed. */
  beforeForce: number | undefined;
  /** Live files that differ from the snapshot, and were kept. */
  kept: Omission[] = [];
  failed: Omission[] = [];
  /** What the snapshot's save had to leave out. */
  unsaved: Omission[] = [];
  /** For a snapshot that was picked: the live files that it lacks, which were left alone. */
  left = 0;
  dated: DatedFile[] = [];
  prunedWorktrees: PrunedWorktree[] = [];
  conversation: ConversationReport | undefined;
  /** Files written anywhere else. */
  elsewhere = 0;
  /** Earlier folders that hold a copy. */
  oldFolders: string[] = [];
  problems: string[] = [];
  /** Files that only the transcript has. */
  salvageable = 0;

  /** `listing` has all versions in `manifest`, sorted by path. */
  addMain(manifest: Manifest, listing: Entry[], result: RestoreResult): void {
    const { written, replaced, removed, beforeForce } = result;
    Object.assign(this, totalsOf(written), { manifest, written, replaced, removed, beforeForce });
    this.savedAt = manifest.savedAt;
    this.unchanged = result.identical.length;
    this.kept = result.conflicts;
    this.failed = result.failed.concat(this.failed);
    this.dated = datedFiles(manifest, listing, written);
  }
}

/**
 * `listing` has all versions in `manifest`, sorted by path. A unit is named once, in place of its members. Like a folder
 * with unsaved changes, it is as old as its newest file.
 */
export function datedFiles({ pending = [] }: Manifest, listing: Entry[], written: Entry[]): DatedFile[] {
  const spares = new Map(listing.filter(isSpare).map((entry) => [entry.path, entry]));
  if (pending.length + spares.size === 0 && !written.some(({ writing }) => writing)) return [];
  const [unread, known] = [new Set(pending), knownAmong(listing)];
  const withContents = (entry: Entry): Entry[] =>
    entry.type === 'dir' ? written.filter(({ path }) => isAtOrUnder(path, entry.path)) : [entry];
  const dated = new Map<string, DatedFile>();
  for (const entry of written) {
    const unit = unitOf(entry.path, known);
    const path = unit?.name ?? entry.path;
    const spare = spares.get(path);
    const isOlder = spare?.state === 'torn' || unread.has(path) || unread.has(entry.path);
    if (dated.has(path) || !(isOlder || entry.writing)) continue;
    const parts = unit ? membersOf(unit, listing).filter(isCurrent) : withContents(entry);
    const time = Math.floor(largest(parts, ({ mtime }) => mtime) / 1000);
    if (entry.type === 'file' || time > 0)
      dated.set(path, { path, kind: isOlder ? 'older' : 'writing', time, spare: spare && spareName(spare) });
  }
  return [...dated.values()];
}

const NOT_REACHED = 'it was new, and had not yet been saved whole';

/** What the snapshot's save left out or left for later, unless the folder has it from somewhere else than this restore. */
export function unsavedPaths({ skipped, pending = [] }: Manifest, root: string, written: Entry[]): Omission[] {
  const restored = new Set(skipped.length + pending.length > 0 ? written.map(({ path }) => path) : []);
  const isMissing = (path: string): boolean =>
    path === '.' ? written.length > 0 : !bestEffort(() => statsAt(`${root}/${path}`));
  // A folder is saved ahead of what is in it.
  const cameBackEmpty = (folder: string): boolean =>
    restored.has(folder) && !written.some(({ path, type }) => type !== 'dir' && isAtOrUnder(path, folder));
  const leftOut = skipped.flatMap((skip) => {
    if (restored.has(skip.path)) return { ...skip, reason: `this is an older version, because ${skip.reason}` };
    return isAttached(skip.path) || isMissing(skip.path) ? skip : [];
  });
  const unreached = pending
    .filter((path) => !isAttached(path) && (cameBackEmpty(path) || (!restored.has(path) && isMissing(path))))
    .filter((path) => !leftOut.some((skip) => skip.path === path && isSerious(skip)))
    .map((path) => ({ path, reason: path === '.' ? 'more files were waiting than are named here' : NOT_REACHED }));
  return [...leftOut, ...unreached];
}

/** How many files lie in the live `folders` that `tree`, which is sorted by path, does not have. */
export function countOthers(root: string, folders: string[], tree: Entry[], ignored: string[]): number {
  const countIn = (folder: string): number =>
    sum(bestEffort(() => fs.readdirSync(onDisk(`${root}/${folder}`), { withFileTypes: true })) ?? [], (item) => {
      const path = `${folder}/${item.name}`;
      if (entriesAt(tree, path).length > 0 || ignored.includes(path)) return 0;
      return item.isDirectory() ? countIn(path) : 1;
    });
  return sum(folders, countIn);
}
