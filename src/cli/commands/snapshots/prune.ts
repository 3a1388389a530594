import { EXIT, messageOf, UsageError } from '../../../base/errors.ts';
import { count, shortId } from '../../../base/text.ts';
import { formatSize, localTime, parseDuration, sum } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { savedSessionStores, withTitle } from '../../../session/lookup.ts';
import { isOlderThan, storeBytes } from '../../../session/retention.ts';
import { runningSessions } from '../../../session/running.ts';
import { prune } from '../../../store/prune.ts';
import { print, printJson, reportError, say } from '../../output.ts';
import { confirm } from '../../prompts.ts';

interface Options {
  olderThan?: string;
  damaged?: boolean;
  dryRun?: boolean;
  yes?: boolean;
  json?: boolean;
}

export async function pruneCommand(context: Context, options: Options): Promise<number> {
  const { dryRun = false, olderThan } = options;
  const before = olderThan === undefined ? undefined : Date.now() - ageOf(olderThan);
  const sessionStores = savedSessionStores(context);
  const running = runningSessions(context);
  const expired = new Set(
    sessionStores.filter(
      (sessionStore) => before !== undefined && isOlderThan(sessionStore, before) && !running.has(sessionStore.id),
    ),
  );
  if (!dryRun && (olderThan !== undefined || options.damaged)) {
    const targets = [
      before !== undefined &&
        `${count(expired.size, 'whole session')} and all other history from before ${localTime(before)}`,
      options.damaged && 'unreadable snapshots',
    ];
    if (!options.yes) for (const sessionStore of expired) say(`would erase ${withTitle(sessionStore)}`);
    await confirm(`Erase ${targets.filter(Boolean).join(', and ')}?`, options.yes);
  }

  const bytesBefore = storeBytes(sessionStores);
  const sessions: { id: string; removed: number[]; forgotten: boolean }[] = [];
  const failed: { id: string; reason: string }[] = [];
  for (const sessionStore of sessionStores) {
    try {
      // It may have been saved again while the question was open.
      const forgotten = expired.has(sessionStore) && isOlderThan(sessionStore, before ?? 0);
      const { minFreeSpace } = context.config;
      const removed = forgotten
        ? sessionStore.numbers().snapshots.reverse()
        : await prune(sessionStore, { dryRun, before, dropDamaged: options.damaged, minFreeSpace });
      if (forgotten && !dryRun) sessionStore.remove();
      if (removed.length === 0) continue;
      sessions.push({ id: sessionStore.id, removed, forgotten });
      if (!options.json)
        print(`${shortId(sessionStore.id)}  ${forgotten ? 'the whole session' : count(removed.length, 'snapshot')}`);
    } catch (error) {
      reportError(error);
      failed.push({ id: sessionStore.id, reason: messageOf(error) });
    }
  }
  const freedBytes = Math.max(0, bytesBefore - storeBytes(sessionStores));
  const total = count(
    sum(sessions, ({ removed }) => removed.length),
    'snapshot',
  );
  if (options.json) printJson({ dryRun, sessions, freedBytes, failed });
  else print(dryRun ? `Would remove ${total}` : `Removed ${total} and freed ${formatSize(freedBytes)}`);
  return failed.length > 0 ? EXIT.incomplete : EXIT.done;
}

function ageOf(typed: string): number {
  const age = parseDuration(typed);
  if (age === undefined)
    throw new UsageError(`"${typed}" is not an age`, ['Give a number and a unit: 12h, 30d, 8w, 6mo.']);
  return age;
}
