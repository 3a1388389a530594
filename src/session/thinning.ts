// Keeping history small: as time passes, and when the newest version needs the room.

import { clock } from '../base/clock.ts';
import { isExpected, messageOf } from '../base/errors.ts';
import { sum } from '../base/lists.ts';
import { log } from '../base/log.ts';
import { roomIn } from '../base/space.ts';
import { shortId } from '../base/text.ts';
import { formatSize, MINUTE, MiB } from '../base/units.ts';
import type { SaveResult } from '../snapshot/save/request.ts';
import type { Entry } from '../store/entry.ts';
import { readHead, readManifests } from '../store/manifest.ts';
import type { PruneOptions } from '../store/prune.ts';
import { defaultHistorySize, hasOutlived, isOutlived, numbersToKeep } from '../store/retention.ts';
import { allSessionStores, type SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';

const SNAPSHOTS_BETWEEN_THINNINGS = 10;
const BYTES_WORTH_A_THINNING = 16 * MiB;
const MOST_SESSIONS_ASKED = 20;

export function isThinningDue({ manifest, committed, addedBytes }: SaveResult): boolean {
  const { number = 0 } = manifest ?? {};
  return (
    number > committed && (number % SNAPSHOTS_BETWEEN_THINNINGS < committed || addedBytes >= BYTES_WORTH_A_THINNING)
  );
}

/** For a session that makes no saves of its own to set off its thinning. */
export function hasHistoryToLose({ config }: Context, sessionStore: SessionStore): boolean {
  const manifests = readManifests(sessionStore);
  const [newest] = manifests;
  if (!newest) return false;
  if (hasOutlived(newest.parts, clock.now())) return true;
  if (numbersToKeep(manifests, clock.now()).size < manifests.length) return true;
  return sessionStore.storedBytes() > newest.bytes + (config.maxHistorySize ?? defaultHistorySize(newest));
}

/** Returns a warning if it fails. */
export async function thin(
  context: Context,
  sessionStore: SessionStore,
  signal?: AbortSignal,
  options?: PruneOptions,
): Promise<string[]> {
  if (signal?.aborted) return [];
  const { minFreeSpace, maxHistorySize } = context.config;
  try {
    await expireDeletedFiles(sessionStore);
    await (await import('../store/prune.ts')).prune(sessionStore, { minFreeSpace, maxHistorySize, signal, ...options });
    return [];
  } catch (error) {
    if (!isExpected(error)) throw error;
    return [`its history is not being thinned (${messageOf(error)}); see \`cr snapshots prune\``];
  }
}

/**
 * Gives up as much history as files of these sizes need: the session's own old versions, then other sessions', then its
 * deleted files. Pinned snapshots stay, and nothing goes for a file that could not fit anyway.
 * Returns what the user should hear of, or undefined if nothing was freed.
 */
export async function makeRoom(context: Context, own: SessionStore, sizes: number[]): Promise<string[] | undefined> {
  const { historyBytes } = await import('../store/prune.ts');
  const others = allSessionStores(context.store)
    .filter((other) => other.id !== own.id && other.numbers().snapshots.length > 1)
    .map((other) => ({ other, bytes: other.storedBytes() }))
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MOST_SESSIONS_ASKED);
  const spare = new Map<SessionStore, number>();
  for (const store of [own, ...others.map(({ other }) => other)])
    spare.set(store, await historyBytes(store).catch(() => 0));
  const deleted = sum(readHead(own).manifest?.parts ?? [], ({ summary }) => summary?.deleted?.[1] ?? 0);
  const room = roomIn(own.dir, context.config.minFreeSpace);
  const reach = room + sum([...spare.values()], (bytes) => bytes) + deleted;
  const hopeful = sizes.filter((size) => size <= reach);
  if (hopeful.length === 0) return undefined;

  const needed = sum(hopeful, (size) => size) + MiB - room;
  const warnings: string[] = [];
  let freed = 0;
  const giveUp = async (store: SessionStore, maxHistorySize: number): Promise<void> => {
    const before = store.storedBytes();
    await thin(context, store, undefined, { maxHistorySize, isShortOfRoom: true, minFreeSpace: 0 });
    const bytes = Math.max(0, before - store.storedBytes());
    if (bytes > 0 && store !== own)
      warnings.push(`old versions of session ${shortId(store.id)} were erased to make room`);
    freed += bytes;
  };
  for (const [store, bytes] of spare)
    if (freed < needed && bytes > 0) await giveUp(store, Math.max(0, bytes - (needed - freed)));
  if (freed === 0 && deleted > 0 && (await dropDeletedFiles(own, (entry) => !mayBeRevoked(entry)))) {
    await giveUp(own, 0);
    warnings.push('the last versions of deleted files were erased to make room');
  }
  if (freed > 0) log(`gave up ${formatSize(freed)} of history to make room for ${own.id}`);
  return freed > 0 ? warnings : undefined;
}

/** Every save does this too, but a session that has ended makes none. */
export async function expireDeletedFiles(sessionStore: SessionStore): Promise<void> {
  const { manifest } = readHead(sessionStore);
  if (manifest && hasOutlived(manifest.parts, clock.now()))
    await dropDeletedFiles(sessionStore, (entry) => isOutlived(entry, clock.now()));
}

const mayBeRevoked = ({ doubt, deletedAt = 0 }: Entry): boolean =>
  doubt !== undefined && Math.abs(clock.now() - deletedAt) < MINUTE / 2;

async function dropDeletedFiles(sessionStore: SessionStore, goes: (deleted: Entry) => boolean): Promise<boolean> {
  const { amend } = await import('../store/amend.ts');
  const amended = await amend(sessionStore, {}, async ({ manifest, entries, isDamaged }) => {
    const kept = entries.filter((entry) => entry.state !== 'deleted' || !goes(entry));
    if (!manifest || isDamaged || kept.length === entries.length) return undefined;
    // It keeps its time, or the session would look as if it had been used.
    return { entries: kept, fields: { cause: 'checkpoint', saved: 'nothing', time: manifest.time } };
  });
  return amended !== undefined;
}
