// How far behind the remote is, by this store's own records.

import { bestEffort } from '../base/errors.ts';
import { count } from '../base/text.ts';
import { formatAge } from '../base/units.ts';
import type { Context } from '../session/context.ts';
import { savedSessionStores } from '../session/lookup.ts';
import { type Manifest, readHead, readManifests } from '../store/manifest.ts';
import type { SessionStore } from '../store/session-store.ts';
import { type Remote, remoteOf } from './rclone/remote.ts';
import { committedFiles, dueErasures, readHealth, readRecord } from './records.ts';

/** The sessions whose files differ from what was last pushed, newest first. Without `hasNewWork` it is only history. */
export function unpushedSessions(context: Context, remote: Remote) {
  return savedSessionStores(context)
    .flatMap((sessionStore) => {
      const { newest = 0, hash } = bestEffort(() => committedFiles(sessionStore)) ?? {};
      const { pushed } = readRecord(sessionStore);
      const there = pushed?.remote === remote.key ? pushed : undefined;
      if (newest === 0 || there?.files === hash) return [];
      const manifest = bestEffort(() => readHead(sessionStore).manifest);
      const hasNewWork =
        !there || there.isDamaged || (there.snapshot !== newest && !addsNoWork(sessionStore, there.snapshot));
      return { id: sessionStore.id, time: manifest?.time ?? 0, hasNewWork };
    })
    .sort((a, b) => b.time - a.time);
}

/** Whether all that came after snapshot `number` is pulls, and restores of what was current already. */
function addsNoWork(sessionStore: SessionStore, number: number): boolean {
  const later = (bestEffort(() => readManifests(sessionStore)) ?? []).filter((manifest) => manifest.number > number);
  // Only with none thinned away is it known what each of them was.
  const areAllThere = later[0]?.number === number + later.length;
  const isPassive = ({ cause, pinned, number: own }: Manifest): boolean =>
    cause === 'pull' || (cause === 'restore' && !pinned.includes(own - 1));
  return areAllThere && later.every(isPassive);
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
  const unpushed = unpushedSessions(context, remote).filter(({ hasNewWork }) => hasNewWork);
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
