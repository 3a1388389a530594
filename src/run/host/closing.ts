import type { Context } from '../../session/context.ts';
import { printExitLine } from './exit-line.ts';
import type { Hosting } from './hosting.ts';
import { missedFiles, movedFolders } from './missed-files.ts';
import type { SessionWorker } from './session-worker.ts';
import { pushAtExit, tidyUp } from './upkeep.ts';

interface Closing {
  /** Where cr expected things to be, before any hook said otherwise. */
  expected: Context;
  workers: SessionWorker[];
  /** Set for `claude purge`. Returns lines to show. */
  afterPurge: (() => Promise<string[]>) | undefined;
  impatience: AbortSignal;
}

export async function closeRun(
  hosting: Hosting,
  { expected, workers, afterPurge, impatience }: Closing,
): Promise<void> {
  const { context, run, notifier, ending } = hosting;
  const committed = workers.filter(({ hasCommitted }) => hasCommitted).map(({ id }) => id);
  for (const { warnings, result } of workers) notifier.warn(...warnings.atExit(result));
  if (!context.savesNothing)
    notifier.warn(...movedFolders(hosting, expected), ...(await missedFiles(hosting, workers)));
  // After a signal, the machine may be going down.
  if (workers.length > 0 && !ending?.isCutOff) await notifier.attempt('tidy', tidyUp(hosting, committed.length > 0));

  printExitLine(hosting, workers);
  // If a session ran, the word was no command, and what vanished was the clean-up's doing.
  if (afterPurge && run.read().visits.length === 0)
    for (const line of await afterPurge()) notifier.print('remark', line);
  if (context.config.remote && !context.savesNothing && (workers.length > 0 || afterPurge))
    await pushAtExit(hosting, committed, impatience);
}
