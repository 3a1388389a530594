import os from 'node:os';
import type { Progress } from '../../base/event-loop.ts';
import { type Launch, launchFor, type Reporter } from '../../run/launch.ts';
import { wrap } from '../../run/wrapper.ts';
import { clearProgress, isTerminal, STDERR, STDOUT, say, sayOnce, warn } from '../output.ts';
import { progress } from '../progress.ts';

export async function claude(words: string[], isAliased: boolean): Promise<number> {
  if (words[0] === 'snapshot') say('cr: "snapshot" goes to claude as a prompt; the command is `cr snapshots`');
  const launch = launchFor(words, isAliased, isTerminal(STDOUT));
  const ending = await wrap(launch, reporterFor(launch));
  if ('code' in ending) return ending.code;
  // Dying of the same signal lets a shell tell that from an exit code. Node itself survives these two.
  if (ending.signal !== 'SIGPIPE' && ending.signal !== 'SIGUSR1')
    process.removeAllListeners(ending.signal).kill(process.pid, ending.signal);
  return 128 + os.constants.signals[ending.signal];
}

function reporterFor({ hasScreen }: Launch): Reporter {
  const bars: Record<string, Progress> = {};
  return {
    print(level, text) {
      if (level === 'warning') warn(text);
      else if (level === 'remark' || (hasScreen && [0, STDOUT, STDERR].every(isTerminal))) sayOnce(`cr: ${text}`);
    },
    progress: (label) => (bars[label] ??= progress(label)),
    clearProgress,
  };
}
