// Which sessions are in use, and doing one thing at a time to each.

import fs from 'node:fs';
import path from 'node:path';
import { claim, type Holder, release, removeIfDead, whoHolds } from '../base/claim.ts';
import { clock } from '../base/clock.ts';
import { bestEffort, CrError } from '../base/errors.ts';
import { sleep, waitFor } from '../base/event-loop.ts';
import { PRIVATE_DIR, readableNamesIn } from '../base/files.ts';
import { ownPlace } from '../base/process-name.ts';
import { shortId } from '../base/text.ts';
import { MINUTE } from '../base/units.ts';
import { liveSessions } from '../claude/pid-files.ts';
import type { Context } from './context.ts';

const LONGEST_WAIT = 9 * MINUTE;

const claimsDir = (context: Context): string => path.join(context.state, 'claims');

function claimFile(context: Context, name: string): string {
  bestEffort(() => fs.mkdirSync(claimsDir(context), PRIVATE_DIR));
  return path.join(claimsDir(context), name);
}

const watchClaim = (context: Context, id: string): string =>
  claimFile(context, `${id}.${ownPlace()}.watched-${process.pid}`);

/** Says that a session is protected for as long as this process lives, or until `unmarkWatched`. */
export const markWatched = (context: Context, id: string): void => void claim(watchClaim(context, id));

export const unmarkWatched = (context: Context, id: string): void => release(watchClaim(context, id));

const watchers = (context: Context): { id: string; holder: Holder }[] =>
  readableNamesIn(claimsDir(context))
    .filter((name) => /\.watched-\d+$/.test(name))
    .map((name) => ({ id: name.slice(0, name.indexOf('.')), holder: whoHolds(path.join(claimsDir(context), name)) }))
    .filter(({ holder }) => holder !== 'nobody');

/** The sessions that a checkpoint loop is looking after, or may be, other than that of process `except`. */
export const watchedSessions = (context: Context, except?: Holder): Set<string> =>
  new Set(watchers(context).flatMap(({ id, holder }) => (holder === 'unknown' || holder !== except ? id : [])));

/** Whether a claude has the session open here, or may have in another container or on another machine. */
export const mayBeOpen = (context: Context, id: string): boolean =>
  liveSessions(context.configDir).some((session) => session.id === id) ||
  watchers(context).some((watcher) => watcher.id === id && watcher.holder === 'unknown');

/** The sessions that a claude has open, whether or not cr knows of it. `profile` is another config folder to look in. */
export function runningSessions(context: Context, profile = context.configDir): Set<string> {
  const live = [...new Set([context.configDir, profile])].flatMap(liveSessions);
  return new Set([...watchedSessions(context), ...live.map(({ id }) => id)]);
}

export function clearDeadClaims(context: Context): void {
  for (const name of readableNamesIn(claimsDir(context)))
    bestEffort(() => removeIfDead(path.join(claimsDir(context), name)));
}

const lockFile = (context: Context, name: string): string => claimFile(context, `${name}.busy`);

const queues = new Map<string, Promise<unknown>>();

/** Runs actions with the same `name` one at a time, across processes. An action must not ask for its own lock again. */
export function withLock<T>(
  context: Context,
  name: string,
  action: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const result = Promise.resolve(queues.get(name)).then(async () => {
    const file = lockFile(context, name);
    await waitFor(claimWhenFree(file, name, signal));
    try {
      return await action();
    } finally {
      release(file);
    }
  });
  queues.set(
    name,
    result.catch(() => {}),
  );
  return result;
}

async function claimWhenFree(file: string, name: string, signal: AbortSignal | undefined): Promise<void> {
  const end = clock.steady() + LONGEST_WAIT;
  while (!claim(file)) {
    signal?.throwIfAborted();
    if (clock.steady() > end) throw new CrError(describeHolder(name, whoHolds(file)), ['Let it finish, or end it.']);
    await sleep(10);
  }
}

function describeHolder(name: string, holder: Holder): string {
  const who = typeof holder === 'number' ? `process ${holder}` : 'a process in another container or on another machine';
  return `${who} keeps session ${shortId(name)} busy`;
}

/** Names the other process that `withLock` would wait for. */
export function lockHolder(context: Context, name: string): string | undefined {
  const holder = whoHolds(lockFile(context, name));
  return holder === 'nobody' || holder === process.pid ? undefined : describeHolder(name, holder);
}
