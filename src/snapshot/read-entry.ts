import fs from 'node:fs';
import path from 'node:path';
import { isAbsence, reasonOf } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { READ_WITHOUT_WAITING } from '../base/files.ts';
import { decodeName, onDisk, parentOf } from '../base/names.ts';
import { CHUNK_BYTES } from '../store/draft.ts';
import type { Entry } from '../store/entry.ts';
import { BlockReader } from './block-reader.ts';
import { DISTRUSTED, describe, type LiveEntry, sameStamp } from './live-entry.ts';

/** Timestamps advance in ticks of up to 10 ms, so a second write within one leaves no trace. */
export const TICK_MS = 15;
const COARSE_TICK_MS = 2000;

/** One live file could not be read. It keeps its previous version, and the rest of the save goes on. */
export class UnreadError extends Error {
  /** It went between the scan and the read, which the next scan will classifyChanges. */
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

export interface ReadOptions {
  signal?: AbortSignal;
  onBytes?: (bytes: number) => void;
}

export const entryOf = (found: LiveEntry, home: number, chunks: string[], target?: string): Entry => ({
  path: found.path,
  type: found.type,
  mode: found.mode,
  mtime: found.mtime,
  size: found.size,
  chunks,
  target,
  hardlink: found.hardlink,
  sparse: found.sparse,
  seen: [[home, found.ctime, found.inode]],
});

/** Reads one live entry into `sink`. Failures of the live folder throw UnreadError; those of the store, as they are. */
export async function readEntry(
  root: string,
  found: LiveEntry,
  home: number,
  sink: Sink,
  options: ReadOptions = {},
): Promise<Entry> {
  const file = onDisk(`${root}/${found.path}`);
  if (found.type === 'dir') return entryOf(found, home, []);
  if (found.type === 'link') return entryOf(found, home, [], decodeName(live(() => fs.readlinkSync(file, 'buffer'))));

  const fd = live(() => fs.openSync(file, READ_WITHOUT_WAITING | (fs.constants.O_NOFOLLOW ?? 0)));
  let blocks: BlockReader | undefined;
  try {
    const openedAt = Date.now();
    const opened = describe(found.path, fs.fstatSync(fd));
    // Since the scan, a folder on the way may have become a link to somewhere else.
    if (opened?.type !== 'file' || (opened.inode !== found.inode && !isReachedWithoutLinks(root, found.path))) {
      throw new UnreadError('it was replaced while it was being saved', true);
    }
    // The limits were checked against the scan, so growth since then waits for the next save.
    const end = Math.min(opened.size, opened.inode === found.inode ? found.size : found.size + CHUNK_BYTES);
    const chunks: string[] = [];
    blocks = new BlockReader(fd, end);
    while (!blocks.isDone) {
      if (needsBreak()) await takeBreak();
      if (options.signal?.aborted) throw new UnreadError('the save was stopped before it');
      const data = await blocks.next().catch(asUnread);
      chunks.push(...(await sink.addBlock(data)));
      options.onBytes?.(data.length);
    }
    const size = blocks.position;
    // A write after the open moves the ctime on, unless it falls in the tick of the write before.
    const tick = opened.ctime % 1e6 === 0 ? COARSE_TICK_MS : TICK_MS;
    const isTrusted =
      size === found.size && sameStamp(found, opened) && Math.abs(openedAt - opened.ctime / 1000) > tick;
    return entryOf(
      { ...opened, hardlink: found.hardlink, size, inode: isTrusted ? opened.inode : DISTRUSTED },
      home,
      chunks,
    );
  } finally {
    await blocks?.release();
    fs.closeSync(fd);
  }
}

function asUnread(error: unknown): never {
  throw new UnreadError(reasonOf(error), isAbsence(error));
}

function live<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    asUnread(error);
  }
}

function isReachedWithoutLinks(root: string, file: string): boolean {
  const parent = parentOf(file);
  if (!parent) return true;
  return live(() => fs.lstatSync(onDisk(path.join(root, parent)))).isDirectory() && isReachedWithoutLinks(root, parent);
}
