import fs from 'node:fs';
import { bestEffort, CrError } from './errors.ts';
import { outputOf } from './processes.ts';
import { GiB, KiB } from './units.ts';

export const NO_ROOM = 'it would leave too little free space (the minFreeSpace setting)';

export class NoRoomError extends CrError {
  constructor() {
    super(NO_ROOM, ['Free some space, or run `cr snapshots prune --older-than 30d`.']);
  }
}

/** In bytes. Unset for a volume that does not say. */
export function spaceIn(dir: string): { free: number; total: number } | undefined {
  const volume = bestEffort(() => fs.statfsSync(dir));
  if (!volume?.blocks) return undefined;
  const blockSize = blockSizeOf(volume, dir);
  return { free: volume.bavail * blockSize, total: volume.blocks * blockSize };
}

const askedBlockSizes = new Map<string, number>();

/** On Linux `bsize` is only the best size of a transfer: 256 blocks on virtiofs. Older Nodes do not give the real one. */
function blockSizeOf({ bsize, frsize }: { bsize: number; frsize?: number }, dir: string): number {
  if (process.platform !== 'linux') return bsize;
  if (frsize) return frsize;
  if (bsize <= 4 * KiB) return bsize;
  if (!askedBlockSizes.has(dir)) askedBlockSizes.set(dir, Number(outputOf('stat', ['-f', '-c', '%S', '--', dir])));
  return askedBlockSizes.get(dir) || bsize;
}

/** Bytes that may be written under `dir` before the floor: `minFree`, else 1 GiB or 5% of the volume if that is less. */
export function roomIn(dir: string, minFree: number | undefined): number {
  const space = spaceIn(dir);
  return space ? space.free - (minFree ?? Math.min(GiB, 0.05 * space.total)) : Number.POSITIVE_INFINITY;
}

const SPARE_INODES = 10_000;

/** Files and folders that may be made under `dir` before the floor: 10,000 free inodes, or 5% if that is less. */
export function inodesIn(dir: string): number {
  const volume = bestEffort(() => fs.statfsSync(dir));
  // A volume that has no fixed number of them reports none at all.
  if (!volume?.files) return Number.POSITIVE_INFINITY;
  return volume.ffree - Math.min(SPARE_INODES, Math.ceil(0.05 * volume.files));
}
