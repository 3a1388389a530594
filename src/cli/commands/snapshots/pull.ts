import { EXIT, UsageError } from '../../../base/errors.ts';
import { shortId } from '../../../base/text.ts';
import { describeForeign, findOnRemote, listRemote } from '../../../remote/catalog.ts';
import { type PullResult, pull, warningsFor } from '../../../remote/pull/pull.ts';
import { remoteOf } from '../../../remote/rclone/remote.ts';
import type { Context } from '../../../session/context.ts';
import { rejectAllWithNames } from '../../arguments/session.ts';
import { print, printJson, say, warn } from '../../output.ts';
import { progress } from '../../progress.ts';

interface Options {
  all?: boolean;
  force?: boolean;
  json?: boolean;
}

export async function pullCommand(context: Context, options: Options, names: string[]): Promise<number> {
  const { all, force, json } = options;
  rejectAllWithNames(all, names);
  if (!all && names.length === 0)
    throw new UsageError('name a session, or give --all', ['`cr snapshots --remote` lists what is there.']);
  const remote = remoteOf(context);
  const problems: string[] = [];
  const ids = new Set<string>();
  for (const name of names) ids.add(await findOnRemote(context, remote, name));
  for (const { id, here } of all ? await listRemote(context, problems) : [])
    if (here === 'missing' || here === 'older' || here === 'diverged') ids.add(id);
  for (const problem of problems) warn(problem);

  const results: PullResult[] = [];
  for (const id of ids) {
    const onProgress = progress(`Pulling ${shortId(id)}`);
    const result = await pull(context, remote, id, { isAsked: !all, force, onProgress });
    results.push(result);
    if (!json) printOutcome(result);
    const missing = result.outcome === 'missing' && `${remote.name} has no copy of session ${id} that can be pulled`;
    for (const warning of [...result.problems, ...result.foreign.map(describeForeign), ...warningsFor(result), missing])
      if (warning && !problems.includes(warning)) warn(warning);
  }

  const [first, second] = results;
  if (json)
    printJson({
      sessions: results.map(({ id, outcome, snapshot, overruled, machine, problems }) => ({
        id,
        outcome,
        snapshot,
        beforeForce: overruled?.snapshot,
        machine,
        problems,
      })),
    });
  else if (!first) print(`Nothing new to pull from ${remote.name}`);
  else if (first.outcome === 'pulled' && !second)
    say(`Next: cr --resume ${first.id}, or cr restore ${shortId(first.id)} for its files`);
  const isWhole = ({ outcome, problems }: PullResult): boolean =>
    ['pulled', 'current'].includes(outcome) && problems.length === 0;
  return results.every(isWhole) && problems.length === 0 ? EXIT.done : EXIT.incomplete;
}

function printOutcome({ id, outcome, snapshot, machine }: PullResult): void {
  if (outcome === 'pulled') print(`Pulled ${shortId(id)} from ${machine} as snapshot ${snapshot}`);
  if (outcome === 'current') print(`Nothing newer was pulled for ${shortId(id)}`);
}
