// The jobs that are for the whole store: tidying up, and pushing.
import { clock } from '../../base/clock.ts';
import { localTime } from '../../base/units.ts';
import { runsDirOf } from '../../session/context.ts';
import { clearOldPlugins } from '../hooks/command.ts';
import { PATIENCE } from '../host-process.ts';
import { clearEndedRuns } from '../journal.ts';
import type { Hosting } from './hosting.ts';
import type { Outcome } from './session-schedule.ts';

/** A folder takes a moment, and may be on a drive that is unplugged as soon as the prompt is back. */
const FOLDER_WAIT_MS = 1500;

/** Without a signal, it spends only a moment on thinning. */
export async function tidyUp(
  { context, notifier }: Hosting,
  hasCommitted: boolean,
  signal?: AbortSignal,
): Promise<Outcome> {
  if (context.savesNothing) return { isDone: true };
  clearEndedRuns(runsDirOf(context));
  clearOldPlugins(context.state);
  notifier.warn(...(await (await import('../../session/tidy-up.ts')).tidyStore(context, hasCommitted, signal)));
  return { isDone: true };
}

let arePushesFailing = false;

export async function pushWhileRunning({ context, notifier }: Hosting, ids: string[]): Promise<Outcome> {
  const { notices, shouldRetry } = await (await import('../../remote/push/job.ts')).pushJob(context, ids);
  if (!(shouldRetry && arePushesFailing)) notifier.warn(...notices);
  if (arePushesFailing && !shouldRetry) notifier.warn(`pushes work again, as of ${localTime(clock.now())}`);
  arePushesFailing = shouldRetry;
  return { isDone: !shouldRetry };
}

/** After `-p` the machine may be about to vanish, as a CI runner does, so that waits for its own sessions. */
export async function pushAtExit(hosting: Hosting, ids: string[], impatience: AbortSignal): Promise<void> {
  const { context, notifier, args, briefing } = hosting;
  const { pushJob } = await import('../../remote/push/job.ts');
  const { describeFailure, isBehind } = await import('../../remote/status.ts');
  const remote = (await import('../../remote/rclone/remote.ts')).remoteOf(context);
  if (briefing && !args.print) {
    await pushJob(context, [], { signal: AbortSignal.timeout(remote.folder ? FOLDER_WAIT_MS : 0) });
    const failure = describeFailure(context, remote);
    return notifier.warn(
      ...(failure ? [`${failure}; what is left goes the next time, or with \`cr snapshots push\``] : []),
    );
  }
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), PATIENCE.exit);
  const bar = hosting.progress('Pushing');
  const { notices } = await pushJob(context, ids, {
    signal: AbortSignal.any([silence.signal, impatience]),
    onProgress(done, total) {
      timer.refresh();
      bar(done, total);
    },
  });
  notifier.warn(...notices);
  if (notices.length === 0 && isBehind(context, remote)) await pushJob(context, [], { signal: AbortSignal.abort() });
}
