import fs from 'node:fs';
import { bestEffort, CrError } from './errors.ts';
import { GiB } from './units.ts';

export const NO_ROOM = 'it would leave too little free space (the minFreeSpace setting)';

export class NoRoomError extends CrError {
  constructor() {
    super(NO_ROOM, ['Free some space, or run `cr snapshots prune --older-than 30d`.']);
  }
}

/** Bytes that may be written under `dir` before the floor: `minFree`, else 1 GiB or 5% of the volume if that is less. */
export function roomIn(dir: string, minFree: number | undefined): number {
  const volume = bestEffort(() => fs.statfsSync(dir));
  if (!volume?.blocks) return Number.POSITIVE_INFINITY;
  return volume.bavail * volume.bsize - (minFree ?? Math.min(GiB, 0.05 * volume.blocks * volume.bsize));
}

const SPARE_INODES = 10_000;

/** Files and folders that may be made under `dir` before the floor: 10,000 free inodes, or 5% if that is less. */
export function inodesIn(dir: string): number {
  const volume = bestEffort(() => fs.statfsSync(dir));
  // A volume that has no fixed number of them reports none at all.
  if (!volume?.files) return Number.POSITIVE_INFINITY;
  return volume.ffree - Math.min(SPARE_INODES, Math.ceil(0.05 * volume.files));
}
