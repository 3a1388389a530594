import type { Progress } from '../base/event-loop.ts';
import type { Args } from '../claude/args.ts';
import type { Pusher } from '../remote/push/schedule.ts';
import type { Context } from '../session/context.ts';
import { CheckpointLoop } from './checkpoints/loop.ts';
import type { SessionSaver } from './checkpoints/session-saver.ts';
import type { Run } from './journal.ts';
import { SessionFinder } from './session-finder.ts';

/** What the wrapper and the watcher both do for a run: find its sessions, save them, and push them. */
export class Host {
  private readonly finder: SessionFinder;
  private readonly loop: CheckpointLoop;
  private readonly pusher: Pusher | undefined;
  private readonly stopper = new AbortController();

  /** `startedAt` is a time before that claude started. */
  static async open(context: Context, run: Run, args: Args, startedAt: number): Promise<Host> {
    const pushes = context.config.remote && !context.savesNothing;
    const pusher = pushes ? new (await import('../remote/push/schedule.ts')).Pusher(context) : undefined;
    return new Host(context, run, new SessionFinder(context, run, args, startedAt), pusher);
  }

  private constructor(context: Context, run: Run, finder: SessionFinder, pusher: Pusher | undefined) {
    this.finder = finder;
    this.pusher = pusher;
    this.loop = new CheckpointLoop(context, run, {
      poll: () => finder.poll(),
      sessions: (isFinal) => finder.sessions(isFinal),
      afterCommit: (id) => pusher?.afterCommit(id),
    });
  }

  start(claudePid: number): void {
    this.finder.claudePid = claudePid;
    this.loop.start();
  }

  /** The machine may be going down. */
  hurry(): void {
    this.loop.hurry();
  }

  /** The user will not wait for the exit save or the push. */
  stop(): void {
    this.loop.stop();
    this.stopper.abort();
  }

  saveAtExit(isCutOff: boolean, onProgress?: Progress): Promise<SessionSaver[]> {
    return this.loop.finish({ isCutOff, onProgress });
  }

  /** Returns warnings. */
  async pushAtExit(waits: boolean, onProgress?: Progress): Promise<string[]> {
    return (await this.pusher?.finish({ waits, onProgress, signal: this.stopper.signal })) ?? [];
  }
}
