// Gives a saved session's temp space back. Only what has been read back from the store and compared is removed.

import { CrError, type Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { NO_ROOM } from '../../base/space.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { findLiveFolders } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { LiveEntry } from '../../snapshot/live-entry.ts';
import { openNewest } from '../../store/history.ts';
import { checkChunks } from '../../store/packs/check-chunks.ts';
import { finishPublishing } from '../../store/publish.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { useOfSession } from '../erase/in-use.ts';
import { lastUsed, savedMetadata } from '../lookup.ts';
import { withLock } from '../running.ts';
import { recordFreed } from '../save.ts';
import { isPastForgetAfter } from '../tidy-up.ts';
import { type FolderUse, lookAtFolderUse } from './folder-use.ts';
import { type FreePlan, matchesStore, planFreeing, removesAnything, wouldBeSaved } from './plan.ts';
import { filesAside, finishRemoval, type Obstacle, remove } from './remove.ts';

export interface Freed {
  files: number;
  bytes: number;
  /** What stays, by its absolute path. */
  left: Omission[];
}

export interface FreeOptions {
  /** Supposes that a save has succeeded, and changes nothing. */
  dryRun?: boolean;
  signal?: AbortSignal;
  onProgress?: Progress;
  /** Shared by the sessions of one command, so that those that stay cost no listing of processes. */
  seen?: { use?: FolderUse };
}

/** `leftOver` is what a killed run had moved aside. */
type Plan = FreePlan & { leftOver: LiveEntry[] };

/** The session must just have been saved. A resume takes the same lock, so it comes wholly before or wholly after. */
export async function freeSession(context: Context, id: string, options: FreeOptions): Promise<Freed> {
  const folders = findLiveFolders(context.roots, id);
  const isEmptyLeftover = !storeOf(context, id).exists() && lastUsed(folders) === 0;
  if (folders.length === 0 || isEmptyLeftover) return { files: 0, bytes: 0, left: [] };
  const free = (): Promise<Freed> => freeFolders(context, id, folders, options);
  return options.dryRun ? free() : withLock(context, id, free);
}

async function freeFolders(context: Context, id: string, folders: string[], options: FreeOptions): Promise<Freed> {
  const { dryRun, signal, onProgress, seen = {} } = options;
  const freed: Freed = { files: 0, bytes: 0, left: [] };
  const obstacleTo = async (folder: string): Promise<Obstacle | undefined> => {
    const reason = signal?.aborted ? 'cr was stopped' : reasonToKeep(context, id);
    if (reason) return { reason, harmless: true };
    seen.use ??= await lookAtFolderUse();
    return useByProcess(context, id, folder, seen.use);
  };
  const unused: string[] = [];
  for (const folder of folders) {
    const obstacle = await obstacleTo(folder);
    if (obstacle) freed.left.push({ path: folder, ...obstacle });
    else unused.push(folder);
  }
  if (unused.length === 0) return freed;

  const plans = dryRun
    ? await Promise.all(unused.map((folder) => supposedPlan(context, folder)))
    : await checkedPlans(context, id, unused, onProgress);
  for (const plan of plans) {
    const { folder } = plan;
    if (!dryRun && removesAnything(plan)) await recordFreed(context, id, folder);
    // Only a listing from after the files were moved aside shows that nothing has one of them open.
    const askAgain = (): Promise<Obstacle | undefined> => {
      seen.use = undefined;
      return obstacleTo(folder);
    };
    const { removed, left } = dryRun
      ? { removed: [...plan.units.values()].flat(), left: [] }
      : await remove(plan, askAgain);
    for (const files of [plan.leftOver, removed]) {
      const sizes = new Map(files.map(({ path, hardlink, inode, size }) => [hardlink ? inode : path, size]));
      freed.files += files.length;
      freed.bytes += sum([...sizes.values()], (size) => size);
    }
    for (const omission of plan.left.concat(left))
      freed.left.push({ ...omission, path: omission.path ? `${folder}/${omission.path}` : folder });
  }
  return freed;
}

async function supposedPlan({ config }: Context, folder: string): Promise<Plan> {
  return { ...(await planFreeing(folder, config, wouldBeSaved(config))), leftOver: await filesAside(folder) };
}

/** Throws, with nothing removed, unless the store can give back every byte of the plans. */
async function checkedPlans(context: Context, id: string, folders: string[], onProgress?: Progress): Promise<Plan[]> {
  const sessionStore = storeOf(context, id);
  const problems: string[] = [];
  const { manifest, history, entries } = await openNewest(sessionStore, problems);
  if (problems[0]) throw damageError(problems[0]);
  if (manifest?.skipped.some(({ reason }) => reason === NO_ROOM))
    throw new CrError('the store is full', ['Make room in it with `cr snapshots prune --older-than 30d`.']);

  finishPublishing(sessionStore, manifest?.number);
  const chunks = new Set<string>();
  const plans: Plan[] = [];
  for (const folder of folders) {
    const leftOver = await finishRemoval(history, folder);
    plans.push({ ...(await planFreeing(folder, context.config, matchesStore(folder, entries, chunks))), leftOver });
  }
  const [damage] = (await checkChunks(history.data, [...chunks], onProgress)).damaged.values();
  if (damage === undefined) return plans;
  sessionStore.flagDamage();
  throw damageError(damage);
}

const damageError = (problem: string): CrError =>
  new CrError(`its saved copy is damaged: ${problem}`, [
    'Run this again: the next save repairs it from the live files.',
  ]);

function reasonToKeep(context: Context, id: string): string | undefined {
  if (isPastForgetAfter(context, storeOf(context, id))) return 'the forgetAfter setting would then erase its last copy';
  return useOfSession(context, id);
}

function useByProcess(context: Context, id: string, folder: string, all: FolderUse): Obstacle | undefined {
  const use = all.of(folder);
  if (use.isUsed === 'unknown') return { reason: use.reason };
  if (use.isUsed === 'yes') return { reason: use.reason, harmless: true };
  // Only a session's own profile has the pid file that says whether it runs, and only its transcript shows which that is.
  const { configDir } = context;
  if (savedMetadata(context, id).transcript || findTranscript(configDir, id)) return undefined;
  const known = liveSessions(configDir).map(({ pid }) => pid);
  const pid = all.claudesNear(folder).find((other) => !known.includes(other));
  if (!pid) return undefined;
  return { reason: `process ${pid}, a claude with another config folder, may be running it`, harmless: true };
}
