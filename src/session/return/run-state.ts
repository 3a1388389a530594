// How a session's last run ended, or that it has not.

import { type Exit, metadataOf } from '../../claude/metadata.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import type { Manifest } from '../../store/manifest.ts';
import type { Context } from '../context.ts';
import { watchedSessions } from '../running.ts';

export const OUTCOMES = ['running', 'ended', 'failed', 'cut-off'] as const;
export type Outcome = (typeof OUTCOMES)[number];

export interface RunState {
  /** Unset for a session whose last run cr did not see. */
  state: 'running' | 'ended' | 'cut off' | undefined;
  /** Unset where nobody saw claude end: after a power cut, and with the hooks alone. */
  exit: Exit | undefined;
}

/** Finds out once which sessions are running, so it serves one command. */
export function runStateReader(context: Context): (id: string, manifest: Manifest | undefined) => RunState {
  const open = new Set(liveSessions(context.configDir).map(({ id }) => id));
  const watched = watchedSessions(context);
  return (id, manifest) => {
    const { lastRun, exit } = metadataOf(manifest);
    // A fork's run also watches its parent, which has ended all the same.
    const isRunning = open.has(id) || (watched.has(id) && lastRun === 'open');
    if (isRunning) return { state: 'running', exit: undefined };
    return { state: lastRun === 'open' ? 'cut off' : lastRun, exit };
  };
}

export const statusIn = (exit: Exit | undefined): number | undefined =>
  exit && 'status' in exit ? exit.status : undefined;

export const signalIn = (exit: Exit | undefined): string | undefined =>
  exit && 'signal' in exit ? exit.signal : undefined;

export function outcomeOf({ state, exit }: RunState): Outcome | undefined {
  if (state === 'cut off') return 'cut-off';
  return state === 'ended' && statusIn(exit) ? 'failed' : state;
}
