import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, PRIVATE_DIR, PRIVATE_FILE } from '../base/files.ts';
import { sum } from '../base/lists.ts';
import { log } from '../base/log.ts';
import { formatSize, HOUR } from '../base/units.ts';
import { findLiveFolders } from '../claude/temp-folders.ts';
import { readHead, readManifests } from '../store/manifest.ts';
import { numbersToKeep } from '../store/retention.ts';
import { allSessionStores, type SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { expireConversations } from './conversation/expiry.ts';
import { noteForgotten } from './erase/notes.ts';
import { removeSession } from './erase/remove.ts';
import { clearDeadClaims, runningSessions } from './running.ts';
import { thin } from './thinning.ts';

const SESSIONS_QUICK_TO_MEASURE = 100;
const THINNING_MS = 500;

/** Tidies the store after a commit, and otherwise hourly. What is costly happens at most hourly. Returns warnings. */
export async function tidyStore(context: Context, hasCommitted: boolean): Promise<string[]> {
  const isHourUp = isDue(context);
  const sessionStores = hasCommitted || isHourUp ? allSessionStores(context.store) : [];
  if (sessionStores.length === 0) return [];
  if (isHourUp) markTidied(context);
  if (sessionStores.length > SESSIONS_QUICK_TO_MEASURE && !isHourUp) return [];
  if (context.config.forgetAfter) forgetExpired(context, sessionStores);
  if (isHourUp) clearDeadClaims(context);
  if (isHourUp) await thinEnded(context, sessionStores);
  const notices = isHourUp ? await expireConversations(context) : [];
  const warning = sizeWarning(context, storeBytes(sessionStores));
  return warning ? [...notices, warning] : notices;
}

/** A session that has ended makes no saves of its own to set off its thinning. The order varies so that each gets a turn. */
async function thinEnded(context: Context, sessionStores: SessionStore[]): Promise<void> {
  const end = Date.now() + THINNING_MS;
  const start = Math.floor(Math.random() * sessionStores.length);
  for (const sessionStore of [...sessionStores.slice(start), ...sessionStores.slice(0, start)]) {
    if (Date.now() > end) return;
    const manifests = bestEffort(() => readManifests(sessionStore)) ?? [];
    if (numbersToKeep(manifests, Date.now()).size < manifests.length)
      await thin(context, sessionStore, AbortSignal.timeout(THINNING_MS));
  }
}

export const isPastForgetAfter = ({ config }: Context, sessionStore: SessionStore): boolean =>
  !!config.forgetAfter && isOlderThan(sessionStore, Date.now() - config.forgetAfter);

function forgetExpired(context: Context, sessionStores: SessionStore[]): void {
  const running = runningSessions(context);
  // A session whose folder is still there would only be saved again.
  const isInUse = (id: string): boolean => running.has(id) || findLiveFolders(context.roots, id).length > 0;
  for (const sessionStore of sessionStores.filter(
    (sessionStore) => isPastForgetAfter(context, sessionStore) && !isInUse(sessionStore.id),
  )) {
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
  Math.abs(Date.now() - (bestEffort(() => lstatIfPresent(stampFile(context))?.mtimeMs) ?? 0)) >= HOUR;

function markTidied(context: Context): void {
  bestEffort(() => {
    fs.mkdirSync(context.state, PRIVATE_DIR);
    fs.writeFileSync(stampFile(context), '\n', PRIVATE_FILE);
  });
}
