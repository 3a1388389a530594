// Finds a process that still uses a folder, such as a job that was started with nohup. Windows cannot say, but it
// refuses to move most files that are open.
import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { namesIn } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { outputOf, procStat } from '../../base/processes.ts';

interface User {
  pid: number;
  name: string;
}

export function processUsing(folder: string): User | undefined {
  if (process.platform === 'win32') return undefined;
  return process.platform === 'linux' ? fromProc(folder) : fromLsof(folder);
}

/** It uses the folder if it works there, has a file there open or mapped, or was started with a path into it. */
function fromProc(folder: string): User | undefined {
  const read = (pid: number, name: string): string =>
    bestEffort(() => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';
  // The shells that started this command may well name the folder.
  const ancestors = new Set([process.pid]);
  for (const pid of ancestors) ancestors.add(Number(procStat(pid)?.[1] ?? pid));
  const isUser = (pid: number): boolean => {
    const links = ['cwd', ...(bestEffort(() => namesIn(`/proc/${pid}/fd`)) ?? []).map((fd) => `fd/${fd}`)];
    return (
      links.some((link) => isAtOrUnder(bestEffort(() => fs.readlinkSync(`/proc/${pid}/${link}`)) ?? '', folder)) ||
      read(pid, 'maps').includes(`${folder}/`) ||
      (!ancestors.has(pid) && read(pid, 'cmdline').includes(`${folder}/`))
    );
  };
  const pids = (bestEffort(() => namesIn('/proc')) ?? []).map(Number);
  const pid = pids.find((other) => other > 0 && other !== process.pid && isUser(other));
  return pid ? { pid, name: read(pid, 'comm').trim() } : undefined;
}

function fromLsof(folder: string): User | undefined {
  const user = { pid: 0, name: '' };
  for (const line of outputOf('lsof', ['-nPw', '-Fpcn', '-u', String(process.getuid?.())]).split('\n')) {
    const [field, value] = [line[0], line.slice(1)];
    if (field === 'p') user.pid = Number(value);
    if (field === 'c') user.name = value;
    if (field === 'n' && user.pid !== process.pid && isAtOrUnder(value, folder)) return user;
  }
  return undefined;
}
