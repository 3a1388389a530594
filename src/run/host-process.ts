// The host as the other processes of a run see it: how it is started, what it is told, and how long it is waited for.
import childProcess, { type ChildProcess } from 'node:child_process';
import { clock } from '../base/clock.ts';
import { log } from '../base/log.ts';
import { KiB, SECOND } from '../base/units.ts';
import type { Exit } from '../claude/metadata.ts';
import { ownScript } from '../session/context.ts';
import type { Run } from './journal.ts';
import type { Print } from './notifier.ts';

/** How long a host that shows no progress is waited for, and how long it may be silent before the user hears of it. */
export const PATIENCE = { launch: 5 * SECOND, hook: 5 * SECOND, running: 10 * SECOND, exit: 20 * SECOND };

/** All that the wrapper knows. It is sent whole at each change, so a new host needs nothing else. */
export interface Briefing {
  program: string;
  words: string[];
  isAliased: boolean;
  hasScreen: boolean;
  /** A time before claude started. */
  startedAt: number;
  claudePid?: number;
  exit?: Exit;
}

/** `hurry`: the machine may be going down. `stop`: the user will not wait for the exit save or the push. */
export type ToHost = Briefing | 'hurry' | 'stop';

export type ToWrapper =
  | { is: 'pulse' }
  | { is: 'line'; line: Parameters<Print> }
  | { is: 'progress'; label: string; done: number; total: number }
  | { is: 'ready'; words: string[] }
  | { is: 'refusal'; message: string; hints: string[]; exitCode: number };

/** Left to itself, glibc raises this limit, and then keeps the freed buffers of a save for as long as the host lives. */
const RETURN_FREED_MEMORY = { MALLOC_MMAP_THRESHOLD_: String(128 * KiB) };

/** It has a process group of its own, so that neither the terminal's signals nor the wrapper's death end it. */
export function spawnHost(run: Run, channel?: 'ipc'): ChildProcess {
  const child = childProcess.spawn(process.execPath, [ownScript(), 'setup', 'watch', run.dir], {
    // With this variable it would look like a job of that session's.
    env: { ...RETURN_FREED_MEMORY, ...process.env, CLAUDE_CODE_SESSION_ID: undefined },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', channel ?? 'ignore'],
    windowsHide: true,
  });
  return child.on('error', (error) => log(`the host did not start: ${error.message}`));
}

/** Time without a sign of progress. Time in which this process was itself stopped or asleep does not count. */
export class Silence {
  private ms: number;
  private measuredAt = clock.steady();

  constructor(ms = 0) {
    this.ms = ms;
  }

  /** Must be asked at least once a second. */
  measure(): number {
    const now = clock.steady();
    this.ms += Math.min(now - this.measuredAt, SECOND);
    this.measuredAt = now;
    return this.ms;
  }
}
