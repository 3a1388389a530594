import fs from 'node:fs';
import { isAbsence, isExpected, reasonOf } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { READ_WITHOUT_WAITING } from '../base/files.ts';
import { decodeName, onDisk } from '../base/names.ts';
import { cut } from '../store/draft.ts';
import type { Entry } from '../store/entry.ts';
import { sha256 } from '../store/seal.ts';
import { BlockReader } from './block-reader.ts';
import { describe, entryOf, type LiveEntry } from './live-entry.ts';
import { Source } from './source.ts';

export const STOPPED = 'the save was stopped before it';

/** One live file could not be read. It keeps its previous version, and the rest of the save goes on. */
export class UnreadError extends Error {
  /** It went between the scan and the read, which the next scan will see. */
  readonly isGone: boolean;

  constructor(reason: string, isGone = false) {
    super(reason);
    this.isGone = isGone;
  }
}

export interface Sink {
  /** Must be done with `block` by the time it resolves. */
  addBlock(block: Buffer): Promise<string[]>;
}

export const HASH_ONLY: Sink = { addBlock: async (block) => cut(block).map(sha256) };

export interface ReadOptions {
  signal?: AbortSignal;
  onBytes?: (bytes: number) => void;
}

/** Reads one live entry into `sink`, once. Failures of the live folder throw UnreadError; those of the sink, as they are. */
export async function readEntry(root: string | Source, live: LiveEntry, folder: number, sink: Sink): Promise<Entry> {
  const source = typeof root === 'string' ? new Source(root) : root;
  if (live.type === 'dir') return entryOf(live, folder, []);
  if (live.type === 'link')
    return entryOf(
      live,
      folder,
      [],
      decodeName(onLive(() => fs.readlinkSync(onDisk(source.fileOf(live.path)), 'buffer'))),
    );
  const fd = openLive(source, live.path);
  try {
    const opened = statLive(source, live, fd);
    const { chunks, size } = await readBlocks(fd, opened.size, sink);
    return entryOf({ ...opened, size }, folder, chunks);
  } finally {
    fs.closeSync(fd);
  }
}

export const openLive = (source: Source, path: string): number =>
  onLive(() => fs.openSync(onDisk(source.fileOf(path)), READ_WITHOUT_WAITING | (fs.constants.O_NOFOLLOW ?? 0)));

/** The open file as it is now, which may be another than the one that was `scanned`. */
export function statLive(source: Source, scanned: LiveEntry, fd: number): LiveEntry {
  const { path } = scanned;
  const opened = describe(path, fs.fstatSync(fd));
  // Since the scan, a folder on the way may have become a link to somewhere else.
  if (opened?.type !== 'file' || (opened.inode !== scanned.inode && !onLive(() => source.isReachable(path))))
    throw new UnreadError('it was replaced while it was being saved', true);
  return opened;
}

/** Reads up to `end`, or less if the file has shrunk. */
export async function readBlocks(fd: number, end: number, sink: Sink, { signal, onBytes }: ReadOptions = {}) {
  const chunks: string[] = [];
  const blocks = new BlockReader(fd, end);
  try {
    while (!blocks.isDone) {
      if (needsBreak()) await takeBreak();
      if (signal?.aborted) throw new UnreadError(STOPPED);
      const data = await blocks.next().catch(asUnread);
      chunks.push(...(await sink.addBlock(data)));
      onBytes?.(data.length);
    }
  } finally {
    await blocks.release();
  }
  return { chunks, size: blocks.position };
}

function asUnread(error: unknown): never {
  throw isExpected(error) ? new UnreadError(reasonOf(error), isAbsence(error)) : error;
}

export function onLive<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    asUnread(error);
  }
}
