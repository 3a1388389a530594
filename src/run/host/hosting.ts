import type { Progress } from '../../base/event-loop.ts';
import type { Args } from '../../claude/args.ts';
import type { Exit } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import type { Briefing } from '../host-process.ts';
import type { Run } from '../journal.ts';
import type { Notifier } from '../notifier.ts';

/** What every part of the host is given. */
export interface Hosting {
  context: Context;
  run: Run;
  notifier: Notifier;
  /** Claude's. */
  args: Args;
  /** Unset for a run that no wrapper began. */
  briefing?: Briefing;
  /** A time before claude started, or as near as is known. */
  startedAt: number;
  claudePid?: number;
  /** Set once claude has ended. Only a wrapper sees its exit. */
  ending?: { isCutOff: boolean; exit?: Exit };
  /** Draws a bar, if somebody is waiting at a terminal. */
  progress(label: string): Progress;
}

export const statusOf = (ending: Hosting['ending']): number | undefined =>
  ending?.exit && 'status' in ending.exit ? ending.exit.status : undefined;
