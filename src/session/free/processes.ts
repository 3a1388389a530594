// Finds a process that still uses a folder, such as a job that was started with nohup. Windows cannot say, but it
// refuses to move most files that are open.

import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { readableNamesIn } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { outputOf, procStat } from '../../base/processes.ts';
import { slugOf } from '../../claude/paths.ts';

interface User {
  pid: number;
  name: string;
}

export function processUsing(folder: string): User | undefined {
  if (process.platform === 'win32') return undefined;
  return process.platform === 'linux' ? fromProc(folder) : openFiles().find(({ file }) => isAtOrUnder(file, folder));
}

/** Its program or script. The native build is named after its version. */
const CLAUDE = /(^|\/)(claude|\d+\.\d+\.\d+)$|\/claude-code\//;

/** The claudes that work in the project `slug`, or beneath it. */
export function claudesIn(slug: string): number[] {
  if (process.platform === 'win32') return [];
  const isInProject = (cwd: string): boolean => `${slugOf(cwd)}-`.startsWith(`${slug}-`);
  const isClaude = (pid: number): boolean =>
    read(pid, 'cmdline')
      .split('\0', 2)
      .some((word) => CLAUDE.test(word));
  return process.platform === 'linux'
    ? otherPids().filter((pid) => isInProject(targetOf(pid, 'cwd')) && isClaude(pid))
    : openFiles('-a', '-d', 'cwd')
        .filter(({ name, file }) => CLAUDE.test(name) && isInProject(file))
        .map(({ pid }) => pid);
}

const read = (pid: number, name: string): string =>
  bestEffort(() => fs.readFileSync(`/proc/${pid}/${name}`, 'utf8')) ?? '';

const targetOf = (pid: number, link: string): string => bestEffort(() => fs.readlinkSync(`/proc/${pid}/${link}`)) ?? '';

const otherPids = (): number[] =>
  readableNamesIn('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && pid !== process.pid);

/** It uses the folder if it works there, has a file there open or mapped, or was started with a path into it. */
function fromProc(folder: string): User | undefined {
  // The shells that started this command may well name the folder.
  const ancestors = new Set([process.pid]);
  for (const pid of ancestors) ancestors.add(Number(procStat(pid)?.[1] ?? pid));
  const isUser = (pid: number): boolean => {
    const links = ['cwd', ...readableNamesIn(`/proc/${pid}/fd`).map((fd) => `fd/${fd}`)];
    return (
      links.some((link) => isAtOrUnder(targetOf(pid, link), folder)) ||
      read(pid, 'maps').includes(`${folder}/`) ||
      (!ancestors.has(pid) && read(pid, 'cmdline').includes(`${folder}/`))
    );
  };
  const pid = otherPids().find(isUser);
  return pid ? { pid, name: read(pid, 'comm').trim() } : undefined;
}

function openFiles(...filters: string[]): (User & { file: string })[] {
  const files = [];
  const user = { pid: 0, name: '' };
  for (const line of outputOf('lsof', ['-nPw', '-Fpcn', '-u', String(process.getuid?.()), ...filters]).split('\n')) {
    const [field, value] = [line[0], line.slice(1)];
    if (field === 'p') user.pid = Number(value);
    if (field === 'c') user.name = value;
    if (field === 'n' && user.pid !== process.pid) files.push({ ...user, file: value });
  }
  return files;
}
