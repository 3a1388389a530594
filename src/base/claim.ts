// A file that names a process. Unlike a lock it cannot go stale: it counts only while that process runs.
// Claims only keep work from being done twice. The store is safe without them.
import fs from 'node:fs';
import os from 'node:os';
import { bestEffort, codeOf } from './errors.ts';
import { lstatIfPresent, PRIVATE_FILE, removeFile } from './files.ts';
import { isRunning, startOf } from './processes.ts';
import { MINUTE, SECOND } from './units.ts';

/** The running process that holds the claim, or 0 for one that is writing its name just now. */
export function holderOf(file: string): number | undefined {
  return bestEffort(() => {
    const [pid, start] = fs.readFileSync(file, 'latin1').split(' ');
    const age = Date.now() - (lstatIfPresent(file)?.mtimeMs ?? 0);
    if (!pid) return Math.abs(age) < SECOND ? 0 : undefined;
    const predatesBoot = !start && age > os.uptime() * SECOND + MINUTE;
    return !predatesBoot && isRunning(Number(pid), start) ? Number(pid) : undefined;
  });
}

/** False only if another running process holds it. */
export function claim(file: string, pid = process.pid): boolean {
  for (let tries = 0; tries < 3; tries++) {
    try {
      fs.writeFileSync(file, `${pid} ${startOf(pid) ?? ''}`, { ...PRIVATE_FILE, flag: 'wx' });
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

export const release = (file: string): void => bestEffort(() => removeFile(file));
