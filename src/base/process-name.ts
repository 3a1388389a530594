// Names a process so that another can tell whether it has ended, also where two machines or containers share a folder.

import crypto from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import { bestEffort } from './errors.ts';
import { uniqueSuffix } from './files.ts';
import { isRunning } from './processes.ts';

export type Answer = 'yes' | 'no' | 'unknown';

export interface ProcessName {
  pid: number;
  /** Tells it from a later process with the same id. */
  start?: string;
  /** Where its id means something: `<machine>_<boot>_<pid namespace>`. Only Linux fills in the last two. */
  place: string;
}

const digest = (text: string): string => text && crypto.createHash('sha256').update(text).digest('hex').slice(0, 8);

const onLinux = (read: () => string): string => (process.platform === 'linux' && bestEffort(read)) || '';

let known: string | undefined;

export function ownPlace(): string {
  known ??= [
    // Either alone can be the same on two machines, as in copies of one image.
    `${os.hostname()} ${onLinux(() => fs.readFileSync('/etc/machine-id', 'latin1'))}`,
    onLinux(() => fs.readFileSync('/proc/sys/kernel/random/boot_id', 'latin1')),
    onLinux(() => fs.readlinkSync('/proc/self/ns/pid')),
  ]
    .map(digest)
    .join('_');
  return known;
}

export function isAlive({ pid, start, place }: ProcessName): Answer {
  const [machine, boot, namespace] = place.split('_');
  const [ownMachine, ownBoot, ownNamespace] = ownPlace().split('_');
  if (boot && ownBoot && boot !== ownBoot) return machine === ownMachine ? 'no' : 'unknown';
  // A machine can be renamed while it runs.
  const isSameSystem = boot ? boot === ownBoot : machine === ownMachine;
  if (!isSameSystem || namespace !== ownNamespace) return 'unknown';
  return isRunning(pid, start) ? 'yes' : 'no';
}

/** For the name of a temporary file that others should clear away if this process dies. */
export const signedSuffix = (): string => `${uniqueSuffix()}-${ownPlace()}`;

export function isSignerAlive(suffix: string): Answer {
  const [pid, , place = ''] = suffix.split('-');
  return isAlive({ pid: Number(pid), place });
}
