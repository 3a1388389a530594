// How far behind the remote is, by this store's own records.
import { bestEffort } from '../base/errors.ts';
import { count } from '../base/text.ts';
import { formatAge } from '../base/units.ts';
import type { Context } from '../session/context.ts';
import { savedSessionStores } from '../session/lookup.ts';
import { readHead } from '../store/manifest.ts';
import { type Remote, remoteOf } from './rclone/remote.ts';
import { committedFiles, dueErasures, readHealth, readRecord } from './records.ts';

/** The sessions whose files differ from what was last pushed, newest first. Without `hasNewSnapshot` it is only thinning. */
export function unpushedSessions(context: Context, remote: Remote) {
  return savedSessionStores(context)
    .flatMap((sessionStore) => {
      const { newest = 0, hash } = bestEffort(() => committedFiles(sessionStore)) ?? {};
      const { pushed } = readRecord(sessionStore);
      const there = pushed?.remote === remote.key ? pushed : undefined;
      if (newest === 0 || there?.files === hash) return [];
      const time = bestEffort(() => readHead(sessionStore).manifest?.time) ?? 0;
      return { id: sessionStore.id, time, hasNewSnapshot: there?.snapshot !== newest };
    })
    .sort((a, b) => b.time - a.time);
}

export const isBehind = (context: Context, remote: Remote): boolean =>
  unpushedSessions(context, remote).length > 0 || dueErasures(context.store, remote).length > 0;

export function describeFailure({ store }: Context, remote: Remote): string | undefined {
  const { failure } = readHealth(store, remote);
  return failure && `pushes began to fail ${formatAge(failure.since)}: ${failure.reason}`;
}

/** Undefined if the remote has everything. It asks nothing of the network. `next` is for a caller that knows better. */
export function describeLag(context: Context, next?: string): string | undefined {
  const remote = remoteOf(context);
  const unpushed = unpushedSessions(context, remote).filter(({ hasNewSnapshot }) => hasNewSnapshot);
  const oldest = unpushed.at(-1)?.time ?? 0;
  const erasures = dueErasures(context.store, remote).length;
  const lags = [
    unpushed.length > 0 &&
      `lacks the newest work of ${count(unpushed.length, 'session')} (${unpushed.length > 1 ? 'the oldest ' : ''}saved ${formatAge(oldest)})`,
    erasures > 0 && `still has ${count(erasures, 'forgotten session')}`,
  ].filter(Boolean);
  if (lags.length === 0) return undefined;
  next ??= describeFailure(context, remote) ?? '`cr snapshots push` brings it up to date';
  return `The remote ${lags.join(' and ')}; ${next}.`;
}
