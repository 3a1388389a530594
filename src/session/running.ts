// Which sessions are in use, and taking turns at one.
import fs from 'node:fs';
import path from 'node:path';
import { claim, holderOf, release } from '../base/claim.ts';
import { bestEffort, CrError } from '../base/errors.ts';
import { sleep } from '../base/event-loop.ts';
import { PRIVATE_DIR, readableNamesIn } from '../base/files.ts';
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

/** Says that a session is protected for as long as this process lives. */
export const markWatched = (context: Context, id: string): void =>
  void claim(claimFile(context, `${id}.watched-${process.pid}`));

/** The sessions that a checkpoint loop is looking after, other than that of process `except`. */
export const watchedSessions = (context: Context, except?: number): Set<string> =>
  new Set(
    readableNamesIn(claimsDir(context))
      .filter((name) => name.includes('.watched-'))
      .filter((name) => ![undefined, except].includes(holderOf(path.join(claimsDir(context), name))))
      .map((name) => name.slice(0, name.indexOf('.'))),
  );

/** The sessions that a claude has open, whether or not cr knows of it. `profile` is another config folder to look in. */
export function runningSessions(context: Context, profile = context.configDir): Set<string> {
  const live = [...new Set([context.configDir, profile])].flatMap(liveSessions);
  return new Set([...watchedSessions(context), ...live.map(({ id }) => id)]);
}

export function clearDeadClaims(context: Context): void {
  const files = readableNamesIn(claimsDir(context)).map((name) => path.join(claimsDir(context), name));
  for (const file of files) if (holderOf(file) === undefined) release(file);
}

const queues = new Map<string, Promise<unknown>>();

/** Runs actions with the same `id` one at a time, across processes. An action must not ask for its own turn again. */
export function takeTurn<T>(context: Context, id: string, action: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const turn = Promise.resolve(queues.get(id)).then(async () => {
    const file = claimFile(context, `${id}.busy`);
    const end = performance.now() + LONGEST_WAIT;
    while (!claim(file)) {
      signal?.throwIfAborted();
      if (performance.now() > end)
        throw new CrError(`process ${holderOf(file)} keeps session ${shortId(id)} busy`, ['Let it finish, or end it.']);
      await sleep(10);
    }
    try {
      return await action();
    } finally {
      release(file);
    }
  });
  queues.set(
    id,
    turn.catch(() => {}),
  );
  return turn;
}
