import childProcess, { type ChildProcess } from 'node:child_process';
import { claim, holderOf } from '../base/claim.ts';
import { log } from '../base/log.ts';
import { type Context, ownScript } from '../session/context.ts';
import { takeTurn } from '../session/running.ts';
import type { Run } from './journal.ts';

/** Claude is still starting then, and its first hook would start a watcher if the wrapper were gone. */
const GUARD_AFTER_MS = 100;

/** Starts a watcher for the claude of `run`, unless something hosts its loop already. */
export const startWatcher = (context: Context, run: Run): Promise<void> =>
  takeTurn(context, run.name, async () => {
    if (holderOf(run.hostFile) !== undefined || !holderOf(run.claudeFile)) return;
    const { pid } = detach(process.execPath, [ownScript(), 'setup', 'watch', run.dir], 'ignore');
    if (pid) claim(run.hostFile, pid);
  });

/**
 * Leaves a shell waiting on a pipe from this process. However this process ends, the pipe closes and the shell becomes
 * a watcher. Returns what calls that off. On Windows claude cannot outlive the wrapper.
 */
export function watchIfKilled(run: Run, claudePid: number): (() => Promise<void>) | undefined {
  if (process.platform === 'win32') return undefined;
  const watcher = [process.execPath, ownScript(), 'setup', 'take-over', run.dir, `${process.pid}`, `${claudePid}`];
  let guard: ChildProcess | undefined;
  const timer = setTimeout(() => {
    guard = detach('/bin/sh', ['-c', 'read -r _; exec "$@"', 'cr', ...watcher], 'pipe');
  }, GUARD_AFTER_MS);
  return async () => {
    clearTimeout(timer);
    if (!guard?.kill('SIGKILL')) return;
    guard.ref();
    // In a container with no init, a child that is not collected stays a zombie for good.
    await new Promise((resolve) => guard?.on('exit', resolve));
  };
}

function detach(program: string, args: string[], stdin: 'ignore' | 'pipe'): ChildProcess {
  const child = childProcess.spawn(program, args, {
    detached: true,
    stdio: [stdin, 'ignore', 'ignore'],
    windowsHide: true,
  });
  child.on('error', (error) => log(`the watcher did not start: ${error.message}`));
  child.unref();
  return child;
}
