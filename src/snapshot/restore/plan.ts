import { type Omission, reasonOf } from '../../base/errors.ts';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { largest } from '../../base/lists.ts';
import { byPath, isWritableName, parentOf } from '../../base/names.ts';
import { MINUTE } from '../../base/units.ts';
import { ctimeIn, type Entry, folderEntry } from '../../store/entry.ts';
import { describe, isUnchanged, type LiveEntry } from '../live-entry.ts';
import type { Unit } from '../units.ts';
import { endsInZero, holdsContent } from './live-content.ts';
import { statsAt } from './long-paths.ts';

/** A saved entry, and what lies at its path. */
export interface Placed {
  readonly entry: Entry;
  readonly live: LiveEntry;
}

/** A restore holds one for each file, so the usual one keeps only what its entry does not say. */
export function placedAs(entry: Entry, live: LiveEntry): Placed {
  const isPlain = !live.hardlink && !live.sparse;
  const isAsSaved = live.mode === entry.mode && live.mtime === entry.mtime && live.size === entry.size;
  return isPlain && isAsSaved ? new AsSaved(entry, live) : { entry, live };
}

class AsSaved implements Placed {
  readonly entry: Entry;
  private readonly ctime: number;
  private readonly inode: number;

  constructor(entry: Entry, { ctime, inode }: LiveEntry) {
    this.entry = entry;
    this.ctime = ctime;
    this.inode = inode;
  }

  get live(): LiveEntry {
    const { path, type, mode, mtime, size } = this.entry;
    return { path, type, mode, mtime, size, ctime: this.ctime, inode: this.inode };
  }
}

/** A live path that is not what the snapshot has. */
export interface Difference extends Placed {
  /** Only its mode differs. */
  hasContent: boolean;
}

export interface PlannedUnit extends Unit {
  /** The paths that change together or not at all, sorted. */
  paths: string[];
  /** Those of them that the snapshot has. The others are only removed. */
  saved: string[];
}

export interface Plan {
  /** Sorted by path. Each one's parent is a real folder on disk, or comes earlier in this list. */
  missing: Entry[];
  /** Live files that give way. One whose path is not in `missing` is a stranger in a unit, and is only removed. */
  replacing: Map<string, LiveEntry>;
  /** Files and links that are there already. */
  identical: Placed[];
  /** Folders that are there already. */
  folders: Map<string, Placed>;
  units: PlannedUnit[];
  conflicts: Omission[];
  failed: Omission[];
}

const NOUNS = { file: 'file', dir: 'folder', link: 'link' };

/** Compares `entries`, as `withParents` gives them, with the disk. It writes nothing and never looks through a link. */
export async function planRestore(
  root: string,
  entries: Entry[],
  folderId: number | undefined,
  mayReplace: (difference: Difference) => Promise<boolean>,
): Promise<Plan> {
  const plan: Plan = {
    missing: [],
    replacing: new Map(),
    identical: [],
    folders: new Map(),
    units: [],
    conflicts: [],
    failed: [],
  };
  const newFolders = new Set<string>();
  const isAsSeen = stampChecker(root, entries, folderId);
  for (const entry of entries) {
    if (needsBreak()) await takeBreak();
    const { path } = entry;
    const parent = parentOf(path);
    const isParentLive = parent === '' || plan.folders.has(parent);
    try {
      if (!isWritableName(path)) throw new Error('Windows does not allow its name');
      if (!isParentLive && !newFolders.has(parent)) throw new Error('something else is in place of its folder');
      const stats = isParentLive ? statsAt(`${root}/${path}`) : undefined;
      const live = stats && describe(path, stats);
      if (live?.type === 'dir' && entry.type === 'dir') {
        plan.folders.set(path, placedAs(entry, live));
        continue;
      }
      const hasContent = live !== undefined && (isAsSeen(live, entry) || (await holdsContent(root, live, entry)));
      const isSame = hasContent && (live.type === 'link' || live.mode === entry.mode);
      const givesWay = !isSame && live && live.type !== 'dir' && (await mayReplace({ entry, live, hasContent }));
      if (hasContent && !givesWay) plan.identical.push(placedAs(entry, live));
      else if (stats && !givesWay) {
        const isAlike = live?.type === entry.type;
        const reason = isAlike
          ? 'it differs from the saved version'
          : `it is not the ${NOUNS[entry.type]} that was saved`;
        plan.conflicts.push({ path, reason });
      } else {
        if (stats && live) plan.replacing.set(path, { ...live, hardlink: stats.nlink > 1 ? path : undefined });
        if (entry.type === 'dir') newFolders.add(path);
        plan.missing.push(entry);
      }
    } catch (error) {
      plan.failed.push({ path, reason: reasonOf(error) });
    }
  }
  return plan;
}

/** A power cut can zero what was written just before it and leave the stamp, so the last files get a closer look. */
function stampChecker(root: string, entries: Entry[], folderId: number | undefined) {
  if (folderId === undefined) return () => false;
  const lastWrite = largest(entries, (entry) => ctimeIn(entry, folderId));
  const mayBeZeroed = (live: LiveEntry): boolean => lastWrite - live.ctime < 1000 * MINUTE && endsInZero(root, live);
  return (live: LiveEntry, entry: Entry): boolean => isUnchanged(live, entry, folderId) && !mayBeZeroed(live);
}

/** One entry for each path, sorted, with the folders that the listing leaves out. */
export function withParents(entries: Entry[]): Entry[] {
  const folders = new Set(entries.filter(({ type }) => type === 'dir').map(({ path }) => path));
  const implied: Entry[] = [];
  for (const { path } of entries) {
    for (let above = parentOf(path); above && !folders.has(above); above = parentOf(above)) {
      folders.add(above);
      implied.push(folderEntry(above));
    }
  }
  // The sort is stable, so what is listed wins over an implied folder of the same name.
  const sorted = implied.concat(entries).sort(byPath);
  return sorted.filter(({ path }, index) => path !== sorted[index + 1]?.path);
}

/** Takes the files that have a reason against them out of `plan`, and names them as failed. */
export function withhold(plan: Plan, reasonAgainst: (entry: Entry) => string | undefined): void {
  plan.missing = plan.missing.filter((entry) => {
    const reason = reasonAgainst(entry);
    if (!reason) return true;
    plan.failed.push({ path: entry.path, reason });
    plan.replacing.delete(entry.path);
    return false;
  });
}
