import { shortId } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import { lostOnRemote, push } from '../../../remote/push/push.ts';
import { remoteOf } from '../../../remote/rclone/remote.ts';
import { unpushedSessions } from '../../../remote/status.ts';
import type { Context } from '../../../session/context.ts';
import { findSession } from '../../../session/lookup.ts';
import { rejectAllWithNames } from '../../arguments/session.ts';
import { exitCodeFor, print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';

export async function pushCommand(
  context: Context,
  options: { all?: boolean; json?: boolean },
  names: string[],
): Promise<number> {
  rejectAllWithNames(options.all, names);
  const remote = remoteOf(context);
  const sessions =
    names.length > 0
      ? names.map((name) => findSession(context, name, { latestBy: 'any' }))
      : unpushedSessions(context, remote);
  const lost = options.all ? await lostOnRemote(context, remote) : [];
  const ids = [...new Set([...sessions.map(({ id }) => id), ...lost])];
  const results = await push(context, remote, ids, {
    mayRefill: options.all,
    progressFor: (id) => progress(`Pushing ${shortId(id)}`),
  });

  if (options.json)
    printJson({ sessions: results.map(({ id, snapshot, sentBytes, error }) => ({ id, snapshot, sentBytes, error })) });
  else if (results.length === 0) print(`Nothing new to push to ${remote.name}`);
  for (const { id, snapshot, sentBytes = 0, error } of results) {
    if (error) say(`cr: session ${shortId(id)} was not pushed: ${error}`);
    else if (!options.json && snapshot)
      print(`Pushed ${shortId(id)} up to snapshot ${snapshot}: sent ${formatSize(sentBytes)}`);
  }
  return exitCodeFor(results.flatMap(({ error }) => error ?? []));
}
