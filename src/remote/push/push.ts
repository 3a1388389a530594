import path from 'node:path';
import { clock } from '../../base/clock.ts';
import { isExpected, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { lstatIfPresent, removeFile } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { shortId } from '../../base/text.ts';
import type { Context } from '../../session/context.ts';
import { savedSessionStores } from '../../session/lookup.ts';
import { withLock } from '../../session/running.ts';
import { manifestFile } from '../../store/manifest.ts';
import { type SessionStore, type StoredFile, storeOf } from '../../store/session-store.ts';
import { assertNotEmptied } from '../catalog.ts';
import { copyDir, listFolders, removeCopies } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import {
  committedFiles,
  dueErasures,
  type Erasure,
  isWrittenBy,
  readHealth,
  readRecord,
  writeHealth,
} from '../records.ts';
import { pushSession, type SessionPushOptions } from './push-session.ts';

export interface PushResult {
  id: string;
  snapshot?: number;
  sentBytes?: number;
  hasSettled?: boolean;
  /** The push is whole, and yet something is amiss. */
  warning?: string;
  error?: unknown;
}

interface PushOptions extends Pick<SessionPushOptions, 'force'> {
  /** Fills a remote that has lost all that it had. */
  mayRefill?: boolean;
  progressFor?(id: string): Progress | undefined;
}

/**
 * Erases what was forgotten, and pushes `ids`. One session's failure is in its result, and stops no other. A remote that
 * cannot be used at all is thrown. Either is kept for the next command to show.
 */
export async function push(
  context: Context,
  remote: Remote,
  ids: string[],
  options: PushOptions = {},
): Promise<PushResult[]> {
  const erasures = dueErasures(context.store, remote);
  const results: PushResult[] = [];
  if (ids.length + erasures.length === 0) return results;
  try {
    await (options.mayRefill ? remote.open() : assertNotEmptied(context, remote));
    await remote.makePrivate('sessions');
    for (const erasure of erasures) {
      const { error } = await attempt(context, remote, erasure.id, () => eraseForgotten(remote, erasure));
      if (error) results.push({ id: erasure.id, error });
    }
    for (const id of ids) {
      const sessionOptions = { force: options.force, onProgress: options.progressFor?.(id) };
      const result = await attempt(context, remote, id, () => pushSession(context, remote, id, sessionOptions));
      const wasForgotten = !storeOf(context, id).exists();
      results.push(wasForgotten ? { id } : result);
    }
  } catch (error) {
    if (!remote.signal?.aborted) recordOutcome(context, remote, messageOf(error));
    throw error;
  }
  const failed = results.find(({ error }) => error);
  recordOutcome(context, remote, failed && `session ${shortId(failed.id)}: ${messageOf(failed.error)}`);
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

async function attempt(
  context: Context,
  remote: Remote,
  id: string,
  action: () => Promise<Omit<PushResult, 'id'>>,
): Promise<PushResult> {
  try {
    return { id, ...(await withLock(context, `${id}.push`, action, remote.signal)) };
  } catch (error) {
    if (!isExpected(error)) throw error;
    await remote.assertStillAnswers(error);
    return { id, error };
  }
}

/** Only a note that a session was forgotten erases it there. Its absence from the store never does. */
async function eraseForgotten(remote: Remote, erasure: Erasure) {
  const { copies } = await listFolders(remote, erasure.id);
  const own = [...copies.values()].filter((folder) => isWrittenBy(erasure, folder));
  await removeCopies(remote, erasure.id, own);
  removeFile(erasure.file);
  return {};
}

function recordOutcome({ store }: Context, remote: Remote, reason: string | undefined): void {
  if (reason) log(`push failed: ${reason}`);
  const failure = reason ? { since: readHealth(store, remote).failure?.since ?? clock.now(), reason } : undefined;
  writeHealth(store, { remote: remote.key, failure });
}
