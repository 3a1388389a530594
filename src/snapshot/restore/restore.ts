import type { Omission } from '../../base/errors.ts';
import { amend, withPin } from '../../store/amend.ts';
import { type Entry, entriesAt, isCurrent, sameVersion } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { folderAt, type Manifest } from '../../store/manifest.ts';
import { isCutShort } from '../crash-damage.ts';
import type { LiveEntry } from '../live-entry.ts';
import { asLacking } from '../save/commit/versions.ts';
import { isGitLeftover } from '../sqlite-and-git.ts';
import { withoutCollisions } from './collisions.ts';
import { planDatabases, withSidecars } from './databases.ts';
import { liveBlocks, liveTarget } from './live-content.ts';
import { withUsableModes } from './modes.ts';
import { savedVersionOf, versionFinder } from './older-versions.ts';
import { type Difference, type Placed, type Plan, planRestore, withParents } from './plan.ts';
import { planRemovalOfRefs, planRepositories } from './repositories.ts';
import { planRoom } from './room.ts';
import { type WriteTreeOptions, type WrittenTree, writeTree } from './write-tree.ts';

export interface RestoreRequest extends WriteTreeOptions {
  /** The snapshot that `entries` come from. */
  manifest: Manifest;
  entries: Entry[];
  /**
   * Which differing live files give way: none; older saved versions and what a crash cut short; all, after saving
   * them; or those that a function picks, which are not saved.
   */
  replace: 'nothing' | 'older' | 'all' | ((difference: Difference) => Promise<boolean>);
  /** Goes before the path under which a replaced file is saved, if `root` is not laid out like the session. */
  replacedPrefix?: string;
  dryRun?: boolean;
}

export interface RestoreResult {
  written: Entry[];
  /** The paths among `written` where something else was before. */
  replaced: string[];
  /** Live sidecars and loose refs that did not fit what was restored. */
  removed: string[];
  identical: Entry[];
  /** All that is now on disk as it was saved, with its stats. */
  placed: Placed[];
  conflicts: Omission[];
  failed: Omission[];
  /** The snapshot that holds what was replaced by force. */
  beforeForce?: number;
}

/** Plans, saves what will be replaced, writes, and tries once more where something got in the way. */
export async function restore(history: History, request: RestoreRequest): Promise<RestoreResult> {
  const { root, manifest, dryRun } = request;
  const saved = (await withSidecars(history, manifest, request.entries)).filter(({ path }) => !isGitLeftover(path));
  const wanted = process.platform === 'win32' ? saved : withUsableModes(saved);
  const { entries, collided } = withoutCollisions(root, withParents(wanted), dryRun);
  const { plan, mustSaveFirst } = await makePlan(history, { ...request, entries });
  const beforeForce = mustSaveFirst && !dryRun ? await saveDisplaced(history, plan, request) : undefined;
  const first = dryRun ? asIfWritten(plan) : await writeTree(history, plan, request);
  const result: RestoreResult = {
    written: first.written,
    replaced: first.written.filter(({ path }) => plan.replacing.has(path)).map(({ path }) => path),
    removed: first.removed,
    identical: plan.identical.map(({ entry }) => entry),
    placed: first.placed.concat(plan.identical, [...plan.folders.values()]),
    conflicts: plan.conflicts,
    failed: collided.concat(plan.failed, first.failed),
    beforeForce,
  };
  if (first.raced.length > 0) await retry(history, { ...request, entries: first.raced }, result);
  return result;
}

async function makePlan(history: History, request: RestoreRequest): Promise<{ plan: Plan; mustSaveFirst: boolean }> {
  const { root, manifest, entries, replace } = request;
  const versionsOf = versionFinder(history, manifest);
  let isAnyStale = false;
  const isOlder = async (live: LiveEntry, entry?: Entry): Promise<boolean> => {
    const others = (await versionsOf(live.path)).filter((version) => !entry || !sameVersion(version, entry));
    const older = await savedVersionOf(history, root, live, others);
    // A version that is stored only as stale has no snapshot of its own to be fetched from.
    isAnyStale ||= older?.state === 'stale';
    return older !== undefined;
  };
  const mayReplace = async (difference: Difference): Promise<boolean> => {
    const { entry, live, hasContent } = difference;
    if (typeof replace === 'function') return replace(difference);
    if (replace !== 'older' || hasContent) return replace === 'all';
    return (await isCutShort(history, `${root}/${live.path}`, live, entry)) || isOlder(live, entry);
  };
  const mayRemove = async (live: LiveEntry): Promise<boolean> =>
    replace === 'all' || (replace === 'older' && (await isOlder(live)));

  const plan = await planRestore(root, entries, folderAt(manifest, root)?.id, mayReplace);
  await planDatabases(history, plan, { root, entries, mayRemove });
  await (replace === 'all' ? planRemovalOfRefs : planRepositories)(history, manifest, plan, root);
  planRoom(plan, root, request.minFreeSpace);
  return { plan, mustSaveFirst: plan.replacing.size > 0 && (replace === 'all' || isAnyStale) };
}

function asIfWritten({ missing, replacing }: Plan): WrittenTree {
  const removed = [...replacing.keys()].filter((path) => entriesAt(missing, path).length === 0);
  return { written: missing, placed: [], removed, failed: [], raced: [] };
}

/** Usually claude has just made `tasks/` again, and its contents can still go in. */
async function retry(history: History, request: RestoreRequest, result: RestoreResult): Promise<void> {
  const entries = withParents(await withSidecars(history, request.manifest, request.entries));
  const { plan } = await makePlan(history, { ...request, entries, replace: 'nothing' });
  const { written, placed, failed, raced } = await writeTree(history, plan, request);
  result.written = result.written.concat(written);
  result.placed = result.placed.concat(placed);
  result.failed = result.failed.concat(plan.failed, failed);
  for (const { path } of [...plan.conflicts, ...raced])
    result.conflicts.push({ path, reason: 'it changed during the restore' });
}

/** Any failure here stops the restore before it has replaced anything. */
async function saveDisplaced(history: History, plan: Plan, request: RestoreRequest): Promise<number | undefined> {
  const { root, minFreeSpace, replacedPrefix = '' } = request;
  // A sidecar is of use only with its database, even if that is not replaced.
  const inUnits = new Set(plan.units.filter((unit) => unit.some((path) => plan.replacing.has(path))).flat());
  const companions = plan.identical.map(({ live }) => live).filter(({ path }) => inUnits.has(path));
  const saved = await amend(history.sessionStore, { minFreeSpace, reuse: false }, async (base) => {
    const { draft, manifest, entries } = base;
    const displaced = [...plan.replacing.values(), ...companions];
    const notLive = new Set([...inUnits].map((path) => replacedPrefix + path));
    for (const { path } of displaced) notLive.delete(replacedPrefix + path);
    entries.push(...entries.filter((entry) => isCurrent(entry) && notLive.has(entry.path)).map(asLacking));
    for (const live of displaced) {
      const { path, type, mode, mtime, sparse } = live;
      const target = type === 'link' ? liveTarget(root, live) : undefined;
      const entry: Entry = {
        path: replacedPrefix + path,
        type,
        mode,
        mtime,
        size: 0,
        chunks: [],
        target,
        sparse,
        seen: [],
        state: 'displaced',
      };
      for await (const block of type === 'file' ? liveBlocks(root, live) : []) {
        entry.chunks.push(...(await draft.addBlock(block)));
        entry.size += block.length;
      }
      entries.push(entry);
    }
    return { entries, fields: { cause: 'before force', pinned: withPin(manifest, draft.number) } };
  });
  return saved?.number;
}
