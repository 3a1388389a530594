// Lists what every process of this user refers to: its working directory, open files, arguments and mounts.

import childProcess from 'node:child_process';
import fs from 'node:fs';
import { bestEffort, CrError } from '../../base/errors.ts';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { readableNamesIn } from '../../base/files.ts';
import { procStat } from '../../base/processes.ts';
import { MINUTE } from '../../base/units.ts';
import { UUID } from '../../claude/paths.ts';

export interface Process {
  pid: number;
  parent: number;
  name: string;
  command: string[];
  cwd: string;
  /** The files that it has open or mapped, a path on each line. */
  files: string;
  /** Its table of mounts. Unlike the rest, Linux shows this also for another user's process, such as a container's. */
  mounts: string;
  /** The session whose shell started it. */
  session: string | undefined;
}

const SESSION_VARIABLE = new RegExp(`(?:^|[\\0 ])CLAUDE_CODE_SESSION_ID=(${UUID})`, 'i');

const sessionIn = (environment: string): string | undefined => SESSION_VARIABLE.exec(environment)?.[1]?.toLowerCase();

/** Throws unless the list is whole. Windows has no such list, but refuses to move most files that are open. */
export async function listProcesses(): Promise<Process[]> {
  if (process.platform === 'win32') return [];
  const all = process.platform === 'linux' ? await fromProc() : await fromTools();
  if (!all.some(({ pid, files }) => pid === process.pid && files)) throw new CrError('the list of them is incomplete');
  return all;
}

async function fromProc(): Promise<Process[]> {
  const all: Process[] = [];
  const tables = new Map<string, string>();
  for (const pid of fs.readdirSync('/proc').map(Number).filter(Boolean)) {
    if (needsBreak()) await takeBreak();
    const read = (name: string): string => bestEffort(() => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';
    const target = (link: string): string => bestEffort(() => fs.readlinkSync(`/proc/${pid}/${link}`)) ?? '';
    const open = readableNamesIn(`/proc/${pid}/fd`).map((fd) => target(`fd/${fd}`));
    const mounts = read('mountinfo');
    // Most processes have the same table, and one copy of it is enough.
    if (!tables.has(mounts)) tables.set(mounts, mounts);
    all.push({
      pid,
      parent: Number(procStat(pid)?.[1]),
      name: read('comm').trim(),
      command: read('cmdline').split('\0'),
      cwd: target('cwd'),
      files: [...open, read('maps')].join('\n'),
      mounts: tables.get(mounts) ?? '',
      session: sessionIn(read('environ')),
    });
  }
  return all;
}

async function fromTools(): Promise<Process[]> {
  const [commands, open] = await Promise.all([
    // With `e`, each command is followed by its environment.
    outputOf('ps', ['xeww', '-o', 'pid=', '-o', 'ppid=', '-o', 'command=']),
    outputOf('lsof', ['-nPw', '-Fpcfn', '-u', String(process.getuid?.())]),
  ]);
  const lines = new Map(commands.split('\n').map((line) => [Number.parseInt(line, 10), line.trim()]));
  return open.split(/^p(?=\d+$)/m).flatMap((fields) => {
    const pid = Number.parseInt(fields, 10);
    if (!pid) return [];
    const line = lines.get(pid) ?? '';
    const [, parent, ...command] = line.replace(/ [A-Z_]+=.*/, '').split(/ +/);
    const [name = '', cwd = ''] = [/^c(.*)/m, /^fcwd\nn(.*)/m].map((field) => field.exec(fields)?.[1]);
    return { pid, parent: Number(parent), name, command, cwd, files: fields, mounts: '', session: sessionIn(line) };
  });
}

function outputOf(program: string, args: string[]): Promise<string> {
  // Cron's PATH lacks the folder in which macOS keeps lsof.
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  const options = { env, cwd: '/', timeout: MINUTE, killSignal: 'SIGKILL', maxBuffer: Infinity } as const;
  return new Promise((resolve, reject) => {
    childProcess.execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else if (error.code === 'ENOENT') reject(new CrError(`${program} is not on PATH`));
      else if (error.killed) reject(new CrError(`${program} gave no answer within a minute`));
      else reject(new CrError(`${program} failed: ${stderr.split('\n')[0] || error.signal || error.code}`));
    });
  });
}
