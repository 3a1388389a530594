// Pruning that the user asks for, which unlike thinning can take whole sessions.

import { prune } from '../../store/prune.ts';
import type { SessionStore } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { expireDeletedFiles } from '../thinning.ts';
import { isOlderThan } from '../tidy-up.ts';
import { useOfSession } from './in-use.ts';
import { noteForgotten } from './notes.ts';
import { removeSession } from './remove.ts';

export interface PruneRequest {
  /** Snapshots from before this time go. */
  before?: number;
  /** The sessions that the user agreed to lose whole. */
  expired: Set<SessionStore>;
  dropDamaged?: boolean;
  dryRun: boolean;
}

export interface Pruned {
  id: string;
  removed: number[];
  /** The whole session went. */
  forgotten: boolean;
}

/** Those that have no snapshot since `before`, and are not in use. */
export function expiredSessions(context: Context, sessionStores: SessionStore[], before: number): SessionStore[] {
  return sessionStores.filter((one) => isOlderThan(one, before) && !useOfSession(context, one.id));
}

export async function pruneSession(
  context: Context,
  sessionStore: SessionStore,
  request: PruneRequest,
): Promise<Pruned> {
  const { before, expired, dropDamaged, dryRun } = request;
  const { id } = sessionStore;
  // It may have been saved or resumed while the question was open.
  if (expired.has(sessionStore) && expiredSessions(context, [sessionStore], before ?? 0).length > 0) {
    const removed = sessionStore.numbers().snapshots.reverse();
    if (!dryRun) {
      noteForgotten(context, id, 'session');
      removeSession(context, sessionStore);
    }
    return { id, removed, forgotten: true };
  }
  if (!dryRun) await expireDeletedFiles(sessionStore);
  const { minFreeSpace, maxHistorySize } = context.config;
  return {
    id,
    removed: await prune(sessionStore, { dryRun, before, dropDamaged, minFreeSpace, maxHistorySize }),
    forgotten: false,
  };
}
