import childProcess from 'node:child_process';
import fs from 'node:fs';
import { clock } from './clock.ts';
import { bestEffort, codeOf } from './errors.ts';
import { MINUTE, SECOND } from './units.ts';

/** The fields of /proc/<pid>/stat that follow the command name. Linux only. */
export function procStat(pid: number): string[] | undefined {
  const stat = bestEffort(() => fs.readFileSync(`/proc/${pid}/stat`, 'latin1'));
  return stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
}

const ASK_AGAIN_AFTER = 5 * SECOND;
const knownStarts = new Map<number, { start: string | undefined; askedAt: number }>();

/** Tells a process from a later one with the same id. Windows has no cheap way to say. */
export function startOf(pid: number): string | undefined {
  if (process.platform === 'linux') return procStat(pid)?.[19];
  if (process.platform === 'win32') return undefined;
  const known = knownStarts.get(pid);
  if (known && (pid === process.pid || clock.steady() - known.askedAt < ASK_AGAIN_AFTER)) return known.start;
  const time = Date.parse(`${outputOf('ps', ['-o', 'lstart=', '-p', String(pid)]).trim()} UTC`);
  const start = time ? String(time / SECOND) : undefined;
  knownStarts.set(pid, { start, askedAt: clock.steady() });
  return start;
}

export function isRunning(pid: number, start?: string): boolean {
  if (!Number.isSafeInteger(pid) || pid <= 0) return false;
  const stat = procStat(pid);
  if (stat) return stat[0] !== 'Z' && (!start || start === stat[19]);
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') return false;
  }
  return !start || start === (startOf(pid) ?? start);
}

/** Whether the machine has been restarted since `time`, which ended every process of that time. */
export const predatesBoot = (time: number): boolean => clock.now() - time > clock.sinceBoot() + MINUTE;

/** What a system tool prints, with dates in one form and time zone for every user. Empty if it cannot run. */
export function outputOf(program: string, args: string[], stdin: number | 'ignore' = 'ignore'): string {
  const { stdout } = childProcess.spawnSync(program, args, {
    stdio: [stdin, 'pipe', 'ignore'],
    env: { ...process.env, LC_ALL: '', LC_TIME: 'C', TZ: 'UTC' },
    encoding: 'utf8',
    timeout: 2 * SECOND,
  });
  return stdout ?? '';
}

/** Where there is no /proc, the words are split at spaces, which is enough to find a flag or an id. */
export function argumentsOf(pid: number): string[] {
  if (process.platform === 'win32') return [];
  const exact = bestEffort(() => fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').slice(0, -1));
  return (
    exact ??
    outputOf('ps', ['-o', 'args=', '-p', String(pid)])
      .trim()
      .split(' ')
  ).slice(1);
}
