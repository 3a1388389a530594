// A push for a run of claude. It is a process of its own, so that a remote that stalls cannot delay a checkpoint.
import childProcess from 'node:child_process';
import path from 'node:path';
import { EXIT } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { type Context, ownScript } from '../../session/context.ts';
import { remoteOf } from '../rclone/remote.ts';

export interface PushOutcome {
  /** What was not pushed, and why. */
  notices: string[];
  /** The remote was at fault, so a later try may work though nothing is saved meanwhile. */
  shouldRetry: boolean;
}

/** What `cr snapshots push` tells the process that started it. */
export type PushMessage = { progress: Parameters<Progress> } | { outcome: PushOutcome };

export interface PushJobOptions {
  onProgress?: Progress;
  /** Ends the wait. The push goes on in the background. */
  signal?: AbortSignal;
}

const LATER = 'what is left goes the next time, or with `cr snapshots push`';

/** With no ids, it pushes whatever the remote lacks. It never throws. */
export function pushJob(context: Context, ids: string[], options: PushJobOptions = {}): Promise<PushOutcome> {
  const { onProgress, signal } = options;
  const child = childProcess.spawn(process.execPath, [ownScript(), 'snapshots', 'push', ...ids], {
    // It keeps no project's volume busy, so relative paths are settled here.
    cwd: path.parse(process.execPath).root,
    env: { ...process.env, CR_STORE: context.store, CR_REMOTE: remoteOf(context).address },
    detached: true,
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    windowsHide: true,
  });
  return new Promise((resolve) => {
    const unfinished = (reason: string): PushOutcome => ({
      notices: [`the push did not finish: ${reason}; ${LATER}`],
      shouldRetry: true,
    });
    const end = (outcome: PushOutcome): void => {
      signal?.removeEventListener('abort', leave);
      if (child.connected) child.disconnect();
      child.unref();
      resolve(outcome);
    };
    const leave = (): void => end(unfinished('it was left running in the background'));
    child.on('message', (message: PushMessage) => {
      if ('progress' in message) onProgress?.(...message.progress);
      else if (message.outcome.shouldRetry) end(unfinished(message.outcome.notices[0] ?? 'the remote failed'));
      else end(message.outcome);
    });
    child.on('error', (error) => end(unfinished(error.message)));
    child.on('close', (code, endedBy) =>
      end(code === EXIT.done ? { notices: [], shouldRetry: false } : unfinished(`it ended with ${endedBy ?? code}`)),
    );
    if (signal?.aborted) leave();
    else signal?.addEventListener('abort', leave);
  });
}

/** Does nothing in a push that a person started, or whose starter has stopped listening. */
export const tellStarter = (message: PushMessage): void => void process.send?.(message, () => {});
