import { count, shortId } from '../../base/text.ts';
import { localTime } from '../../base/units.ts';
import { findAllLiveFolders } from '../../claude/folders.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import type { Context } from '../../session/context.ts';
import { readFailures } from '../../session/failures.ts';
import { watchedSessions } from '../../session/running.ts';
import { unsavedChanges } from '../../session/save.ts';
import type { Finding } from './finding.ts';

export async function sessionFindings(context: Context): Promise<Finding[]> {
  const name = 'sessions';
  const watched = watchedSessions(context);
  const unsaved: string[] = [];
  for (const [id, dirs] of findAllLiveFolders(context.roots)) {
    if (!watched.has(id) && (await hasUnsavedWork(context, id, dirs).catch(() => true))) unsaved.push(id);
  }
  const bare = liveSessions(context.configDir)
    .map(({ id }) => id)
    .filter((id) => !watched.has(id));
  const listed = (ids: string[]): string => ids.map(shortId).join(', ');
  const findings: Finding[] = [...readFailures(context)].map(([id, { since, reason }]) => ({
    name,
    detail: `saves of ${shortId(id)} have been failing since ${localTime(since)}: ${reason}`,
    fix: `Remove the cause and run \`cr save ${shortId(id)}\`.`,
  }));
  if (unsaved.length > 0)
    findings.push({
      name,
      detail: `${count(unsaved.length, 'session')} with unsaved files: ${listed(unsaved)}`,
      fix: 'Run `cr save --all`.',
    });
  if (bare.length > 0)
    findings.push({
      name,
      detail: `running without checkpoints: ${listed(bare)}`,
      fix: 'Start claude through cr, or run `cr setup hooks`.',
    });
  return findings.length > 0 ? findings : [{ name, detail: 'all that are in the temp folder are saved' }];
}

const hasUnsavedWork = async (context: Context, id: string, dirs: string[]): Promise<boolean> =>
  (await unsavedChanges(context, id, dirs)).some(({ type }) => type !== 'dir');
