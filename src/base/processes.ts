import childProcess from 'node:child_process';
import fs from 'node:fs';
import { bestEffort, codeOf } from './errors.ts';

/** The fields of /proc/<pid>/stat that follow the command name. Linux only. */
export function procStat(pid: number): string[] | undefined {
  const stat = bestEffort(() => fs.readFileSync(`/proc/${pid}/stat`, 'latin1'));
  return stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
}

/** Tells a process from a later one with the same id, where the system makes that cheap. */
export const startOf = (pid: number): string | undefined => procStat(pid)?.[19];

export function isRunning(pid: number, start?: string): boolean {
  if (!Number.isSafeInteger(pid) || pid <= 0) return false;
  const stat = procStat(pid);
  if (stat) return stat[0] !== 'Z' && (!start || start === stat[19]);
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

export function outputOf(program: string, args: string[], stdin: number | 'ignore' = 'ignore'): string {
  return (
    childProcess.spawnSync(program, args, { stdio: [stdin, 'pipe', 'ignore'], encoding: 'utf8', timeout: 2000 })
      .stdout ?? ''
  );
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
