import fs from 'node:fs';
import { type Omission, reasonOf } from '../../base/errors.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { byPath, decodeName, isWritableName, onDisk, parentOf } from '../../base/names.ts';
import { cut } from '../../store/draft.ts';
import { type Entry, folderEntry, sameContent } from '../../store/entry.ts';
import { sha256 } from '../../store/seal.ts';
import { describe, isUnchanged, type LiveEntry } from '../live-entry.ts';
import { readEntry, type Sink } from '../read-entry.ts';

/** A live path that is not what the snapshot has. */
export interface Difference {
  entry: Entry;
  live: LiveEntry;
  /** Only its mode differs. */
  hasContent: boolean;
}

export interface Plan {
  /** Sorted by path. Each one's parent is a real folder on disk, or comes earlier in this list. */
  missing: Entry[];
  /** Each one is in `missing` too. */
  replacing: Map<string, LiveEntry>;
  identical: Entry[];
  conflicts: Omission[];
  failed: Omission[];
}

const hashOnly: Sink = { addBlock: async (block) => cut(block).map(sha256) };

/** Whether a live file or link has the content of `entry`. */
export async function holdsContent(root: string, live: LiveEntry, entry: Entry): Promise<boolean> {
  if (live.type !== entry.type || live.size !== entry.size) return false;
  if (live.type === 'link')
    return decodeName(fs.readlinkSync(onDisk(`${root}/${live.path}`), 'buffer')) === entry.target;
  return sameContent(await readEntry(root, live, 0, hashOnly), entry);
}

/** Compares `entries` with the disk and writes nothing. It never looks through a link. */
export async function planRestore(
  root: string,
  entries: Entry[],
  home: number | undefined,
  mayReplace: (difference: Difference) => Promise<boolean>,
): Promise<Plan> {
  const plan: Plan = { missing: [], replacing: new Map(), identical: [], conflicts: [], failed: [] };
  const folders = new Map<string, 'live' | 'missing'>([['', 'live']]);
  for (const entry of withParents(entries)) {
    const { path } = entry;
    const parent = folders.get(parentOf(path));
    if (!parent || !isWritableName(path)) {
      plan.failed.push({
        path,
        reason: parent ? 'this system does not allow its name' : 'something else is in place of its folder',
      });
      continue;
    }
    try {
      const stats = parent === 'live' ? lstatIfPresent(onDisk(`${root}/${path}`)) : undefined;
      const live = stats && describe(path, stats);
      if (live?.type === 'dir' && entry.type === 'dir') {
        folders.set(path, 'live');
        continue;
      }
      const hasContent =
        live !== undefined && (isUnchanged(live, entry, home) || (await holdsContent(root, live, entry)));
      const isSame = hasContent && (live.type === 'link' || live.mode === entry.mode);
      const givesWay = !isSame && live && live.type !== 'dir' && (await mayReplace({ entry, live, hasContent }));
      if (hasContent && !givesWay) {
        plan.identical.push(entry);
        continue;
      }
      if (stats && !givesWay) {
        const isAlike = live?.type === entry.type;
        plan.conflicts.push({
          path,
          reason: isAlike ? 'it differs from the saved version' : `it is not the ${NOUNS[entry.type]} that was saved`,
        });
        continue;
      }
      if (stats && live) plan.replacing.set(path, { ...live, hardlink: stats.nlink > 1 ? path : undefined });
      if (entry.type === 'dir') folders.set(path, 'missing');
      plan.missing.push(entry);
    } catch (error) {
      plan.failed.push({ path, reason: reasonOf(error) });
    }
  }
  return plan;
}

const NOUNS = { file: 'file', dir: 'folder', link: 'link' };

/** One entry for each path, sorted, with the folders that the listing leaves out. */
export function withParents(entries: Entry[]): Entry[] {
  const all = new Map(entries.map((entry) => [entry.path, entry]));
  for (const path of all.keys()) {
    const parent = parentOf(path);
    if (parent && !all.has(parent)) all.set(parent, folderEntry(parent));
  }
  return [...all.values()].sort(byPath);
}
