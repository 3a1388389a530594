import type { ChildProcess } from 'node:child_process';
import path from 'node:path';
import { claim, holderOf, release } from '../base/claim.ts';
import { CrError, messageOf, reasonOf } from '../base/errors.ts';
import { type Args, readArgs, withResumeValue } from '../claude/args.ts';
import { distrustOf } from '../claude/folders.ts';
import { PLUGIN_DIRS } from '../claude/hooks.ts';
import type { Env } from '../claude/paths.ts';
import { forbidsPlugins } from '../claude/settings.ts';
import { type Context, loadContext, runsDirOf, storeObstacle } from '../session/context.ts';
import { CheckpointLoop } from './checkpoints/loop.ts';
import { type Ending, relaySignals, startChild } from './child.ts';
import { ensurePlugin } from './hook-command.ts';
import { RUN_VARIABLE, Run } from './journal.ts';
import { type Launch, launchFor } from './launch.ts';
import type { Reporter } from './reporter.ts';
import { SessionFinder } from './session-finder.ts';
import { startWatcher, watchIfKilled } from './start-watcher.ts';

/** Runs claude with the words that were typed. Whatever else goes wrong, claude is launched. */
export async function wrap(
  typed: string[],
  isAliased: boolean,
  reporterFor: (args: Args) => Reporter,
): Promise<Ending> {
  const launch = launchFor(typed, isAliased);
  const reporter = reporterFor(launch.args);
  const protection = await protect(launch, reporter).catch((error) =>
    reporter.warn(`this run is not protected: ${messageOf(error)}`),
  );
  if (protection instanceof CrError) throw protection;

  let running: ChildProcess | undefined;
  relaySignals(() => running, { hurry: () => protection?.hurry(), stop: () => protection?.stop() });
  try {
    const { child, ended } = await startChild(launch.program, launch.words, launch.env);
    running = child;
    // For tmux and `ps`. On Windows it would be the console's title, which is claude's to set.
    if (process.platform !== 'win32') process.title = 'cr';
    if (child.pid !== undefined) protection?.start(child.pid);
    const ending = await ended;
    running = undefined;
    await protection?.finish(ending).catch((error) => reporter.warn(`the exit save failed: ${messageOf(error)}`));
    return ending;
  } finally {
    await protection
      ?.close()
      .catch((error) => reporter.warn(`a background session is not protected: ${messageOf(error)}`));
  }
}

/** Restores what the arguments name, and adds the hooks to the launch. An error that is returned stops the launch. */
async function protect(launch: Launch, reporter: Reporter): Promise<Protection | CrError> {
  const context: Context = { ...(await loadContext(launch.args)), savesNothing: launch.args.noPersistence };
  for (const warning of obstaclesIn(context)) reporter.warn(warning);
  const { resume, continue: isContinue, sessionId } = launch.args;
  const resuming = resume || isContinue || sessionId ? await import('./resume.ts') : undefined;
  const id = resuming?.idForClaude(context, launch.args);
  if (id instanceof CrError) return id;
  if (id) {
    launch.words = withResumeValue(launch.words, id);
    launch.args = readArgs(launch.words);
  }

  const run = new Run(path.join(runsDirOf(context), `${process.pid}-${Date.now()}`)).create();
  claim(run.hostFile);
  launch.env[RUN_VARIABLE] = run.dir;
  addPlugin(context, launch.env, reporter);
  const protection = new Protection(context, run, launch, reporter);
  await resuming?.enterNamedSession(context, run, launch.args, reporter);
  for (const warning of run.read().warnings) reporter.warn(warning);
  return protection;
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

/** The wrapper as the host of a run's checkpoint loop. */
class Protection {
  private readonly context: Context;
  private readonly run: Run;
  private readonly launch: Launch;
  private readonly reporter: Reporter;
  private readonly loop: CheckpointLoop;
  /** Where cr expected things to be, before any hook said otherwise. */
  private readonly expected: Context;
  private callOffWatcher: (() => void) | undefined;

  constructor(context: Context, run: Run, launch: Launch, reporter: Reporter) {
    this.context = context;
    this.run = run;
    this.launch = launch;
    this.reporter = reporter;
    this.expected = { ...context };
    this.loop = new CheckpointLoop(context, run, new SessionFinder(context, run, launch.args));
  }

  start(claudePid: number): void {
    this.loop.start(claudePid);
    if (this.launch.args.opensSession && !this.context.savesNothing)
      this.callOffWatcher = watchIfKilled(this.run, claudePid);
  }

  hurry(): void {
    this.loop.hurry();
  }

  stop(): void {
    this.loop.stop();
  }

  async finish(ending: Ending): Promise<void> {
    const { context, expected, run, launch, reporter } = this;
    const savers = await this.loop.finish(reporter.progress('Saving'));
    const { reportExit } = await import('./exit-report.ts');
    await reportExit({ context, expected, launch, ending, view: run.read(), savers }, reporter);
  }

  async close(): Promise<void> {
    const { context, run } = this;
    this.callOffWatcher?.();
    release(run.hostFile);
    // `--bg` and the agents view leave a claude behind that has reported to this run.
    if (holderOf(run.claudeFile) && !context.savesNothing) await startWatcher(context, run);
    else run.remove();
  }
}
