// What lies at a path now, read to compare it with a saved version or to save it before it is replaced.
import fs from 'node:fs';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { READ_WITHOUT_WAITING, readAt } from '../../base/files.ts';
import { decodeName, parentOf } from '../../base/names.ts';
import { CHUNK_BYTES, cut } from '../../store/draft.ts';
import type { Entry } from '../../store/entry.ts';
import { sha256 } from '../../store/seal.ts';
import { describe, type LiveEntry } from '../live-entry.ts';
import { isSameTarget } from './links.ts';
import { atPath, statsAt } from './long-paths.ts';

/** Undefined for nothing, and for a socket, a FIFO or a device. */
export function lookAt(root: string, path: string): LiveEntry | undefined {
  const stats = statsAt(`${root}/${path}`);
  return stats && describe(path, stats);
}

/** Undefined too if a link lies on the way. */
export const lookWithoutLinks = (root: string, path: string): LiveEntry | undefined =>
  !path.includes('/') || lookWithoutLinks(root, parentOf(path))?.type === 'dir' ? lookAt(root, path) : undefined;

export const liveTarget = (root: string, { path }: LiveEntry): string =>
  decodeName(atPath(`${root}/${path}`, (name) => fs.readlinkSync(name, 'buffer')));

const open = (root: string, path: string): number =>
  atPath(`${root}/${path}`, (name) => fs.openSync(name, READ_WITHOUT_WAITING | (fs.constants.O_NOFOLLOW ?? 0)));

export function endsInZero(root: string, { path, size }: LiveEntry): boolean {
  if (size === 0) return false;
  const fd = open(root, path);
  try {
    return readAt(fd, Buffer.allocUnsafe(1), size - 1)[0] === 0;
  } finally {
    fs.closeSync(fd);
  }
}

/** The first `size` bytes, in the blocks that the store cuts. Each is valid until the next is asked for. */
export async function* liveBlocks(root: string, { path, size }: LiveEntry): AsyncGenerator<Buffer> {
  const fd = open(root, path);
  try {
    const buffer = Buffer.allocUnsafe(Math.min(size, CHUNK_BYTES));
    for (let at = 0; at < size; at += CHUNK_BYTES) {
      if (needsBreak()) await takeBreak();
      yield readAt(fd, buffer.subarray(0, size - at), at);
    }
  } finally {
    fs.closeSync(fd);
  }
}

/** Whether a live file or link has the content of `entry`. */
export async function holdsContent(root: string, live: LiveEntry, entry: Entry): Promise<boolean> {
  if (live.type !== entry.type || live.size !== entry.size) return false;
  if (live.type === 'link') return isSameTarget(liveTarget(root, live), entry.target);
  if (live.type === 'dir') return true;
  let matched = 0;
  for await (const block of liveBlocks(root, live))
    for (const chunk of cut(block)) if (sha256(chunk) !== entry.chunks[matched++]) return false;
  return matched === entry.chunks.length;
}
