import fs from 'node:fs';
import path from 'node:path';
import { isExpected, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { lstatIfPresent, PRIVATE_DIR, removeFile } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { shortId } from '../../base/text.ts';
import type { Context } from '../../session/context.ts';
import { savedSessionStores } from '../../session/lookup.ts';
import { takeTurn } from '../../session/running.ts';
import { manifestFile } from '../../store/manifest.ts';
import { type SessionStore, type StoredFile, storeOf } from '../../store/session-store.ts';
import { copyDir, isSummaryName, listFolders, sessionDir } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { RemoteError } from '../rclone/run.ts';
import { committedFiles, dueErasures, readHealth, readRecord, writeHealth } from '../records.ts';
import { pushSession } from './push-session.ts';

export interface PushResult {
  id: string;
  snapshot?: number;
  sentBytes?: number;
  error?: string;
}

/**
 * Erases what was forgotten, and pushes `ids`. One session's failure is in its result; a failure of the remote is thrown.
 * Either is kept for the next command to show.
 */
export async function push(
  context: Context,
  remote: Remote,
  ids: string[],
  { mayRefill, progressFor }: { mayRefill?: boolean; progressFor?(id: string): Progress | undefined } = {},
): Promise<PushResult[]> {
  const results: PushResult[] = [];
  if (ids.length === 0 && dueErasures(context.store, remote).length === 0) return results;
  try {
    if (readHealth(context.store, remote).hasWorked) remote.assertMounted();
    if (!mayRefill) await assertNotEmptied(context, remote);
    // rclone makes files that everyone can read, so the folder above them is private.
    if (remote.folder) fs.mkdirSync(path.join(remote.folder, 'sessions'), PRIVATE_DIR);
    await eraseForgotten(context, remote);
    for (const id of ids) results.push(await pushOne(context, remote, id, progressFor?.(id)));
  } catch (error) {
    if (!remote.signal?.aborted) recordOutcome(context, remote, messageOf(error));
    throw error;
  }
  const failed = results.find(({ error }) => error);
  recordOutcome(context, remote, failed && `session ${shortId(failed.id)}: ${failed.error}`);
  return results;
}

/** The sessions of which the remote has lost files, though this store's records say that they were pushed. */
export async function lostOnRemote(context: Context, remote: Remote): Promise<string[]> {
  const { copies } = await listFolders(remote);
  const present = new Set([...copies.values()].map(({ id }) => id));
  const isLost = (sessionStore: SessionStore): boolean => {
    const { pushed, writer, summaries } = readRecord(sessionStore);
    // One that was only pulled relies on another machine's copy.
    if (summaries.length === 0) return pushed !== undefined && !present.has(sessionStore.id);
    const there = copies.get(copyDir(sessionStore.id, writer))?.sizes;
    const isThere = ({ file }: StoredFile): boolean =>
      there?.get(path.basename(file)) === lstatIfPresent(manifestFile(file))?.size;
    return !summaries.some((name) => there?.has(name)) || !committedFiles(sessionStore).files.every(isThere);
  };
  return savedSessionStores(context)
    .filter(isLost)
    .map(({ id }) => id);
}

async function pushOne(context: Context, remote: Remote, id: string, onProgress?: Progress): Promise<PushResult> {
  try {
    const action = () => pushSession(context, remote, id, onProgress);
    return { id, ...(await takeTurn(context, `${id}.push`, action, remote.signal)) };
  } catch (error) {
    if (error instanceof RemoteError || !isExpected(error)) throw error;
    return { id, error: storeOf(context, id).exists() ? messageOf(error) : undefined };
  }
}

/** The mount point of an unplugged drive looks like an empty remote, also through crypt. */
async function assertNotEmptied(context: Context, remote: Remote): Promise<void> {
  const hasCopyThere = (sessionStore: SessionStore): boolean => {
    const { pushed, summaries } = readRecord(sessionStore);
    return pushed?.remote === remote.key && summaries.length > 0;
  };
  if (savedSessionStores(context).some(hasCopyThere) && !(await remote.folders('')).includes('sessions'))
    throw new RemoteError(`${remote.name} has lost all that was pushed to it, as if its drive were not mounted`, [
      'Mount it, or run `cr snapshots push --all` to fill it again.',
    ]);
}

/** Only a note that a session was forgotten erases it there. Its absence from the store never does. */
async function eraseForgotten(context: Context, remote: Remote): Promise<void> {
  for (const { id, writer, file } of dueErasures(context.store, remote)) {
    const erase = async (): Promise<void> => {
      const dir = copyDir(id, writer);
      const names = [...((await listFolders(remote, id)).copies.get(dir)?.sizes.keys() ?? [])];
      const rest = names.filter((name) => !isSummaryName(name));
      // The summary goes first, so that an erasure that is cut off leaves nothing that looks like a copy.
      await remote.remove(dir, names.filter(isSummaryName));
      await remote.remove(dir, rest);
      await remote.removeEmptyFolders(sessionDir(id));
      removeFile(file);
    };
    await takeTurn(context, `${id}.push`, erase, remote.signal);
  }
}

function recordOutcome({ store }: Context, remote: Remote, reason: string | undefined): void {
  const health = readHealth(store, remote);
  if (reason) log(`push failed: ${reason}`);
  const failure = reason ? { since: health.failure?.since ?? Date.now(), reason } : undefined;
  writeHealth(store, failure ? { ...health, failure } : { remote: remote.key, hasWorked: true });
}
