// The loop's second host, for a claude that no wrapper covers. It ends when that claude does.
import fs from 'node:fs';
import os from 'node:os';
import { claim, holderOf, release } from '../base/claim.ts';
import { bestEffort, EXIT } from '../base/errors.ts';
import { sleep } from '../base/event-loop.ts';
import { log } from '../base/log.ts';
import { argumentsOf, isRunning, startOf } from '../base/processes.ts';
import { readArgs } from '../claude/args.ts';
import { pidFile } from '../claude/pid-files.ts';
import { loadContext } from '../session/context.ts';
import { tidyAfterRun, warningsOf } from './exit-report.ts';
import { Host } from './host.ts';
import { Run } from './journal.ts';

const POLL_MS = 200;

/** The two pids are given when it takes over from a wrapper that was killed. */
export async function runWatcher([runDir, wrapperPid, childPid]: string[]): Promise<number> {
  if (!runDir) return EXIT.usage;
  const run = new Run(runDir);
  // Until its parent collects it, the wrapper may still seem to run.
  if (wrapperPid && holderOf(run.hostFile) === Number(wrapperPid)) release(run.hostFile);
  const claudePid = holderOf(run.claudeFile) || Number(childPid ?? 0);
  const start = startOf(claudePid);
  const isClaudeRunning = (): boolean => isRunning(claudePid, start);
  if (!claim(run.hostFile)) return EXIT.done;
  if (isClaudeRunning()) claim(run.claudeFile, claudePid);

  const args = readArgs(isClaudeRunning() ? argumentsOf(claudePid) : []);
  const context = await loadContext(args);
  bestEffort(() => process.chdir(os.homedir())); // so as not to keep the project's volume busy
  const host = await Host.open(context, run, args, 0);
  let isToldToEnd = false;
  for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) {
    process.on(signal, () => {
      isToldToEnd = true;
      host.hurry();
    });
  }
  host.start(claudePid);
  while (!isToldToEnd && isClaudeRunning()) await sleep(POLL_MS);

  // A claude that ends in good order removes its pid file.
  const isCutOff = isToldToEnd || fs.existsSync(pidFile(context.configDir, claudePid));
  const savers = await host.saveAtExit(isCutOff);
  for (const saver of savers) for (const warning of warningsOf(saver)) log(`${saver.id}: ${warning}`);
  for (const warning of await tidyAfterRun(context, savers, isToldToEnd)) log(warning);
  // If claude lives on, its next prompt starts another watcher.
  if (isClaudeRunning()) release(run.hostFile);
  else run.remove();
  for (const warning of await host.pushAtExit(true)) log(warning);
  return EXIT.done;
}
