import type { Omission } from '../../base/errors.ts';
import { amend, withPin } from '../../store/amend.ts';
import { type Entry, isCurrent, sameVersion } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { folderAt, type Manifest } from '../../store/manifest.ts';
import { isCutShort } from '../crash-damage.ts';
import type { LiveEntry } from '../live-entry.ts';
import { asLacking } from '../save/commit/versions.ts';
import { hasRole, isLeftover, knownAmong } from '../units.ts';
import { withoutCollisions } from './collisions.ts';
import { liveBlocks, liveTarget } from './live-content.ts';
import { withUsableModes } from './modes.ts';
import { savedVersionOf, versionFinder } from './older-versions.ts';
import { type Difference, type Placed, type Plan, type PlannedUnit, planRestore, withParents } from './plan.ts';
import { planUnits } from './plan-units.ts';
import { retouched } from './retouch.ts';
import { planRoom } from './room.ts';
import { membersOf, withWholeUnits } from './saved-units.ts';
import { type WriteTreeOptions, type WrittenTree, writeTree } from './write-tree.ts';

export interface RestoreRequest extends WriteTreeOptions {
  /** The snapshot that `entries` come from. */
  manifest: Manifest;
  entries: Entry[];
  /** No unit among `entries` lacks a member, so none is looked for. */
  hasWholeUnits?: boolean;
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
  /** Live members of a unit that its saved moment did not have. */
  removed: string[];
  /** Those that are now as they were saved. */
  units: PlannedUnit[];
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
  const { root, dryRun } = request;
  const { entries, collided } = withoutCollisions(root, await wantedEntries(history, request), dryRun);
  const { plan, mustSaveFirst } = await makePlan(history, { ...request, entries });
  const beforeForce = mustSaveFirst && !dryRun ? await saveDisplaced(history, plan, request) : undefined;
  if (request.replace === 'older' && !dryRun) plan.identical = await retouched(history, plan.identical, request);
  const first = dryRun ? asIfWritten(plan) : await writeTree(history, plan, request);
  const result: RestoreResult = {
    written: first.written,
    replaced: first.written.filter(({ path }) => plan.replacing.has(path)).map(({ path }) => path),
    removed: first.units.flatMap((unit) => removedFrom(unit, plan)),
    units: first.units,
    identical: plan.identical.map(({ entry }) => entry),
    placed: first.placed.concat(plan.identical, [...plan.folders.values()]),
    conflicts: plan.conflicts,
    failed: collided.concat(plan.failed, first.failed),
    beforeForce,
  };
  if (first.raced.length > 0)
    await retry(history, { ...request, entries: withTheirUnits(first.raced, plan, entries) }, result);
  return result;
}

async function wantedEntries(history: History, { manifest, entries, hasWholeUnits }: RestoreRequest): Promise<Entry[]> {
  const whole = hasWholeUnits ? entries : await withWholeUnits(history, manifest, entries);
  // Older stores have some.
  const known = knownAmong(whole);
  const saved = whole.filter(({ path }) => !isLeftover(path, known));
  return withParents(process.platform === 'win32' ? saved : withUsableModes(saved));
}

function removedFrom({ paths, saved }: PlannedUnit, { replacing }: Plan): string[] {
  const kept = new Set(saved);
  return paths.filter((path) => !kept.has(path) && replacing.get(path)?.type !== 'dir');
}

async function makePlan(history: History, request: RestoreRequest): Promise<{ plan: Plan; mustSaveFirst: boolean }> {
  const { root, manifest, entries, replace, replacedPrefix: prefix } = request;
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
  await planUnits(plan, { root, entries, prefix, mayRemove });
  planRoom(plan, root, request.minFreeSpace);
  return { plan, mustSaveFirst: plan.replacing.size > 0 && (replace === 'all' || isAnyStale) };
}

function asIfWritten({ missing, units }: Plan): WrittenTree {
  return { written: missing, placed: [], units, failed: [], raced: [] };
}

function withTheirUnits(raced: Entry[], { units }: Plan, entries: Entry[]): Entry[] {
  const paths = new Set(raced.map(({ path }) => path));
  const touched = units.filter(({ saved }) => saved.some((path) => paths.has(path)));
  return withParents(raced.concat(touched.flatMap((unit) => membersOf(unit, entries))));
}

/** Usually claude has just made `tasks/` again, and its contents can still go in. */
async function retry(history: History, request: RestoreRequest, result: RestoreResult): Promise<void> {
  const { plan } = await makePlan(history, { ...request, replace: 'nothing' });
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
  // A member is of use only with the rest of its unit, even if that is not replaced.
  const units = plan.units.filter(({ paths }) => paths.some((path) => plan.replacing.has(path)));
  const inUnits = new Set(units.flatMap(({ paths }) => paths));
  const companions = plan.identical.map(({ live }) => live).filter(({ path }) => inUnits.has(path));
  const saved = await amend(history.sessionStore, { minFreeSpace, reuse: false }, async (base) => {
    const { draft, manifest, entries } = base;
    const displaced = [...plan.replacing.values(), ...companions];
    const wereLive = new Set(displaced.map(({ path }) => replacedPrefix + path));
    const lacking = units
      .map((unit) => ({ ...unit, name: replacedPrefix + unit.name }))
      .flatMap((unit) => membersOf(unit, entries).filter(({ path }) => hasRole('bound', path, unit)))
      .filter((entry) => isCurrent(entry) && entry.type !== 'dir' && !wereLive.has(entry.path));
    for (const entry of lacking) entries.push(asLacking(entry));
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
