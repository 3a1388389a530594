// The host: one process for each run, however the run began. It restores, saves, heals, pushes and tidies up.
import fs from 'node:fs';
import os from 'node:os';
import { claim, release, whoHolds } from '../../base/claim.ts';
import { clock } from '../../base/clock.ts';
import { bestEffort, CrError, EXIT, messageOf } from '../../base/errors.ts';
import { hasWaitedFor, sleep } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { argumentsOf, isRunning, startOf } from '../../base/processes.ts';
import { localTime } from '../../base/units.ts';
import { readArgs } from '../../claude/args.ts';
import { pidFile } from '../../claude/pid-files.ts';
import { distrustOf } from '../../claude/temp-folders.ts';
import { type Context, loadContext, storeObstacle } from '../../session/context.ts';
import { Run } from '../journal.ts';
import { Notifier } from '../notifier.ts';
import { closeRun } from './closing.ts';
import type { Hosting } from './hosting.ts';
import { Loop } from './loop.ts';
import { WrapperLink } from './wrapper-link.ts';

const PULSE_MS = 500;
const POLL_MS = 200;

/** `cr setup watch`, which the wrapper starts, and so does a hook that finds no host. */
export async function runHost([runDir]: string[]): Promise<number> {
  if (!runDir) return EXIT.usage;
  const run = new Run(runDir);
  if (!claim(run.hostFile)) return EXIT.done;
  process.on('uncaughtExceptionMonitor', (error) => log(`the host failed: ${error.stack}`));
  const wrapper = new WrapperLink();
  const briefing = await wrapper.firstBriefing;
  const notifier = new Notifier(run, wrapper.print, briefing?.hasScreen === false);
  keepPulsing(run, wrapper, notifier);

  const holder = whoHolds(run.claudeFile);
  const claudePid = briefing ? briefing.claudePid : typeof holder === 'number' ? holder : undefined;
  const args = readArgs(briefing?.words ?? (claudePid ? argumentsOf(claudePid) : []));
  const context = { ...(await loadContext(args)), savesNothing: args.noPersistence && (args.print || !!briefing) };
  if (!briefing) bestEffort(() => process.chdir(os.homedir())); // so as not to keep the shell's folder busy
  const startedAt = briefing?.startedAt ?? clock.now() - clock.steady();
  const hosting: Hosting = { context, run, notifier, args, briefing, startedAt, claudePid, progress: wrapper.progress };
  if (run.read().visits.length === 0) notifier.warn(...obstaclesIn(context));
  await host(hosting, wrapper).catch((error) => {
    log(`the host failed: ${error.stack}`);
    throw error;
  });
  return EXIT.done;
}

async function host(hosting: Hosting, wrapper: WrapperLink): Promise<void> {
  const { context, run, notifier, args } = hosting;
  const expected = { ...context };
  const loop = new Loop(hosting);
  wrapper.on('hurry', () => loop.hurry()).on('stop', () => loop.stop());
  wrapper.on('gone', () => {
    notifier.printsAtOnce = false;
    if (hosting.claudePid || wrapper.briefing?.claudePid) return;
    run.remove();
    process.exit(EXIT.done);
  });
  const isEarly = hosting.briefing !== undefined && hosting.claudePid === undefined;
  const afterPurge =
    isEarly && args.purges ? (await import('../../session/conversation/expiry.ts')).watchPurge(context) : undefined;
  if (isEarly) await prepareLaunch(hosting, wrapper);

  loop.start();
  const hasEnded = await watchClaude(hosting, wrapper, loop);
  notifier.printUntold();
  const workers = await loop.finish();
  await closeRun(hosting, { expected, workers, afterPurge, impatience: loop.impatience });
  if (wrapper.isThere) return wrapper.flush();
  // If claude lives on, its next prompt starts another host.
  if (hasEnded) run.remove();
  else release(run.hostFile);
}

/** A disk that stalls stops this process's timers with it, or keeps it waiting. Otherwise it is making progress. */
function keepPulsing(run: Run, wrapper: WrapperLink, notifier: Notifier): void {
  const pulse = (): void => {
    if (hasWaitedFor(PULSE_MS)) return;
    run.pulse();
    wrapper.send({ is: 'pulse' });
    if (!run.read().isStalled) return;
    run.add('stall', { isOver: true });
    notifier.warn(`saving and restoring go on again, as of ${localTime(clock.now())}`);
  };
  setInterval(pulse, PULSE_MS);
}

function obstaclesIn(context: Context): string[] {
  const distrust = distrustOf(context.root);
  const obstacle = context.savesNothing ? undefined : storeObstacle(context.store);
  return [
    ...context.warnings,
    ...(distrust ? [`refusing to use the temp folder: ${distrust}`] : []),
    ...(obstacle ? [`${obstacle}, so nothing will be saved; fix that or set CR_STORE`] : []),
  ];
}

/** Whatever goes wrong, claude is launched, unless the arguments name several sessions. */
async function prepareLaunch(hosting: Hosting, wrapper: WrapperLink): Promise<void> {
  const { prepareResume } = await import('./resume.ts');
  const typed = hosting.briefing?.words ?? [];
  const outcome = await prepareResume(hosting, typed, wrapper.launched).catch((error) => {
    hosting.notifier.warn(`the session was not restored: ${messageOf(error)}`);
    return typed;
  });
  if (outcome instanceof CrError)
    wrapper.send({ is: 'refusal', message: outcome.message, hints: outcome.hints, exitCode: outcome.exitCode });
  else wrapper.send({ is: 'ready', words: outcome });
}

/** Sets `hosting.ending` when the time comes. Returns false if the host was told to end while claude lives on. */
async function watchClaude(hosting: Hosting, wrapper: WrapperLink, loop: Loop): Promise<boolean> {
  let isToldToEnd = false;
  for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) {
    process.on(signal, () => {
      isToldToEnd = !wrapper.isThere;
      loop.hurry();
    });
  }
  while (wrapper.isThere) {
    const { claudePid, exit } = wrapper.briefing ?? {};
    hosting.claudePid = claudePid;
    if (exit) {
      hosting.ending = { isCutOff: 'signal' in exit, exit };
      return true;
    }
    await wrapper.nextChange();
  }

  const { run, context } = hosting;
  const holder = whoHolds(run.claudeFile);
  const pid = typeof holder === 'number' ? holder : (wrapper.briefing?.claudePid ?? 0);
  const start = startOf(pid);
  if (isRunning(pid, start)) claim(run.claudeFile, pid);
  hosting.claudePid = pid;
  while (!isToldToEnd && isRunning(pid, start)) await sleep(POLL_MS);
  // A claude that ends in good order removes its pid file.
  hosting.ending = { isCutOff: isToldToEnd || fs.existsSync(pidFile(context.configDir, pid)) };
  return !isRunning(pid, start);
}
