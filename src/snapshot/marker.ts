// An empty file that looks older than everything around it. A cleaner that takes anything takes it too,
// while an agent that deletes its own files leaves it alone. Reading it would refresh its atime: only lstat it.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { withFile } from '../base/files.ts';
import { OWN_PREFIX } from '../base/names.ts';

export const MARKER_NAME = `${OWN_PREFIX}marker`;
const YEAR_2000 = Date.UTC(2000, 0) / 1000;

export interface Marker {
  stamp: string;
  /** Microseconds. */
  ctime: number;
}

export function readMarker(dir: string): Marker | undefined {
  const stats = bestEffort(() => fs.lstatSync(path.join(dir, MARKER_NAME), { throwIfNoEntry: false }));
  return stats && { stamp: `${stats.ino}:${stats.ctimeMs}`, ctime: stats.ctimeMs * 1000 };
}

/** Leaves a marker that is already there as it is. Without one, every absence counts as a wipe, which is safe. */
export function plantMarker(dir: string): Marker | undefined {
  bestEffort(() => withFile(path.join(dir, MARKER_NAME), 'wx', (fd) => fs.futimesSync(fd, YEAR_2000, YEAR_2000)));
  return readMarker(dir);
}
