// An empty file that looks older than everything around it. A cleaner that takes anything takes it too,
// while an agent that deletes its own files leaves it alone. Reading it would refresh its atime: only lstat it.

import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, withFile } from '../base/files.ts';
import { OWN_PREFIX } from '../base/names.ts';
import type { LiveFolder } from '../store/manifest.ts';

export const MARKER_NAME = `${OWN_PREFIX}marker`;
const YEAR_2000 = Date.UTC(2000, 0) / 1000;

/** The marker's stamp, which tells it from any that is planted later. */
export function readMarker(dir: string): string | undefined {
  const stats = bestEffort(() => fs.lstatSync(path.join(dir, MARKER_NAME), { throwIfNoEntry: false }));
  return stats && `${stats.ino}:${stats.ctimeMs}`;
}

/** When the marker with this stamp was planted. NaN without one. */
export const timeOfStamp = (stamp: string | undefined): number => Number(stamp?.split(':')[1]);

/** Whether the marker on disk is the one that the snapshot recorded. */
export const hasItsMarker = ({ dir, marker }: LiveFolder): boolean =>
  marker !== undefined && marker === readMarker(dir);

/** Leaves a marker that is already there as it is. Without one, every absence counts as a wipe, which is safe. */
export function plantMarker(dir: string): string | undefined {
  bestEffort(() => withFile(path.join(dir, MARKER_NAME), 'wx', (fd) => fs.futimesSync(fd, YEAR_2000, YEAR_2000)));
  return readMarker(dir);
}

/** Tells a folder from a later one at the same path. */
export function birthOf(dir: string): string | undefined {
  const stats = bestEffort(() => lstatIfPresent(dir));
  return stats && `${stats.ino}:${stats.birthtimeMs}`;
}

/** No earlier than the marker went, since that moved the time of the nearest folder that is left. */
export function markerGoneAt(dir: string): number {
  const parent = path.dirname(dir);
  return bestEffort(() => lstatIfPresent(dir))?.mtimeMs ?? (parent === dir ? clock.now() : markerGoneAt(parent));
}
