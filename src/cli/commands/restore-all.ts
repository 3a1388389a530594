import { CrError, EXIT, messageOf } from '../../base/errors.ts';
import { sum } from '../../base/lists.ts';
import { count, shortId } from '../../base/text.ts';
import { formatSize, isoTime } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { type Session, withSessionsListed } from '../../session/lookup.ts';
import { folderRestorer, type Outcome, sessionsWithFiles } from '../../session/restore/all.ts';
import { titlesOf } from '../../session/titles.ts';
import { sessionFilter } from '../arguments/session.ts';
import { stateTest } from '../arguments/state.ts';
import { omissionsJson, print, printJson, reportError, say } from '../output.ts';
import { progress } from '../progress.ts';
import { nameFaults } from '../restore-report.ts';
import { measureFor } from '../table.ts';

interface Options {
  project?: string;
  since?: string;
  state?: string;
  dryRun?: boolean;
  json?: boolean;
}

const TITLE_WIDTH = 32;

export async function restoreAll(context: Context, options: Options): Promise<number> {
  const { dryRun = false, json } = options;
  const sessions = sessionsWithFiles(context, sessionFilter(options)).filter(stateTest(context, options.state));
  const titles = titlesOf(sessions, TITLE_WIDTH, await measureFor(sessions.map(({ title = '' }) => title)));
  const restoreFolder = folderRestorer(context, dryRun);
  const rows: ReturnType<typeof toJson>[] = [];
  let isWhole = true;
  await withSessionsListed(context, async () => {
    for (const [i, session] of sessions.entries()) {
      const id = shortId(session.id);
      try {
        if (!session.manifest) throw new CrError(`${session.problems[0]}`, ['Run `cr snapshots verify`.']);
        const outcome = await restoreFolder(session, progress(`Restoring ${id}`));
        rows.push(toJson(session, outcome));
        if (!json) print(`${id}  ${textOf(outcome, dryRun).padEnd(34)}  ${titles[i]}`);
        if (
          outcome.status === 'no room' ||
          (outcome.report && nameFaults(outcome.report, session.id, `${id}: `) !== EXIT.done)
        )
          isWhole = false;
      } catch (error) {
        reportError(error, `session ${id} was NOT restored`);
        rows.push(toJson(session, undefined, messageOf(error)));
        isWhole = false;
      }
    }
  });

  const restored = rows.filter(({ status }) => status === 'restored');
  const total = `${count(restored.length, 'session')} (${formatSize(sum(restored, ({ bytes }) => bytes))})`;
  if (json) printJson({ dryRun, sessions: rows });
  else if (rows.length === 0)
    say(
      'No saved session with files matches. `cr snapshots` lists all that are saved.',
      ...(context.config.remote ? ['`cr snapshots pull --all` fetches those on the remote.'] : []),
    );
  else print(`${dryRun ? 'Would restore' : 'Restored'} ${total} in ${context.root}`);
  if (rows.some(({ status }) => status === 'no room'))
    say(
      'cr: some sessions do not fit in the temp folder',
      '  `cr restore ID --to DIR` writes one elsewhere, and `cr save ID --free` makes room.',
    );
  return isWhole ? EXIT.done : EXIT.incomplete;
}

function textOf({ status, report }: Outcome, dryRun: boolean): string {
  if (!report) return status === 'running' ? 'running, so left alone' : 'NOT restored: no room';
  if (status === 'unchanged') return report.failed.length > 0 ? 'NOT restored' : 'nothing is missing';
  return `${dryRun ? 'would restore' : 'restored'} ${count(report.files || report.elsewhere, 'file')}, ${formatSize(report.bytes)}`;
}

function toJson({ id, title, manifest }: Session, outcome?: Outcome, error?: string) {
  const { files = 0, bytes = 0, kept = [], failed = [], problems = [] } = outcome?.report ?? {};
  return {
    id,
    title,
    status: outcome?.status ?? 'failed',
    snapshot: manifest?.number,
    savedAt: manifest && isoTime(manifest.savedAt),
    target: outcome?.folder,
    files,
    bytes,
    conflicts: omissionsJson(kept),
    failed: omissionsJson(failed),
    problems,
    error,
  };
}
