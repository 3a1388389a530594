// Reads one file that may be changing. What comes out is a version that existed, or is marked as torn.
import fs from 'node:fs';
import { readAt } from '../../../base/files.ts';
import { MiB, SECOND } from '../../../base/units.ts';
import { CHUNK_BYTES } from '../../../store/draft.ts';
import type { Entry } from '../../../store/entry.ts';
import {
  type Change,
  changedWithin,
  DISTRUSTED,
  entryOf,
  isFresh,
  isUnchanged,
  type LiveEntry,
  sameStamp,
} from '../../live-entry.ts';
import {
  HASH_ONLY,
  onLive,
  openLive,
  type ReadOptions,
  readBlocks,
  readEntry,
  statLive,
  UnreadError,
} from '../../read-entry.ts';
import { isDatabaseHeader } from '../../units.ts';
import type { Batches } from '../commit/batches.ts';
import type { Observation } from '../commit/reconcile.ts';
import type { Saving } from '../request.ts';
import { isAttachedPlace, type Place } from '../survey.ts';
import { tooLargeReason } from './limits.ts';

/** What all the reads of one save share. */
export interface Reading extends ReadOptions {
  batches: Batches;
  saving: Saving;
  buffer: Buffer;
  /** Files with several names, by folder and inode. */
  hardlinked: Map<string, Entry>;
}

/** The file turned out to be a database, which is taken as a unit even while it has no log. */
export const DATABASE = 'database';

/** A file that changed within this time may have a writer that is not done. */
const STILL_AFTER = SECOND;
const CHEAP_TO_READ_TWICE = 8 * MiB;
const TRIES = 3;

/** Undefined if there is nothing new to record. */
export async function readFile(
  reading: Reading,
  place: Place,
  live: Change,
): Promise<Observation | typeof DATABASE | undefined> {
  const { held } = live;
  const { batches, hardlinked } = reading;
  const folder = place.folder.id;
  const seen = (entry: Entry): Observation => ({ kind: 'seen', folder, entry, held });
  if (live.type !== 'file') return seen(await readEntry(place.source, live, folder, batches.draft));
  const isInMotion = mayBeUnfinished(reading, place) && changedWithin(live, STILL_AFTER);
  if (held?.writing && isUnchanged(live, held, folder) && batches.holds(held))
    return isInMotion ? undefined : seen(entryOf(live, folder, held.chunks));
  const twin = live.hardlink && hardlinked.get(`${folder}/${live.hardlink}`);
  if (twin && isUnchanged(live, twin, folder) && batches.holds(twin)) return seen(entryOf(live, folder, twin.chunks));

  const fd = openLive(place.source, live.path);
  try {
    const isSmall = live.size < CHUNK_BYTES;
    const start = onLive(() => readAt(fd, reading.buffer.subarray(0, isSmall ? live.size : 16), 0));
    if (isDatabaseHeader(start)) return DATABASE;
    // Most files are small and at rest, and one look afterwards shows that this one was.
    const isPlain = isSmall && !isInMotion && !needsComparing(place, live);
    const isAtRest = isPlain && !isFresh(live) && sameStamp(live, statLive(place.source, live, fd));
    const observation = isAtRest
      ? seen(entryOf(live, folder, await batches.draft.addBlock(start)))
      : await readInFull(reading, place, live, fd);
    if (isAtRest) reading.onBytes?.(start.length);
    if (live.hardlink && observation.kind === 'seen') hardlinked.set(`${folder}/${live.hardlink}`, observation.entry);
    return observation;
  } finally {
    fs.closeSync(fd);
  }
}

const mayBeUnfinished = ({ saving }: Reading, place: Place): boolean =>
  saving.rules.expectsWriters === true && !isAttachedPlace(place);

/** Whether it matters if the file begins with its current version. */
function needsComparing({ source }: Place, { path, held, current }: Change): boolean {
  if (held?.writing) return true;
  if (!current) return false;
  return current !== held || source.mountOf(path)?.weigh !== undefined;
}

/** A file that is replaced by a rename meanwhile stays whole behind `fd`. Only one that is written in place can tear. */
async function readInFull(reading: Reading, place: Place, live: Change, fd: number): Promise<Observation> {
  const { held, current } = live;
  const folder = place.folder.id;
  for (let tries = 1; ; tries++) {
    const { entry, isWhole, isInMotion, isAppended } = await readOnce(reading, place, live, fd);
    if (isWhole) {
      if (isInMotion && mayBeUnfinished(reading, place)) entry.writing = true;
      return { kind: 'seen', folder, entry, held, isAppended };
    }
    if (tries < (entry.size > CHEAP_TO_READ_TWICE ? TRIES - 1 : TRIES)) continue;
    if (current?.type === 'file' && !current.writing) return { kind: 'torn', folder, entry, held };
    return { kind: 'seen', folder, entry: { ...entry, writing: true }, held, isAppended };
  }
}

async function readOnce(reading: Reading, { source, folder }: Place, live: Change, fd: number) {
  const { current } = live;
  const opened = assertWithinLimit(statLive(source, live, fd), reading);
  const [wasFresh, wasRecent] = [isFresh(opened), changedWithin(opened, STILL_AFTER)];
  const { chunks, size } = await readBlocks(fd, opened.size, reading.batches.draft, reading);
  const after = statLive(source, live, fd);
  const hasChanged = after.size !== opened.size || after.mtime !== opened.mtime;
  const isAppended = current !== undefined && (await beginsWith(fd, chunks, size, current));
  const stoodStill = async (): Promise<boolean> => {
    if (size !== opened.size) return false;
    if (!hasChanged && !wasFresh) return true;
    // A large log that has only grown since the last save is trusted to have only grown since it was opened.
    if (isAppended && after.size > size && current.size > CHEAP_TO_READ_TWICE) return true;
    return String((await readBlocks(fd, size, HASH_ONLY, { signal: reading.signal })).chunks) === String(chunks);
  };
  const isWhole = await stoodStill();
  const keepsGrowing = isAppended && current.writing === true && size > current.size;
  const entry = entryOf(
    { ...opened, size, inode: wasFresh || !isWhole ? DISTRUSTED : opened.inode },
    folder.id,
    chunks,
  );
  return { entry, isWhole, isAppended, isInMotion: wasRecent || hasChanged || keepsGrowing };
}

/** The limits were checked against the scan, and the file may have grown since. */
export function assertWithinLimit(opened: LiveEntry, { saving: { config } }: Reading): LiveEntry {
  if (opened.size <= config.maxFileSize) return opened;
  throw new UnreadError(tooLargeReason(config));
}

/** Whether the file, which was just read as `chunks`, begins with all of `earlier`. Only its last block is cut otherwise. */
async function beginsWith(fd: number, chunks: string[], size: number, earlier: Entry): Promise<boolean> {
  const blocks = Math.floor(earlier.size / CHUNK_BYTES);
  if (earlier.type !== 'file' || size < earlier.size) return false;
  if (earlier.chunks.slice(0, blocks).some((id, i) => id !== chunks[i])) return false;
  const tail = onLive(() => readAt(fd, Buffer.allocUnsafe(earlier.size % CHUNK_BYTES), blocks * CHUNK_BYTES));
  return String(await HASH_ONLY.addBlock(tail)) === String(earlier.chunks.slice(blocks));
}
