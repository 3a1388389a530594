// A file that names a process. Unlike a lock it cannot go stale: it counts only while that process runs.
// Claims only keep work from being done twice. The store is safe without them.
//
// Process ids are reused, so a claim also holds its process's start time. Windows does not tell that. There, the system
// removes a process's own claims when it ends, and any other claim lapses unless whoever made it lives on to renew it.
import fs from 'node:fs';
import os from 'node:os';
import { bestEffort, codeOf } from './errors.ts';
import { PRIVATE_FILE, removeFile } from './files.ts';
import { isRunning, startOf } from './processes.ts';
import { MINUTE, SECOND } from './units.ts';

const LAPSES_AFTER = 2 * MINUTE;
const RENEW_EVERY = 5 * SECOND;

/** Windows's `_O_TEMPORARY`, which Node passes on but does not name. */
const DELETE_ON_CLOSE = 0x40;

const upkeep = new Map<string, { renewal: NodeJS.Timeout; fd: number | undefined }>();

function readClaim(file: string): { pid: string; start: string | undefined; age: number } | undefined {
  return bestEffort(() => {
    const [pid = '', start] = fs.readFileSync(file, 'latin1').split(' ');
    return { pid, start, age: Math.abs(Date.now() - fs.lstatSync(file).mtimeMs) };
  });
}

/** The running process that holds the claim, or 0 for one that is writing its name just now. */
export function holderOf(file: string): number | undefined {
  const written = readClaim(file);
  if (!written) return undefined;
  const { pid, start, age } = written;
  if (!pid) return age < SECOND ? 0 : undefined;
  const isFresh = (): boolean => age < Math.min(LAPSES_AFTER, os.uptime() * SECOND);
  return (start || isFresh()) && isRunning(Number(pid), start) ? Number(pid) : undefined;
}

/** False only if another running process holds it. Claiming again for the same process takes over the renewing. */
export function claim(file: string, pid = process.pid): boolean {
  const start = startOf(pid);
  const isHeld = writeClaim(file, pid, start);
  if (isHeld && !start) keepUp(file, pid);
  return isHeld;
}

export function release(file: string): void {
  bestEffort(() => removeFile(file));
  endUpkeep(file);
}

function writeClaim(file: string, pid: number, start = ''): boolean {
  for (let tries = 0; tries < 3; tries++) {
    try {
      fs.writeFileSync(file, `${pid} ${start}`, { ...PRIVATE_FILE, flag: 'wx' });
      endUpkeep(file);
      return true;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') return true;
      const holder = holderOf(file);
      if (holder !== undefined) return holder === pid;
      release(file);
    }
  }
  return true;
}

function keepUp(file: string, pid: number): void {
  if (upkeep.has(file)) return;
  const renew = (): void => {
    if (readClaim(file)?.pid === String(pid) && isRunning(pid))
      bestEffort(() => fs.utimesSync(file, new Date(), new Date()));
    else endUpkeep(file);
  };
  const endsWithUs = process.platform === 'win32' && pid === process.pid;
  const fd = endsWithUs ? bestEffort(() => fs.openSync(file, DELETE_ON_CLOSE)) : undefined;
  upkeep.set(file, { renewal: setInterval(renew, RENEW_EVERY).unref(), fd });
}

function endUpkeep(file: string): void {
  const { renewal, fd } = upkeep.get(file) ?? {};
  clearInterval(renewal);
  if (fd !== undefined) fs.closeSync(fd);
  upkeep.delete(file);
}
