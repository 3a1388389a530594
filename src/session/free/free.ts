// Gives a saved session's temp space back. Only what has been read back from the store and compared is removed.

import { CrError, type Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { NO_ROOM } from '../../base/space.ts';
import { slugOfFolder } from '../../claude/paths.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { findLiveFolders } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { LiveEntry } from '../../snapshot/live-entry.ts';
import { openNewest } from '../../store/history.ts';
import { checkChunks } from '../../store/packs/check-chunks.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { profileOf } from '../conversation/conversation.ts';
import { describeSaved, lastUsed, savedMetadata } from '../lookup.ts';
import { runningSessions, takeTurn } from '../running.ts';
import { isPastForgetAfter } from '../tidy-up.ts';
import { type FreePlan, matchesStore, planFreeing, wouldBeSaved } from './plan.ts';
import { claudesIn, processUsing } from './processes.ts';
import { filesAside, finishRemoval, remove } from './remove.ts';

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
}

/** `leftOver` is what a killed run had moved aside. */
type Plan = FreePlan & { leftOver: LiveEntry[] };

/** The session must just have been saved. A resume takes the same turn, so it comes wholly before or wholly after. */
export async function freeSession(context: Context, id: string, options: FreeOptions): Promise<Freed> {
  const folders = findLiveFolders(context.roots, id);
  const isEmptyLeftover = !storeOf(context, id).exists() && lastUsed(folders) === 0;
  if (folders.length === 0 || isEmptyLeftover) return { files: 0, bytes: 0, left: [] };
  const free = (): Promise<Freed> => freeFolders(context, id, folders, options);
  return options.dryRun ? free() : takeTurn(context, id, free);
}

async function freeFolders(context: Context, id: string, folders: string[], options: FreeOptions): Promise<Freed> {
  const { dryRun, signal, onProgress } = options;
  const freed: Freed = { files: 0, bytes: 0, left: [] };
  const obstacleTo = (folder: string): string | undefined =>
    signal?.aborted ? 'cr was stopped' : (useBySession(context, id) ?? useByProcess(folder));
  const isLastCopy = isPastForgetAfter(context, storeOf(context, id));
  const unused = folders.filter((folder) => {
    const reason = isLastCopy
      ? 'the forgetAfter setting would then erase its last copy'
      : (obstacleTo(folder) ?? useByOtherProfile(context, id, folder));
    if (reason) freed.left.push({ path: folder, reason, harmless: true });
    return !reason;
  });
  if (unused.length === 0) return freed;

  const plans = dryRun
    ? await Promise.all(unused.map((folder) => supposedPlan(context, folder)))
    : await checkedPlans(context, id, unused, onProgress);
  for (const plan of plans) {
    const { folder } = plan;
    const { removed, left } = dryRun
      ? { removed: plan.units.flat(), left: [] }
      : await remove(plan, () => obstacleTo(folder));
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

/** A running session can keep its task output in the folder of the one that it began as. */
function useBySession(context: Context, id: string): string | undefined {
  const { manifest } = describeSaved(storeOf(context, id));
  const running = runningSessions(context, manifest && profileOf(context, manifest));
  if (running.has(id)) return 'the session is running';
  const usesIt = (other: string): boolean | undefined => savedMetadata(context, other).uses?.includes(id);
  return [...running].some(usesIt) ? 'a running session keeps its task output there' : undefined;
}

/** Only a session's own profile has the pid file that says whether it runs, and only its transcript shows which that is. */
function useByOtherProfile(context: Context, id: string, folder: string): string | undefined {
  const { configDir } = context;
  const { transcript } = savedMetadata(context, id);
  if (transcript || findTranscript(configDir, id)) return undefined;
  const known = liveSessions(configDir).map(({ pid }) => pid);
  const pid = claudesIn(slugOfFolder(folder)).find((other) => !known.includes(other));
  return pid ? `process ${pid}, a claude with another config folder, may be running it` : undefined;
}

function useByProcess(folder: string): string | undefined {
  const user = processUsing(folder);
  return user && `process ${user.pid} (${user.name}) is using it`;
}
