import { bestEffort, isSerious } from '../../base/errors.ts';
import { count, shortId, someIds } from '../../base/text.ts';
import { localTime } from '../../base/units.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { findAllLiveFolders } from '../../claude/temp-folders.ts';
import type { Context } from '../../session/context.ts';
import { readFailures } from '../../session/failures.ts';
import { watchedSessions } from '../../session/running.ts';
import { unsavedFiles } from '../../session/status.ts';
import { readHead } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Finding } from './finding.ts';

export async function sessionFindings(context: Context): Promise<Finding[]> {
  const name = 'sessions';
  const watched = watchedSessions(context);
  const unsaved: string[] = [];
  const leftOut: Finding[] = [];
  for (const id of findAllLiveFolders(context.roots).keys()) {
    const manifest = bestEffort(() => readHead(storeOf(context, id)).manifest);
    if (!watched.has(id) && (await unsavedFiles(context, id, manifest).catch(() => undefined))?.length !== 0)
      unsaved.push(id);
    const skip = manifest?.skipped.find(isSerious);
    if (skip)
      leftOut.push({
        name,
        detail: `the last save of ${shortId(id)} left out ${skip.path}: ${skip.reason}`,
        fix: `Remove the cause. \`cr snapshots show ${shortId(id)}\` names all that is left out.`,
      });
  }
  const bare = liveSessions(context.configDir)
    .map(({ id }) => id)
    .filter((id) => !watched.has(id));
  const findings: Finding[] = [...readFailures(context)].map(([id, { since, reason }]) => ({
    name,
    detail: `saves of ${shortId(id)} have been failing since ${localTime(since)}: ${reason}`,
    fix: `Remove the cause and run \`cr save ${shortId(id)}\`.`,
  }));
  findings.push(...leftOut);
  if (unsaved.length > 0)
    findings.push({
      name,
      detail: `${count(unsaved.length, 'session')} with unsaved files: ${someIds(unsaved, 10)}`,
      fix: 'Run `cr save --all`.',
    });
  if (bare.length > 0)
    findings.push({
      name,
      detail: `running without checkpoints: ${someIds(bare, 10)}`,
      fix: 'Start claude through cr, or run `cr setup hooks`.',
    });
  return findings.length > 0 ? findings : [{ name, detail: 'all that are in the temp folder are saved' }];
}
