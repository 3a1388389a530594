import type { ChildProcess } from 'node:child_process';
import path from 'node:path';
import { claim, holderOf, release } from '../base/claim.ts';
import { CrError, messageOf, reasonOf } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { type Args, readArgs } from '../claude/args.ts';
import { distrustOf } from '../claude/folders.ts';
import { ensurePlugin, PLUGIN_DIRS, RUN_VARIABLE } from '../claude/hooks.ts';
import { type Env, isSessionId } from '../claude/paths.ts';
import { findClaude } from '../claude/program.ts';
import {
  type Context,
  hookTarget,
  liveFolderFor,
  loadContext,
  ownScript,
  runsDirOf,
  storeObstacle,
} from '../session/context.ts';
import { CheckpointLoop } from './checkpoints/loop.ts';
import { cameFromTerminal, type Ending, startChild } from './child.ts';
import { Run } from './journal.ts';
import { SessionFinder } from './session-finder.ts';

/** How the wrapper reaches the user, before claude starts and after it ends. */
export interface Reporter {
  warn(message: string): void;
  /** Shown after an interactive run only. */
  tell(message: string): void;
  progress(label: string): Progress;
}

const DEPTH_VARIABLE = 'CR_DEPTH';
const MAX_DEPTH = 10;

/** Runs claude with `words` untouched. Whatever else goes wrong, claude is launched. */
export async function wrap(words: string[], reporterFor: (args: Args) => Reporter): Promise<Ending> {
  const args = readArgs(words);
  const reporter = reporterFor(args);
  const program = findClaude(process.env, ownScript());
  // A real claude in between sets its pid, and makes this a nested run and no loop.
  const { CLAUDE_PID = '', [DEPTH_VARIABLE]: inherited = '' } = process.env;
  const depth = inherited.endsWith(`/${CLAUDE_PID}`) ? Number.parseInt(inherited, 10) : 0;
  if (depth >= MAX_DEPTH)
    throw new CrError(`${program} keeps starting cr again`, ['Set CR_CLAUDE to the real claude.']);
  const env: Env = { ...process.env, [DEPTH_VARIABLE]: `${depth + 1}/${CLAUDE_PID}` };
  const guard = await prepare(args, env, reporter).catch((error) =>
    reporter.warn(`this run is not protected: ${messageOf(error)}`),
  );

  let running: ChildProcess | undefined;
  relaySignals(() => running, guard?.loop);
  try {
    const { child, ended } = await startChild(program, words, env);
    running = child;
    if (child.pid !== undefined) guard?.loop.start(child.pid);
    const ending = await ended;
    running = undefined;
    await guard?.finish().catch((error) => reporter.warn(`the exit save failed: ${messageOf(error)}`));
    return ending;
  } finally {
    await guard?.close().catch((error) => reporter.warn(`a background session is not protected: ${messageOf(error)}`));
  }
}

/** Restores what the arguments name, and adds the hooks to `env`. */
async function prepare(args: Args, env: Env, reporter: Reporter) {
  const context: Context = { ...(await loadContext(args)), savesNothing: args.noPersistence };
  for (const warning of context.warnings) reporter.warn(warning);
  const [distrust, obstacle] = [
    distrustOf(context.root),
    args.noPersistence ? undefined : storeObstacle(context.store),
  ];
  if (distrust) reporter.warn(`refusing to use the temp folder: ${distrust}`);
  if (obstacle) reporter.warn(`${obstacle}, so nothing will be saved; fix that or set CR_STORE`);
  const run = new Run(path.join(runsDirOf(context), `${process.pid}-${Date.now()}`)).create();
  claim(run.hostFile);
  try {
    const plugins = [
      ...(env[PLUGIN_DIRS]?.split(path.delimiter) ?? []),
      ensurePlugin(context.state, hookTarget(context)),
    ];
    Object.assign(env, {
      [PLUGIN_DIRS]: [...new Set(plugins)].filter(Boolean).join(path.delimiter),
      [RUN_VARIABLE]: run.dir,
    });
  } catch (error) {
    reporter.warn(`running without hooks, since ${context.state} cannot be written: ${reasonOf(error)}`);
  }

  const finder = new SessionFinder(context, run, args);
  if (args.resume || args.continue || args.sessionId) await enterNamedSession(context, run, args, reporter);
  const shown = run.all('warning');
  for (const { text } of shown) reporter.warn(text);
  const loop = new CheckpointLoop(context, run, finder);
  return {
    loop,
    async finish(): Promise<void> {
      const savers = await loop.finish(reporter.progress('Saving'));
      for (const { text } of run.all('warning').slice(shown.length)) reporter.warn(text);
      if (savers.length > 0) await (await import('./exit-report.ts')).summarise(context, run, savers, reporter);
    },
    async close(): Promise<void> {
      release(run.hostFile);
      // `--bg` and the agents view leave a claude behind that has reported to this run.
      if (holderOf(run.claudeFile) && !context.savesNothing) await (await import('./watcher.ts')).ensureHost(run);
      else run.remove();
    },
  };
}

async function enterNamedSession(context: Context, run: Run, args: Args, reporter: Reporter): Promise<void> {
  const [{ enterSession }, { resumeTarget }] = await Promise.all([
    import('./enter-session.ts'),
    import('../claude/lineage.ts'),
  ]);
  const given = isSessionId(args.sessionId) ? args.sessionId.toLowerCase() : undefined;
  // A fork gets a new id, which only claude knows unless it is given.
  const id = args.fork ? given : (resumeTarget(args, context.configDir, context.slug) ?? given);
  if (!id) return;
  const visit = {
    id,
    home: liveFolderFor(context, id),
    cwd: context.cwd,
    source: 'arguments',
    fork: args.fork ? 'waiting' : undefined,
  } as const;
  await enterSession(context, run, visit, args, reporter.progress('Restoring'));
}

function relaySignals(running: () => ChildProcess | undefined, loop: CheckpointLoop | undefined): void {
  const isWindows = process.platform === 'win32';
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      // On Windows the console has told claude itself, and kill() would end it on the spot.
      if (!isWindows) running()?.kill(signal);
      loop?.hurry();
    });
  }
  for (const signal of ['SIGINT', isWindows ? 'SIGBREAK' : 'SIGQUIT'] as const) {
    process.on(signal, () => {
      const child = running();
      if (!child) loop?.stop();
      else if (!cameFromTerminal()) child.kill(signal);
    });
  }
  if (!isWindows)
    for (const signal of ['SIGUSR1', 'SIGUSR2'] as const) process.on(signal, () => running()?.kill(signal));
}
