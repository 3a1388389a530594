import childProcess, { type ChildProcess, type SpawnOptions } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import { clock } from '../base/clock.ts';
import { bestEffort, CrError, codeOf, EXIT } from '../base/errors.ts';
import { outputOf, procStat } from '../base/processes.ts';
import { SECOND } from '../base/units.ts';
import { descriptorsNamedIn } from '../claude/args.ts';
import type { Exit } from '../claude/metadata.ts';
import type { Env } from '../claude/paths.ts';

export type Ending = { code: number } | { signal: NodeJS.Signals };

/** A claude that ends later than this after a signal has survived it. */
const TIME_TO_OBEY = 30 * SECOND;

/** `sent` is a signal that cr has just passed on. A claude that handles one exits with 128 and its number. */
export function exitOf(ending: Ending, sent: string | undefined): Exit {
  if ('signal' in ending) return ending;
  const [handled] = Object.entries(os.constants.signals).find(([, number]) => number === ending.code - 128) ?? [];
  const signal = sent ?? handled;
  return signal ? { signal } : { status: ending.code };
}

/** Windows runs a `.cmd` file through cmd.exe, which would otherwise interpret the arguments. */
export async function spawnProgram(program: string, args: string[], options: SpawnOptions): Promise<ChildProcess> {
  return (process.platform === 'win32' ? (await import('cross-spawn')).default : childProcess.spawn)(
    program,
    args,
    options,
  );
}

/** Starts claude on cr's own stdin, stdout and stderr, which cr never reads and does not touch while claude runs. */
export async function startChild(
  program: string,
  args: string[],
  env: Env,
): Promise<{ child: ChildProcess; ended: Promise<Ending> }> {
  const child = await spawnProgram(program, args, { env, stdio: inheritedDescriptors(args, env) });
  const ended = new Promise<Ending>((resolve, reject) => {
    child.on('exit', (code, signal) => resolve(signal ? { signal } : { code: code ?? EXIT.failed }));
    child.on('error', (error) => {
      if (child.pid !== undefined) return;
      const exitCode = codeOf(error) === 'ENOENT' ? EXIT.notFound : EXIT.cannotRun;
      reject(
        new CrError(
          `${program} cannot be run (${codeOf(error)})`,
          ['Reinstall Claude Code, or set CR_CLAUDE to its path.'],
          exitCode,
        ),
      );
    });
  });
  return { child, ended };
}

/**
 * `hurry` is called when the machine may be going down, and `stop` on a Ctrl-C that comes after claude has ended.
 * Returns a function that names the signal, if one has just told the run to end.
 */
export function relaySignals(
  running: () => ChildProcess | undefined,
  saving: { hurry(): void; stop(): void },
): () => string | undefined {
  let last: { signal: string; time: number } | undefined;
  const isWindows = process.platform === 'win32';
  for (const signal of ['SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => {
      // On Windows the console has told claude itself, and kill() would end it on the spot.
      if (!isWindows) running()?.kill(signal);
      last = { signal, time: clock.steady() };
      saving.hurry();
    });
  }
  for (const signal of ['SIGINT', isWindows ? 'SIGBREAK' : 'SIGQUIT'] as const) {
    process.on(signal, () => {
      const child = running();
      if (!child) saving.stop();
      else if (!cameFromTerminal()) child.kill(signal);
    });
  }
  if (!isWindows)
    for (const signal of ['SIGUSR1', 'SIGUSR2'] as const) process.on(signal, () => running()?.kill(signal));
  return () => (last && clock.steady() - last.time < TIME_TO_OBEY ? last.signal : undefined);
}

/** Whether the terminal sent this SIGINT or SIGQUIT, and so has sent it to claude too. A raw terminal sends none. */
function cameFromTerminal(): boolean {
  if (process.platform === 'win32') return true;
  const stat = procStat(process.pid);
  const [group, foreground] = stat
    ? [stat[2], stat[5]]
    : outputOf('ps', ['-o', 'pgid=,tpgid=', '-p', String(process.pid)])
        .trim()
        .split(/\s+/);
  const terminal = group === foreground ? bestEffort(() => fs.openSync('/dev/tty', 'r')) : undefined;
  if (terminal === undefined) return false;
  const modes = outputOf('stty', ['-a'], terminal);
  fs.closeSync(terminal);
  return !/-isig\b/.test(modes);
}

/** Node closes low descriptors in its children, which would break `--mcp-config <(…)` and its like. */
function inheritedDescriptors(args: string[], env: Env): SpawnOptions['stdio'] {
  const named = descriptorsNamedIn(args, env).filter((fd) => fd > 2 && bestEffort(() => fs.fstatSync(fd)));
  return Array.from({ length: Math.max(2, ...named) + 1 }, (_, fd) =>
    fd <= 2 ? 'inherit' : named.includes(fd) ? fd : 'ignore',
  );
}
