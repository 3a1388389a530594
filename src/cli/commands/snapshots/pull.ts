import { isExpected, messageOf, UsageError } from '../../../base/errors.ts';
import { shortId } from '../../../base/text.ts';
import { describeForeign, findOnRemote, listRemote } from '../../../remote/catalog.ts';
import { sideEffectsOf, whyStale } from '../../../remote/pull/notices.ts';
import { nothingPulled, type PullResult, pull, takenIn } from '../../../remote/pull/pull.ts';
import { push } from '../../../remote/push/push.ts';
import { type Remote, remoteOf } from '../../../remote/rclone/remote.ts';
import type { Context } from '../../../session/context.ts';
import { rejectAllWithNames } from '../../arguments/session.ts';
import { exitCodeFor, print, printJson, say, warn } from '../../output.ts';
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
  for (const name of names) ids.add(await findOnRemote(context, name));
  for (const { id, here } of all ? await listRemote(context, problems) : [])
    if (here === 'missing' || here === 'older' || here === 'diverged') ids.add(id);
  for (const problem of problems) warn(problem);

  const results: PullResult[] = [];
  for (const id of ids) {
    const pullOptions = { isAsked: !all, force, onProgress: progress(`Pulling ${shortId(id)}`) };
    const result = await pull(context, remote, id, pullOptions).catch(async (error): Promise<PullResult> => {
      if (ids.size === 1 || !isExpected(error)) throw error;
      await remote.assertStillAnswers(error);
      const problem = `session ${shortId(id)} was not pulled: ${messageOf(error)}`;
      return { ...nothingPulled(id), problems: [problem] };
    });
    results.push(result);
    if (!json) printOutcome(result);
    const warnings = [...noticesOf(result, remote), ...sideEffectsOf(result), ...result.foreign.map(describeForeign)];
    for (const warning of warnings) if (!problems.includes(warning)) warn(warning);
    if (force && overruledIn(result)) await tellOthers(context, remote, id);
  }

  const [first, second] = results;
  if (json)
    printJson({
      sessions: results.map((result) => toJson(result, noticesOf(result, remote))),
    });
  else if (!first) print(`Nothing new to pull from ${remote.name}`);
  else if (outcomeOf(first).outcome === 'pulled' && !second)
    say(`Next: cr --resume ${first.id}, or cr restore ${shortId(first.id)} for its files`);
  return exitCodeFor(
    problems,
    results.flatMap((result) => noticesOf(result, remote)),
  );
}

function noticesOf(result: PullResult, remote: Remote): string[] {
  const notices = whyStale(result);
  return notices.length === 0 && !result.wasFound ? [`${remote.name} has no copy of session ${result.id}`] : notices;
}

/** Until this machine's copy is replaced, others still see the work that it gave up. */
async function tellOthers(context: Context, remote: Remote, id: string): Promise<void> {
  const results = await push(context, remote, [id]).catch((error) =>
    isExpected(error) ? [{ error }] : Promise.reject(error),
  );
  const error = results.find((result) => result.error)?.error;
  if (error) warn(`other machines learn that it is settled with the next push: ${messageOf(error)}`);
}

const overruledIn = ({ fetched }: PullResult) => fetched.findLast(({ overruled }) => overruled)?.overruled;

/** One word for it all. Other work that is not current here counts for more than work that was taken. */
function outcomeOf(result: PullResult): { outcome: string; machine?: string; snapshot?: number } {
  const left = result.doubts.find(({ kind }) => kind === 'running' || kind === 'diverged' || kind === 'forgotten');
  if (left) return { ...left, outcome: left.kind };
  const taken = takenIn(result);
  if (taken) return { ...taken, outcome: 'pulled' };
  if (!result.wasFound) return { outcome: 'missing' };
  return { outcome: whyStale(result).length > 0 ? 'unknown' : 'current' };
}

function toJson(result: PullResult, notices: string[]) {
  const { id, problems } = result;
  const { outcome, snapshot, machine } = outcomeOf(result);
  return { id, outcome, snapshot, beforeForce: overruledIn(result)?.snapshot, machine, problems, notices };
}

function printOutcome(result: PullResult): void {
  const [short, taken] = [shortId(result.id), takenIn(result)];
  if (taken) print(`Pulled ${short} from ${taken.machine} as snapshot ${taken.snapshot}`);
  else if (['current', 'unknown'].includes(outcomeOf(result).outcome)) print(`Nothing newer was pulled for ${short}`);
}
