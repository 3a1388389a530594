// Starts claude, relays signals and waits. It touches neither the store, the remote nor the temp folder: its host does.
import type { ChildProcess } from 'node:child_process';
import path from 'node:path';
import { claim, release, whoHolds } from '../base/claim.ts';
import { clock } from '../base/clock.ts';
import { loadConfig } from '../base/config.ts';
import { reasonOf } from '../base/errors.ts';
import { type Folders, ownFolders } from '../base/places.ts';
import type { Args } from '../claude/args.ts';
import { PLUGIN_DIRS } from '../claude/hooks.ts';
import type { Env } from '../claude/paths.ts';
import { claudeConfigDir, forbidsPlugins, managedSettings } from '../claude/settings.ts';
import { runsDirOf } from '../session/context.ts';
import { type Ending, exitOf, relaySignals, startChild } from './child.ts';
import { ensurePlugin } from './hooks/command.ts';
import { spawnHost } from './host-process.ts';
import { RUN_VARIABLE, Run } from './journal.ts';
import type { Launch, Reporter } from './launch.ts';
import { Notifier } from './notifier.ts';
import { Supervisor } from './supervisor.ts';

export async function wrap(launch: Launch, reporter: Reporter): Promise<Ending> {
  const { program, words, args, env, isAliased, hasScreen } = launch;
  const folders = ownFolders();
  const startedAt = Math.floor(clock.now() - clock.steady());
  const run = new Run(path.join(runsDirOf(folders), `${process.pid}-${startedAt}`)).create();
  claim(run.wrapperFile);
  env[RUN_VARIABLE] = run.dir;
  const notifier = new Notifier(run, reporter.print, !hasScreen);
  await addPlugin(folders, env).catch((error) =>
    notifier.warn(`running without hooks, since ${folders.state} cannot be written: ${reasonOf(error)}`),
  );

  const supervisor = new Supervisor(run, notifier, reporter, { program, words, isAliased, hasScreen, startedAt });
  try {
    const settled = needsPreparing(args) ? await supervisor.prepare() : words;
    reporter.clearProgress();
    let running: ChildProcess | undefined;
    const lastSignal = relaySignals(() => running, supervisor);
    const { child, ended } = await startChild(program, settled, env);
    running = child;
    if (child.pid !== undefined) supervisor.claudeStarted(child.pid);
    // For tmux and `ps`. On Windows it would be the console's title, which is claude's to set.
    if (process.platform !== 'win32') process.title = 'cr';
    const ending = await ended;
    running = undefined;
    await supervisor.claudeEnded(exitOf(ending, lastSignal()));
    return ending;
  } finally {
    supervisor.close();
    notifier.printUntold();
    reporter.clearProgress();
    close(run);
  }
}

/** A new session needs nothing from the store, so it starts at once. */
const needsPreparing = (args: Args): boolean =>
  args.resumeAt !== undefined || args.continue || args.sessionId !== undefined || args.purges;

async function addPlugin({ configFile, state }: Folders, env: Env): Promise<void> {
  const { config } = await loadConfig(configFile);
  if (config.plugin === false || forbidsPlugins(managedSettings(claudeConfigDir()))) return;
  const plugins = new Set([...(env[PLUGIN_DIRS]?.split(path.delimiter) ?? []), ensurePlugin(state)]);
  env[PLUGIN_DIRS] = [...plugins].filter(Boolean).join(path.delimiter);
}

function close(run: Run): void {
  release(run.wrapperFile);
  // `--bg` and the agents view leave a claude behind that has reported to this run.
  if (whoHolds(run.claudeFile) === 'nobody') run.remove();
  else spawnHost(run);
}
