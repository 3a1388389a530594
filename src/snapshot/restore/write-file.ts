import fs from 'node:fs';
import { promisify } from 'node:util';
import { clock } from '../../base/clock.ts';
import { bestEffort } from '../../base/errors.ts';
import { needsBreak, takeBreak, waitFor } from '../../base/event-loop.ts';
import { removeFile, writeAll } from '../../base/files.ts';
import { NoRoomError } from '../../base/space.ts';
import { CHUNK_BYTES } from '../../store/draft.ts';
import type { Entry } from '../../store/entry.ts';
import { atPath } from './long-paths.ts';

const PAGE = 4096;
const ZERO_PAGE = Buffer.alloc(PAGE);

export interface WriteOptions {
  /** In microseconds, or undefined for the present. */
  mtime: number | undefined;
  isSynced?: boolean;
  /** Asked only for sparse files, whose need for space is not known beforehand. */
  hasRoom(): boolean;
  onBytes(bytes: number): void;
}

/** Creates `file` whole, or leaves nothing. Returns its stats. */
export async function writeFile(
  file: string,
  entry: Entry,
  content: AsyncIterable<Buffer>,
  options: WriteOptions,
): Promise<fs.Stats> {
  const fd = atPath(file, (name) => fs.openSync(name, 'wx', entry.mode & 0o777));
  try {
    await writeContent(fd, entry, content, options);
    if (options.mtime !== undefined) fs.futimesSync(fd, clock.now() / 1000, toSeconds(options.mtime));
    if (options.isSynced) fs.fsyncSync(fd);
    const stats = fs.fstatSync(fd);
    if ((stats.mode & 0o7777) === entry.mode) return stats;
    fs.fchmodSync(fd, entry.mode);
    return fs.fstatSync(fd);
  } catch (error) {
    bestEffort(() => atPath(file, removeFile));
    throw error;
  } finally {
    fs.closeSync(fd);
  }
}

/** A whole chunk is written on the thread pool, while the next one is read and checked. */
async function writeContent(fd: number, entry: Entry, content: AsyncIterable<Buffer>, options: WriteOptions) {
  let position = 0;
  let writing: Promise<void> | undefined;
  try {
    for await (const data of content) {
      if (writing) await writing;
      if (entry.sparse) {
        if (!options.hasRoom()) throw new NoRoomError();
        writeAroundHoles(fd, data, position);
      } else if (data.length === CHUNK_BYTES) {
        writing = waitFor(append(fd, data));
        writing.catch(() => {}); // reported when it is waited for
      } else writeAll(fd, data);
      position += data.length;
      options.onBytes(data.length);
      if (needsBreak()) await takeBreak();
    }
  } finally {
    if (writing) await writing;
  }
  if (entry.sparse) fs.ftruncateSync(fd, entry.size);
}

/** Given a descriptor, `writeFile` goes on from its position until all is written. */
const append = promisify(fs.writeFile);

/** Node rounds down, so a value that a double holds just too low is nudged up. It takes a negative one only as text. */
export function toSeconds(micros: number): number | string {
  const seconds = micros / 1e6;
  const fraction = ((micros % 1e6) + 1e6) % 1e6;
  const isLow = (seconds - Math.floor(seconds)) * 1e6 < fraction;
  const nudged = isLow ? seconds + Math.max(2.4e-7, seconds * 2 ** -53) : seconds;
  return micros < 0 ? String(nudged) : nudged;
}

function writeAroundHoles(fd: number, data: Buffer, position: number): void {
  let start = 0;
  for (let at = 0; at < data.length; at += PAGE) {
    const page = data.subarray(at, at + PAGE);
    if (ZERO_PAGE.compare(page, 0, page.length, 0, page.length) !== 0) continue;
    writeAll(fd, data.subarray(start, at), position + start);
    start = at + PAGE;
  }
  writeAll(fd, data.subarray(start), position + start);
}
