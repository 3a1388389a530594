import os from 'node:os';
import { type Reporter, wrap } from '../../run/wrapper.ts';
import { clearProgress, isTerminal, STDERR, STDOUT, say, warn } from '../output.ts';
import { progress } from '../progress.ts';

export async function claude(words: string[]): Promise<number> {
  const ending = await wrap(words, (args): Reporter => {
    const isInteractive = (): boolean => !args.print && [0, STDOUT, STDERR].every(isTerminal);
    return { warn, tell: (message) => isInteractive() && say(`cr: ${message}`), progress };
  });
  clearProgress();
  if ('code' in ending) return ending.code;
  // Dying of the same signal lets a shell tell that from an exit code. Node itself survives these two.
  if (ending.signal !== 'SIGPIPE' && ending.signal !== 'SIGUSR1')
    process.removeAllListeners(ending.signal).kill(process.pid, ending.signal);
  return 128 + os.constants.signals[ending.signal];
}
