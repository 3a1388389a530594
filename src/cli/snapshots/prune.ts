import { EXIT, messageOf, UsageError } from '../../base/errors.ts';
import { count, shortId } from '../../base/text.ts';
import { formatSize, localTime, parseDuration, sum } from '../../base/units.ts';
import { prune } from '../../store/prune.ts';
import type { Context } from '../../wrapper/context.ts';
import { isOlderThan, runningTest, storeBytes } from '../../wrapper/housekeeping.ts';
import { print, printJson, reportError, say } from '../output.ts';
import { confirm } from '../prompts.ts';
import { savedVaults, withTitle } from '../sessions.ts';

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
  const vaults = savedVaults(context);
  const isRunning = runningTest(context);
  const expired = new Set(
    vaults.filter((vault) => before !== undefined && isOlderThan(vault, before) && !isRunning(vault.id)),
  );
  if (!dryRun && (olderThan !== undefined || options.damaged)) {
    const targets = [
      before !== undefined &&
        `${count(expired.size, 'whole session')} and all other history from before ${localTime(before)}`,
      options.damaged && 'unreadable snapshots',
    ];
    if (!options.yes) for (const vault of expired) say(`would erase ${withTitle(vault)}`);
    await confirm(`Erase ${targets.filter(Boolean).join(', and ')}?`, options.yes);
  }

  const bytesBefore = storeBytes(vaults);
  const sessions: { id: string; removed: number[]; forgotten: boolean }[] = [];
  const failed: { id: string; reason: string }[] = [];
  for (const vault of vaults) {
    try {
      // It may have been saved again while the question was open.
      const forgotten = expired.has(vault) && isOlderThan(vault, before ?? 0);
      const { minFreeSpace } = context.config;
      const removed = forgotten
        ? vault.numbers().snapshots.reverse()
        : await prune(vault, { dryRun, before, dropDamaged: options.damaged, minFreeSpace });
      if (forgotten && !dryRun) vault.remove();
      if (removed.length === 0) continue;
      sessions.push({ id: vault.id, removed, forgotten });
      if (!options.json)
        print(`${shortId(vault.id)}  ${forgotten ? 'the whole session' : count(removed.length, 'snapshot')}`);
    } catch (error) {
      reportError(error);
      failed.push({ id: vault.id, reason: messageOf(error) });
    }
  }
  const freedBytes = Math.max(0, bytesBefore - storeBytes(vaults));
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
