import { clock } from '../../../base/clock.ts';
import { EXIT, messageOf, UsageError } from '../../../base/errors.ts';
import { sum } from '../../../base/lists.ts';
import { count, shortId } from '../../../base/text.ts';
import { ERASING_AGE_FORM, formatSize, localTime, parseErasingAge } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { expireConversations } from '../../../session/conversation/expiry.ts';
import { expiredSessions, type Pruned, pruneSession } from '../../../session/erase/prune.ts';
import { savedSessionStores, withTitle } from '../../../session/lookup.ts';
import { storeBytes } from '../../../session/tidy-up.ts';
import { emptyTrash } from '../../../store/session-store.ts';
import { print, printJson, reportError, say, warn } from '../../output.ts';
import { confirm } from '../../prompts.ts';
import { eraseThereToo } from '../../remote-steps.ts';

interface Options {
  olderThan?: string;
  damaged?: boolean;
  dryRun?: boolean;
  yes?: boolean;
  json?: boolean;
}

export async function pruneCommand(context: Context, options: Options): Promise<number> {
  const { dryRun = false, olderThan, damaged } = options;
  const before = olderThan === undefined ? undefined : clock.now() - ageOf(olderThan);
  const sessionStores = savedSessionStores(context);
  const expired = new Set(before === undefined ? [] : expiredSessions(context, sessionStores, before));
  if (!dryRun && (before !== undefined || damaged)) {
    const targets = [
      before !== undefined &&
        `${count(expired.size, 'whole session')} and all other history from before ${localTime(before)}`,
      damaged && 'unreadable snapshots',
    ];
    if (!options.yes) for (const sessionStore of expired) say(`would erase ${withTitle(sessionStore)}`);
    await confirm(`Erase ${targets.filter(Boolean).join(', and ')}?`, options.yes);
  }

  const bytesBefore = storeBytes(sessionStores);
  const sessions: Pruned[] = [];
  const failed: { id: string; reason: string }[] = [];
  for (const sessionStore of sessionStores) {
    try {
      const pruned = await pruneSession(context, sessionStore, { before, expired, dropDamaged: damaged, dryRun });
      const { id, removed, forgotten } = pruned;
      if (removed.length === 0) continue;
      sessions.push(pruned);
      if (!options.json)
        print(`${shortId(id)}  ${forgotten ? 'the whole session' : count(removed.length, 'snapshot')}`);
    } catch (error) {
      reportError(error);
      failed.push({ id: sessionStore.id, reason: messageOf(error) });
    }
  }
  if (!dryRun) emptyTrash(context.store);
  if (!dryRun) for (const notice of await expireConversations(context)) warn(notice);
  const ids = sessions.map(({ id }) => id);
  if (!dryRun) await eraseThereToo(context, ids, false);
  const freedBytes = Math.max(0, bytesBefore - storeBytes(sessionStores));
  const snapshots = sum(sessions, ({ removed }) => removed.length);
  if (options.json) printJson({ dryRun, sessions, freedBytes, failed });
  else if (dryRun) print(`Would remove ${count(snapshots, 'snapshot')}`);
  else print(`Removed ${count(snapshots, 'snapshot')} and freed ${formatSize(freedBytes)}`);
  return failed.length > 0 ? EXIT.incomplete : EXIT.done;
}

function ageOf(typed: string): number {
  const age = parseErasingAge(typed);
  if (age === undefined) throw new UsageError(`--older-than cannot take "${typed}"`, [`Give ${ERASING_AGE_FORM}.`]);
  return age;
}
