import type { ChildProcess } from 'node:child_process';
import path from 'node:path';
import { claim, holderOf, release } from '../base/claim.ts';
import { CrError, messageOf, reasonOf } from '../base/errors.ts';
import type { Args } from '../claude/args.ts';
import { PLUGIN_DIRS } from '../claude/hooks.ts';
import type { Env } from '../claude/paths.ts';
import { movesFolders } from '../claude/program.ts';
import { forbidsPlugins } from '../claude/settings.ts';
import { distrustOf } from '../claude/temp-folders.ts';
import { type Context, loadContext, runsDirOf, storeObstacle } from '../session/context.ts';
import { type Ending, isCutOff, relaySignals, startChild } from './child.ts';
import { ensurePlugin } from './hooks/command.ts';
import { Host } from './host.ts';
import { RUN_VARIABLE, Run } from './journal.ts';
import { type Launch, launchFor, type Reporter } from './launch.ts';
import { startWatcher, watchIfKilled } from './start-watcher.ts';

/** A run that cr looks after. */
interface Protected {
  context: Context;
  /** Where cr expected things to be, before any hook said otherwise. */
  expected: Context;
  run: Run;
  host: Host;
  /** Set for `claude purge`. Returns lines to show. */
  afterPurge?: () => Promise<string[]>;
}

/** Runs claude with the words that were typed. Whatever else goes wrong, claude is launched. */
export async function wrap(
  typed: string[],
  isAliased: boolean,
  reporterFor: (args: Args) => Reporter,
): Promise<Ending> {
  const launch = launchFor(typed, isAliased);
  const reporter = reporterFor(launch.args);
  const warnThat = (what: string) => (error: unknown) => void reporter.warn(`${what}: ${messageOf(error)}`);
  const protection = await protect(launch, reporter).catch(warnThat('this run is not protected'));
  if (protection instanceof CrError) throw protection;

  let running: ChildProcess | undefined;
  let callOffWatcher: (() => Promise<void>) | undefined;
  relaySignals(() => running, protection?.host);
  try {
    const { child, ended } = await startChild(launch.program, launch.words, launch.env);
    running = child;
    // For tmux and `ps`. On Windows it would be the console's title, which is claude's to set.
    if (process.platform !== 'win32') process.title = 'cr';
    if (protection && child.pid !== undefined) {
      protection.host.start(child.pid);
      if (launch.args.opensSession && !launch.args.noPersistence)
        callOffWatcher = watchIfKilled(protection.run, child.pid);
    }
    const ending = await ended;
    running = undefined;
    if (protection) await finish(protection, launch, ending, reporter).catch(warnThat('the exit save failed'));
    return ending;
  } finally {
    await callOffWatcher?.();
    if (protection) await close(protection).catch(warnThat('a background session is not protected'));
  }
}

/** Restores what the arguments name, and adds the hooks to the launch. An error that is returned stops the launch. */
async function protect(launch: Launch, reporter: Reporter): Promise<Protected | CrError> {
  const context: Context = { ...(await loadContext(launch.args)), savesNothing: launch.args.noPersistence };
  const expected = { ...context };
  for (const warning of obstaclesIn(context)) reporter.warn(warning);
  const { resume, continue: isContinue, sessionId, purges } = launch.args;
  const resuming = resume || isContinue || sessionId ? await import('./resume.ts') : undefined;
  const ambiguity = await resuming?.settleName(context, launch, reporter);
  if (ambiguity) return ambiguity;

  const run = new Run(path.join(runsDirOf(context), `${process.pid}-${Date.now()}`)).create();
  claim(run.hostFile);
  launch.env[RUN_VARIABLE] = run.dir;
  addPlugin(context, launch.env, reporter);
  const host = await Host.open(context, run, launch.args, Date.now());
  await resuming?.enterNamedSession(context, run, launch, reporter);
  for (const warning of run.read().warnings) reporter.warn(warning);
  const afterPurge = purges ? (await import('../session/conversation/expiry.ts')).watchPurge(context) : undefined;
  return { context, expected, run, host, afterPurge };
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

function addPlugin(context: Context, env: Env, reporter: Reporter): void {
  if (context.config.plugin === false || forbidsPlugins(context.managed)) return;
  try {
    const plugins = new Set([...(env[PLUGIN_DIRS]?.split(path.delimiter) ?? []), ensurePlugin(context.state)]);
    env[PLUGIN_DIRS] = [...plugins].filter(Boolean).join(path.delimiter);
  } catch (error) {
    reporter.warn(`running without hooks, since ${context.state} cannot be written: ${reasonOf(error)}`);
  }
}

async function finish(protection: Protected, launch: Launch, ending: Ending, reporter: Reporter): Promise<void> {
  const { context, expected, run, host, afterPurge } = protection;
  const savers = await host.saveAtExit(isCutOff(ending), reporter.progress('Saving'));
  const view = run.read();
  if (savers.length > 0 || (launch.args.opensSession && movesFolders(launch.program))) {
    const { reportExit } = await import('./exit-report.ts');
    await reportExit({ context, expected, launch, ending, view, savers }, reporter);
  }
  // If a session ran, the word was no command, and what vanished was the clean-up's doing.
  if (afterPurge && view.visits.length === 0) for (const line of await afterPurge()) reporter.say(line);
  if (savers.length === 0 && !afterPurge) return;
  // After `-p` the machine may be about to vanish, as a CI runner does.
  for (const warning of await host.pushAtExit(launch.args.print, reporter.progress('Pushing'))) reporter.warn(warning);
}

async function close({ context, run }: Protected): Promise<void> {
  release(run.hostFile);
  // `--bg` and the agents view leave a claude behind that has reported to this run.
  if (holderOf(run.claudeFile) && !context.savesNothing) await startWatcher(context, run);
  else run.remove();
}
