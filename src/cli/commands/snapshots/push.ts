import { messageOf, UsageError } from '../../../base/errors.ts';
import type { Progress } from '../../../base/event-loop.ts';
import { shortId } from '../../../base/text.ts';
import { formatSize, MINUTE } from '../../../base/units.ts';
import { tellStarter } from '../../../remote/push/job.ts';
import { lostOnRemote, type PushResult, push } from '../../../remote/push/push.ts';
import { type Remote, remoteOf } from '../../../remote/rclone/remote.ts';
import { RemoteError } from '../../../remote/rclone/run.ts';
import { unpushedSessions } from '../../../remote/status.ts';
import type { Context } from '../../../session/context.ts';
import { findSession } from '../../../session/lookup.ts';
import { rejectAllWithNames } from '../../arguments/session.ts';
import { exitCodeFor, print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';

interface Options {
  all?: boolean;
  force?: boolean;
  json?: boolean;
}

/** A push that a run started has nobody to interrupt it. */
const UNATTENDED = { silence: 5 * MINUTE, onAnswer: () => tellStarter({ progress: [0, 0] }) };

export async function pushCommand(context: Context, options: Options, names: string[]): Promise<number> {
  rejectAllWithNames(options.all, names);
  if (options.force && names.length === 0)
    throw new UsageError('--force needs a session', ['`cr snapshots --remote` shows which have diverged.']);
  const remote = remoteOf(context, undefined, process.send ? UNATTENDED : undefined);
  const results = await pushNamed(context, remote, options, names).catch((error) => {
    tellStarter({ outcome: { notices: [messageOf(error)], shouldRetry: true } });
    throw error;
  });
  const failed = results.filter(({ error }) => error);
  const notices = [
    ...failed.map(({ id, error }) => `session ${shortId(id)} was not pushed: ${messageOf(error)}`),
    ...results.flatMap(({ warning }) => warning ?? []),
  ];
  const fault = failed.find(({ error }) => error instanceof RemoteError)?.error;
  tellStarter({ outcome: { notices, shouldRetry: fault !== undefined } });
  if (fault && failed.length === results.length) throw fault;

  if (options.json) printJson({ sessions: results.map(toJson) });
  else if (results.length === 0) print(`Nothing new to push to ${remote.name}`);
  else for (const result of results) printResult(result, options);
  say(...notices.map((notice) => `cr: ${notice}`));
  return exitCodeFor(notices);
}

async function pushNamed(context: Context, remote: Remote, { all, force }: Options, names: string[]) {
  const named = names.map((name) => findSession(context, name, { latestBy: 'any' }));
  const sessions = names.length > 0 ? named : unpushedSessions(context, remote);
  const lost = all ? await lostOnRemote(context, remote) : [];
  const ids = [...new Set([...sessions.map(({ id }) => id), ...lost])];
  return push(context, remote, ids, { force, mayRefill: all, progressFor });
}

const toJson = ({ id, snapshot, sentBytes, warning, error }: PushResult) => ({
  id,
  snapshot,
  sentBytes,
  warning,
  error: error ? messageOf(error) : undefined,
});

function printResult({ id, snapshot, sentBytes = 0, hasSettled }: PushResult, { force }: Options): void {
  if (!snapshot) return;
  print(`Pushed ${shortId(id)} up to snapshot ${snapshot}: sent ${formatSize(sentBytes)}`);
  if (hasSettled) say('It is settled for this side. Other machines switch to it, and keep their own work pinned.');
  else if (force) say('It had not diverged, so there was nothing to settle.');
}

function progressFor(id: string): Progress {
  const bar = progress(`Pushing ${shortId(id)}`);
  return (done, total) => {
    bar(done, total);
    tellStarter({ progress: [done, total] });
  };
}
