import fs from 'node:fs';
import { bestEffort, type Omission } from '../../base/errors.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { onDisk, parentOf } from '../../base/names.ts';
import { amend, withPin } from '../../store/amend.ts';
import { type Entry, isCurrent, sameVersion } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { type Manifest, readManifests } from '../../store/manifest.ts';
import { describe, isUnchanged, type LiveEntry } from '../live-entry.ts';
import { readEntry } from '../read-entry.ts';
import { type Difference, holdsContent, type Plan, planRestore } from './plan.ts';
import { type BuildOptions, build } from './write-tree.ts';

export interface RestoreRequest extends BuildOptions {
  /** Must exist, unless this is a dry run. */
  root: string;
  /** The snapshot that `entries` come from. */
  manifest: Manifest;
  entries: Entry[];
  /** Which differing live files give way: none, those that are older saved versions, or all, after saving them. */
  replace: 'nothing' | 'older' | 'all';
  dryRun?: boolean;
}

export interface RestoreResult {
  written: Entry[];
  /** The paths among `written` where something else was before. */
  replaced: string[];
  identical: Entry[];
  conflicts: Omission[];
  failed: Omission[];
  /** The snapshot that holds what was replaced by force. */
  beforeForce?: number;
}

export async function restore(history: History, request: RestoreRequest): Promise<RestoreResult> {
  const { root, manifest, entries, replace } = request;
  const home = manifest.homes.find(({ dir }) => dir === root)?.id;
  const findOlder = olderVersionFinder(history, request);
  let mustSaveFirst = false;
  const plan = await planRestore(root, entries, home, async (difference) => {
    const { entry, live, hasContent } = difference;
    // A power cut soon after a write can leave a file with its time and without its bytes.
    if (
      replace !== 'nothing' &&
      live.type === 'file' &&
      live.size === 0 &&
      entry.size > 0 &&
      live.mtime === entry.mtime
    )
      return true;
    const older = replace === 'older' && !hasContent ? await findOlder(difference) : undefined;
    // A version that is stored only as stale has no snapshot of its own to be fetched from.
    mustSaveFirst ||= replace === 'all' || older?.state === 'stale';
    return replace === 'all' || older !== undefined;
  });
  const { identical, conflicts } = plan;
  if (request.dryRun)
    return { written: plan.missing, replaced: [...plan.replacing.keys()], identical, conflicts, failed: plan.failed };

  const beforeForce = mustSaveFirst ? await saveDisplaced(history, plan, request) : undefined;
  let { written, failed, raced } = await build(history, root, plan, request);
  if (raced.length > 0) {
    // Usually claude has just made `tasks/` again, and its contents can still go in.
    const second = await planRestore(root, raced, home, async () => false);
    const rebuilt = await build(history, root, second, request);
    written = written.concat(rebuilt.written);
    failed = failed.concat(second.failed, rebuilt.failed);
    for (const { path } of [...second.conflicts, ...rebuilt.raced])
      conflicts.push({ path, reason: 'it changed during the restore' });
  }
  const replaced = written.map(({ path }) => path).filter((path) => plan.replacing.has(path));
  return { written, replaced, identical, conflicts, failed: [...plan.failed, ...failed], beforeForce };
}

/** Removes untouched copies of what the session has since deleted in another home. The store holds them. */
export function removeStaleCopies(history: History, root: string, home: number, entries: Entry[]): void {
  const current = new Set(entries.filter(isCurrent).map((entry) => entry.path));
  const lookAt = (path: string): LiveEntry | undefined => {
    const stats =
      !path.includes('/') || lookAt(parentOf(path))?.type === 'dir'
        ? lstatIfPresent(onDisk(`${root}/${path}`))
        : undefined;
    return stats && describe(path, stats);
  };
  for (const entry of entries.filter(({ state, path }) => state === 'stale' && !current.has(path)).reverse()) {
    bestEffort(() => {
      const live = lookAt(entry.path);
      if (!live || !isUnchanged(live, entry, home) || !entry.chunks.every((id) => history.data.locate(id))) return;
      (entry.type === 'dir' ? fs.rmdirSync : fs.unlinkSync)(onDisk(`${root}/${entry.path}`));
    });
  }
}

/** What the snapshot's save had to leave out, unless the live folder has it from somewhere else than this restore. */
export function unsavedPaths(manifest: Manifest, root: string, { written }: RestoreResult): Omission[] {
  const restored = new Set(manifest.skipped.length > 0 ? written.map(({ path }) => path) : []);
  return manifest.skipped.flatMap((skip) => {
    if (restored.has(skip.path)) return { ...skip, reason: `this is an older version, because ${skip.reason}` };
    return bestEffort(() => lstatIfPresent(onDisk(`${root}/${skip.path}`))) ? [] : skip;
  });
}

/** The mtime must match too: the same bytes with a new mtime are somebody's deliberate return to them. */
function olderVersionFinder(
  history: History,
  { root, manifest }: RestoreRequest,
): (difference: Difference) => Promise<Entry | undefined> {
  let saved: Map<string, Entry[]> | undefined;
  const keyOf = ({ path, mtime }: Entry | LiveEntry): string => `${mtime}/${path}`;
  return async ({ entry, live }) => {
    if (!saved) {
      saved = new Map();
      const earlier = readManifests(history.sessionStore).filter(({ number }) => number <= manifest.number);
      for await (const { entries } of history.allEntries(earlier)) {
        for (const version of entries) saved.set(keyOf(version), [...(saved.get(keyOf(version)) ?? []), version]);
      }
    }
    const versions = saved.get(keyOf(live)) ?? [];
    for (const version of [...versions.filter(isCurrent), ...versions.filter(({ state }) => state === 'stale')]) {
      if (sameVersion(version, entry) || !(await holdsContent(root, live, version))) continue;
      if (await history.isIntact(version)) return version;
    }
    return undefined;
  };
}

/** Any failure here stops the restore before it has replaced anything. */
async function saveDisplaced(
  history: History,
  plan: Plan,
  { root, minFreeSpace }: RestoreRequest,
): Promise<number | undefined> {
  const manifest = await amend(
    history.sessionStore,
    { minFreeSpace, reuse: false },
    async ({ draft, manifest, entries }) => {
      for (const live of plan.replacing.values()) {
        entries.push({ ...(await readEntry(root, live, 0, draft)), hardlink: undefined, seen: [], state: 'displaced' });
      }
      return { entries, fields: { cause: 'before force', pinned: withPin(manifest, draft.number) } };
    },
  );
  return manifest?.number;
}
