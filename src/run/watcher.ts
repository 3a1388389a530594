// The loop's second host, for a claude that no wrapper covers. It ends when that claude does.
import childProcess from 'node:child_process';
import os from 'node:os';
import { claim, holderOf } from '../base/claim.ts';
import { bestEffort, EXIT } from '../base/errors.ts';
import { sleep } from '../base/event-loop.ts';
import { log } from '../base/log.ts';
import { isRunning, startOf } from '../base/processes.ts';
import { readArgs } from '../claude/args.ts';
import { type Context, ownScript } from '../session/context.ts';
import { tidyStore } from '../session/retention.ts';
import { CheckpointLoop } from './checkpoints/loop.ts';
import { Run } from './journal.ts';
import { SessionFinder } from './session-finder.ts';

const POLL_MS = 200;

export function ensureHost(run: Run): Promise<void> {
  return run.exclusively(async () => {
    if (holderOf(run.hostFile) !== undefined || !holderOf(run.claudeFile)) return;
    const host = childProcess.spawn(process.execPath, [ownScript(), 'setup', 'watch', run.dir], {
      detached: true,
      stdio: 'ignore',
      windowsHide: true,
    });
    host.on('error', (error) => log(`the checkpoint loop did not start: ${error.message}`));
    host.unref();
    if (host.pid) claim(run.hostFile, host.pid);
  });
}

export async function watch(context: Context, _options: unknown, runDir: string): Promise<number> {
  const run = new Run(runDir);
  const claudePid = holderOf(run.claudeFile);
  bestEffort(() => process.chdir(os.homedir())); // so as not to keep the project's volume busy
  const loop = new CheckpointLoop(context, run, new SessionFinder(context, run, readArgs([])));
  let isToldToEnd = false;
  for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) {
    process.on(signal, () => {
      isToldToEnd = true;
      loop.hurry();
    });
  }
  if (claudePid) loop.start(claudePid);
  const isClaudeRunning = claudePid ? runningTestFor(claudePid) : () => false;
  while (!isToldToEnd && isClaudeRunning()) await sleep(POLL_MS);
  const savers = await loop.finish();
  for (const { id, result } of savers)
    for (const { path, reason } of result?.skipped ?? []) log(`${id}: not saved: ${path}: ${reason}`);
  for (const warning of await tidyStore(context)) log(warning);
  // If claude lives on, its next prompt starts another loop.
  if (isClaudeRunning()) run.setCalm(undefined);
  else run.remove();
  return EXIT.done;
}

function runningTestFor(pid: number): () => boolean {
  const start = startOf(pid);
  return () => isRunning(pid, start);
}
