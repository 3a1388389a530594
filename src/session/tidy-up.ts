import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { isSurelyGone, lstatIfPresent, PRIVATE_DIR, PRIVATE_FILE } from '../base/files.ts';
import { sum } from '../base/lists.ts';
import { log } from '../base/log.ts';
import { formatSize, HOUR } from '../base/units.ts';
import { readHead } from '../store/manifest.ts';
import { allSessionStores, emptyTrash, type SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { expireConversations } from './conversation/expiry.ts';
import { useOfSession } from './erase/in-use.ts';
import { noteForgotten } from './erase/notes.ts';
import { removeSession } from './erase/remove.ts';
import { knownFolders } from './known-folders.ts';
import { clearDeadClaims } from './running.ts';
import { hasHistoryToLose, thin } from './thinning.ts';

const SESSIONS_QUICK_TO_MEASURE = 100;
const THINNING_MS = 500;

/**
 * Tidies the store after a commit, and otherwise hourly. What is costly happens at most hourly. Returns warnings.
 * Thinning goes on until `signal`, and without one for as long as somebody who is waiting would not notice.
 */
export async function tidyStore(context: Context, hasCommitted: boolean, signal?: AbortSignal): Promise<string[]> {
  const isHourUp = isDue(context);
  const sessionStores = hasCommitted || isHourUp ? allSessionStores(context.store) : [];
  if (sessionStores.length === 0) return [];
  if (sessionStores.length > SESSIONS_QUICK_TO_MEASURE && !isHourUp) return [];
  if (isHourUp) markTidied(context);
  if (context.config.forgetAfter) await forgetExpired(context, sessionStores);
  const notices = isHourUp ? await tidyHourly(context, sessionStores, signal) : [];
  const warning = sizeWarning(context, storeBytes(sessionStores));
  return warning ? [...notices, warning] : notices;
}

async function tidyHourly(context: Context, sessionStores: SessionStore[], signal?: AbortSignal): Promise<string[]> {
  clearDeadClaims(context);
  bestEffort(() => emptyTrash(context.store));
  const notices = await expireConversations(context, signal);
  const stop = signal ?? AbortSignal.timeout(THINNING_MS);
  // The order varies so that each gets a turn.
  const start = Math.floor(Math.random() * sessionStores.length);
  for (const sessionStore of [...sessionStores.slice(start), ...sessionStores.slice(0, start)]) {
    if (needsBreak()) await takeBreak();
    if (stop.aborted) break;
    if (bestEffort(() => hasHistoryToLose(context, sessionStore))) await thin(context, sessionStore, stop);
  }
  return notices;
}

export const isPastForgetAfter = ({ config }: Context, sessionStore: SessionStore): boolean =>
  !!config.forgetAfter && isOlderThan(sessionStore, clock.now() - config.forgetAfter);

async function forgetExpired(context: Context, sessionStores: SessionStore[]): Promise<void> {
  // A session whose folder is still there would only be saved again.
  const mayHaveFolder = (sessionStore: SessionStore): boolean =>
    !knownFolders(context, sessionStore.id, readHead(sessionStore).manifest).every(isSurelyGone);
  for (const sessionStore of sessionStores) {
    if (needsBreak()) await takeBreak();
    if (!isPastForgetAfter(context, sessionStore)) continue;
    if (mayHaveFolder(sessionStore) || useOfSession(context, sessionStore.id)) continue;
    noteForgotten(context, sessionStore.id, 'session');
    bestEffort(() => removeSession(context, sessionStore));
    log(`forgot ${sessionStore.id}, as the forgetAfter setting asks`);
  }
}

export const storeBytes = (sessionStores: SessionStore[]): number =>
  sum(sessionStores, (sessionStore) => bestEffort(() => sessionStore.storedBytes()) ?? 0);

export const sizeWarning = ({ config }: Context, bytes: number): string | undefined =>
  bytes > config.warnStoreSize
    ? `the store has grown to ${formatSize(bytes)}; \`cr snapshots prune --older-than 30d\` frees space, and the warnStoreSize setting moves this warning`
    : undefined;

/** False for a session whose newest snapshot cannot be read, since its age is then unknown. */
export function isOlderThan(sessionStore: SessionStore, time: number): boolean {
  const head = bestEffort(() => readHead(sessionStore));
  return head?.problems.length === 0 && head.manifest !== undefined && head.manifest.time < time;
}

const stampFile = ({ state }: Context): string => path.join(state, 'tidied');

const isDue = (context: Context): boolean =>
  Math.abs(clock.now() - (bestEffort(() => lstatIfPresent(stampFile(context))?.mtimeMs) ?? 0)) >= HOUR;

function markTidied(context: Context): void {
  bestEffort(() => {
    fs.mkdirSync(context.state, PRIVATE_DIR);
    fs.writeFileSync(stampFile(context), '\n', PRIVATE_FILE);
  });
}
