// A file that names a process. Unlike a lock it cannot go stale: it counts only while that process runs.
// Where that cannot be told, it counts for as long as it is renewed: for a process in another container or on another
// machine, and on Windows, which does not tell a process from a later one with the same id.
//
// The store is safe without claims, so one that cannot be written stops nothing.

import fs from 'node:fs';
import { clock } from './clock.ts';
import { bestEffort, codeOf } from './errors.ts';
import { sleep } from './event-loop.ts';
import { lstatIfPresent, PRIVATE_FILE, removeFile } from './files.ts';
import { isAlive, ownPlace } from './process-name.ts';
import { isRunning, startOf } from './processes.ts';
import { MINUTE, SECOND } from './units.ts';

const LAPSES_AFTER = 2 * MINUTE;
const RENEW_EVERY = 5 * SECOND;
const TIME_TO_WRITE_A_NAME = SECOND;

/** Windows's `_O_TEMPORARY`, which Node passes on but does not name. */
const DELETE_ON_CLOSE = 0x40;

/** A running process that this one can see, or `unknown`: somebody may well hold the claim, but has no pid here. */
export type Holder = number | 'unknown' | 'nobody';

const upkeep = new Map<string, { name: string; renewal: NodeJS.Timeout; fd: number | undefined }>();

const nameIn = (file: string): string | undefined => bestEffort(() => fs.readFileSync(file, 'latin1'));

export function whoHolds(file: string): Holder {
  const holder = look(file);
  if (holder === 'unsigned') return 'unknown';
  return holder === 'absent' || holder === 'dead' ? 'nobody' : holder;
}

function look(file: string): number | 'unknown' | 'unsigned' | 'absent' | 'dead' {
  const name = nameIn(file);
  const stats = bestEffort(() => lstatIfPresent(file));
  if (!stats) return 'absent';
  const age = Math.abs(clock.now() - stats.mtimeMs);
  if (name === '') return age < TIME_TO_WRITE_A_NAME ? 'unsigned' : 'dead';
  // Earlier releases wrote no place.
  const [pid, start, place = ownPlace()] = name?.split(' ') ?? [];
  const answer = name === undefined ? 'unknown' : isAlive({ pid: Number(pid), start, place });
  if (answer === 'unknown') return age < LAPSES_AFTER ? 'unknown' : 'dead';
  if (answer === 'no') return 'dead';
  return start || age < Math.min(LAPSES_AFTER, clock.sinceBoot()) ? Number(pid) : 'dead';
}

/** False only if another process holds it, or may. Claiming again for the same process takes over the renewing. */
export function claim(file: string, pid = process.pid): boolean {
  const name = `${pid} ${startOf(pid) ?? ''} ${ownPlace()}`;
  const isWon = bestEffort(() => create(file, name) || (removeIfDead(file) && create(file, name)));
  if (isWon === undefined) return true;
  const isOurs = isWon || whoHolds(file) === pid;
  if (isOurs) keepUp(file, pid, name);
  return isOurs;
}

/** For a claim that several processes may make for the same pid. The loser waits to see whose name the winner writes. */
export async function claimJointly(file: string, pid: number): Promise<boolean> {
  if (claim(file, pid)) return true;
  while (look(file) === 'unsigned') await sleep(10);
  return claim(file, pid);
}

/** Leaves alone a claim that another process took over after this one's had lapsed. */
export function release(file: string): void {
  const own = upkeep.get(file)?.name;
  if (own === undefined || own === nameIn(file)) bestEffort(() => removeFile(file));
  endUpkeep(file);
}

/**
 * Returns whether the file is gone. Two processes that both found it dead would each remove it, and the slower would
 * remove the faster's new claim. So the right to remove it is itself a claim.
 */
export function removeIfDead(file: string): boolean {
  if (whoHolds(file) !== 'nobody') return false;
  const right = `${file}.clearing`;
  if (!claim(right)) return false;
  try {
    if (look(file) === 'dead') removeFile(file);
    return look(file) === 'absent';
  } finally {
    release(right);
  }
}

function create(file: string, name: string): boolean {
  try {
    fs.writeFileSync(file, name, { ...PRIVATE_FILE, flag: 'wx' });
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
  endUpkeep(file);
  // If this process stalled before it wrote its name, the empty file has been taken for dead.
  return nameIn(file) === name;
}

function keepUp(file: string, pid: number, name: string): void {
  if (upkeep.has(file)) return;
  const renew = (): void => {
    const now = new Date(clock.now());
    if (nameIn(file) === name && isRunning(pid)) bestEffort(() => fs.utimesSync(file, now, now));
    else endUpkeep(file);
  };
  const endsWithUs = process.platform === 'win32' && pid === process.pid;
  const fd = endsWithUs ? bestEffort(() => fs.openSync(file, DELETE_ON_CLOSE)) : undefined;
  upkeep.set(file, { name, renewal: setInterval(renew, RENEW_EVERY).unref(), fd });
}

function endUpkeep(file: string): void {
  const { renewal, fd } = upkeep.get(file) ?? {};
  clearInterval(renewal);
  if (fd !== undefined) fs.closeSync(fd);
  upkeep.delete(file);
}
