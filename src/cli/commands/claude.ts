import os from 'node:os';
import type { Reporter } from '../../run/launch.ts';
import { wrap } from '../../run/wrapper.ts';
import { clearProgress, isTerminal, STDERR, STDOUT, say, sayOnce, warn } from '../output.ts';
import { progress } from '../progress.ts';

export async function claude(words: string[], isAliased: boolean): Promise<number> {
  if (words[0] === 'snapshot') say('cr: "snapshot" goes to claude as a prompt; the command is `cr snapshots`');
  const ending = await wrap(words, isAliased, ({ print }) => reporter(print));
  clearProgress();
  if ('code' in ending) return ending.code;
  // Dying of the same signal lets a shell tell that from an exit code. Node itself survives these two.
  if (ending.signal !== 'SIGPIPE' && ending.signal !== 'SIGUSR1')
    process.removeAllListeners(ending.signal).kill(process.pid, ending.signal);
  return 128 + os.constants.signals[ending.signal];
}

/** `cr setup watch`, which hooks and the wrapper start. */
export const watch = async (words: string[]): Promise<number> =>
  (await import('../../run/watcher.ts')).runWatcher(words);

const reporter = (isPrintMode: boolean): Reporter => ({
  warn,
  say: (message) => sayOnce(`cr: ${message}`),
  tell: (message) => !isPrintMode && [0, STDOUT, STDERR].every(isTerminal) && sayOnce(`cr: ${message}`),
  progress,
});
