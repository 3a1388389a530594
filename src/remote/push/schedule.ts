// When a run of claude pushes. It happens in a process of its own, so that it can never delay a checkpoint.
import childProcess from 'node:child_process';
import path from 'node:path';
import { messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { shortId } from '../../base/text.ts';
import { MINUTE, SECOND } from '../../base/units.ts';
import { type Context, ownScript } from '../../session/context.ts';
import { remoteOf } from '../rclone/remote.ts';
import { describeFailure, isBehind } from '../status.ts';

const PUSH_EVERY = 3 * MINUTE;
const LONGEST_WAIT_MINUTES = 2;
/** A folder takes a moment, and may be on a drive that is unplugged as soon as the prompt is back. */
const FOLDER_WAIT = 1.5 * SECOND;

const LATER = 'what is left goes the next time, or with `cr snapshots push`';

export class Pusher {
  private readonly context: Context;
  private readonly ids = new Set<string>();
  private timer: NodeJS.Timeout | undefined;
  private running: Promise<void> | undefined;

  constructor(context: Context) {
    this.context = context;
  }

  afterCommit(id: string): void {
    this.ids.add(id);
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      if (this.running) this.afterCommit(id);
      else this.start([...this.ids]);
    }, PUSH_EVERY).unref();
  }

  /** With `waits`, this run's sessions are pushed before it returns. Returns warnings. */
  async finish(options: { waits?: boolean; onProgress?: Progress; signal?: AbortSignal } = {}): Promise<string[]> {
    clearTimeout(this.timer);
    const remote = remoteOf(this.context);
    if (options.waits) {
      const warnings = await this.pushAndWait(options.onProgress, options.signal);
      if (warnings.length === 0 && isBehind(this.context, remote)) this.start([]);
      return warnings;
    }
    this.start([]);
    if (remote.folder) await this.waitAtMost(FOLDER_WAIT);
    const failure = describeFailure(this.context, remote);
    return failure ? [`${failure}; ${LATER}`] : [];
  }

  private async pushAndWait(onProgress?: Progress, stop?: AbortSignal): Promise<string[]> {
    const limit = AbortSignal.timeout(LONGEST_WAIT_MINUTES * MINUTE);
    const remote = remoteOf(this.context, AbortSignal.any(stop ? [limit, stop] : [limit]));
    try {
      const { push } = await import('./push.ts');
      const results = await push(this.context, remote, [...this.ids], { progressFor: () => onProgress });
      return results.flatMap(({ id, error }) => (error ? `session ${shortId(id)} was not pushed: ${error}` : []));
    } catch (error) {
      const stopped = limit.aborted ? `it took over ${LONGEST_WAIT_MINUTES} minutes` : 'it was interrupted';
      return [`the push did not finish: ${remote.signal?.aborted ? stopped : messageOf(error)}; ${LATER}`];
    }
  }

  /** With no ids, it pushes whatever the remote lacks. */
  private start(ids: string[]): void {
    const child = childProcess.spawn(process.execPath, [ownScript(), 'snapshots', 'push', ...ids], {
      // It keeps no project's volume busy, so relative paths are settled here.
      cwd: path.parse(process.execPath).root,
      env: { ...process.env, CR_STORE: this.context.store, CR_REMOTE: remoteOf(this.context).address },
      detached: true,
      stdio: 'ignore',
      windowsHide: true,
    });
    child.unref();
    this.running = new Promise<void>((resolve) => {
      child.on('exit', () => resolve());
      child.on('error', (error) => resolve(log(`the push did not start: ${error.message}`)));
    }).then(() => {
      this.running = undefined;
    });
  }

  private waitAtMost(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.running?.then(() => resolve(clearTimeout(timer)));
    });
  }
}
