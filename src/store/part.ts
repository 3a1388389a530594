// A listing is cut into parts, and the manifest sums each one up, so a save reads and writes only the parts that changed.
import { isObject } from '../base/jsonc.ts';
import { isCount, isNumber, isText, listOf, oneOf, optional, shaped } from '../base/shape.ts';
import { attachmentOf, type Entry, isCurrent } from './entry.ts';
import { isHash } from './seal.ts';

/** A stretch of the listing, from the path `first` up to the next part. */
export interface Part {
  first: string;
  chunks: string[];
  /** Format 1 has none. */
  summary?: Summary;
}

export interface Summary {
  /** Of the current versions. */
  entries: number;
  files: number;
  bytes: number;
  /** By live folder. `stamp` is the sum of `stampOf` over what it holds. */
  folders: Record<number, [held: number, lost: number, stamp: number]>;
  deleted?: [count: number, bytes: number, oldest: number];
  /** It has entries that the next snapshot must leave out. */
  displaced?: true;
}

const ENTRIES_PER_PART = 256;

export const keyOf = (part: Part): string => part.chunks.join();

/** Parts end at paths chosen by hash, so a change rewrites one part and shifts no other. */
export function endsPart(path: string, next: string): boolean {
  if (path === next) return false;
  let hash = 0;
  for (let i = Math.max(0, path.length - 24); i < path.length; i++)
    hash = Math.imul(hash ^ path.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 16) % ENTRIES_PER_PART === 0 || attachmentOf(path) !== attachmentOf(next);
}

export function* cutIntoParts(sorted: Entry[]): Generator<Entry[]> {
  let start = 0;
  for (const [i, { path }] of sorted.entries()) {
    const next = sorted[i + 1];
    if (next && !endsPart(path, next.path)) continue;
    yield sorted.slice(start, i + 1);
    start = i + 1;
  }
}

export function summaryOf(entries: Entry[]): Summary {
  const summary: Summary = { entries: 0, files: 0, bytes: 0, folders: {} };
  for (const entry of entries) {
    if (isCurrent(entry)) {
      summary.entries++;
      if (entry.type !== 'dir') summary.files++;
      summary.bytes += entry.size;
    } else if (entry.state === 'displaced') {
      summary.displaced = true;
    } else if (entry.state === 'deleted') {
      const [count, bytes, oldest] = summary.deleted ?? [0, 0, Number.POSITIVE_INFINITY];
      summary.deleted = [count + 1, bytes + entry.size, Math.min(oldest, entry.deletedAt ?? 0)];
    }
    for (const [folder, ctime, inode] of entry.seen) {
      const counts = summary.folders[folder] ?? [0, 0, 0];
      summary.folders[folder] = counts;
      counts[ctime === undefined ? 1 : 0]++;
      // A file that was being written needs another look even if it has not changed, so its stamp must not match.
      if (ctime !== undefined)
        counts[2] = addStamps(counts[2], stampOf(entry, ctime, entry.writing ? -1 : (inode ?? -1)));
    }
  }
  return summary;
}

const STAMP_RANGE = 2 ** 52;
const stats = new Float64Array(5);
const statWords = new Int32Array(stats.buffer);

export const addStamps = (a: number, b: number): number => (a + b) % STAMP_RANGE;

/** A 52-bit hash of all that tells whether a live entry has changed. A folder's times move with all that passes through it. */
export function stampOf(
  { path, type, mode, size, mtime }: Pick<Entry, 'path' | 'type' | 'mode' | 'size' | 'mtime'>,
  ctime: number,
  inode: number,
): number {
  stats[0] = mode * 256 + type.charCodeAt(0);
  stats[1] = size;
  stats[2] = mtime + 0; // JSON has no negative zero
  stats[3] = type === 'dir' ? 0 : ctime + 0;
  stats[4] = type === 'dir' ? 0 : inode;
  let a = 0x243f6a88;
  let b = 0x13198a2e;
  for (let i = 0; i < path.length + statWords.length + 2; i++) {
    const word = i < path.length ? path.charCodeAt(i) : (statWords[i - path.length] ?? 0);
    a = Math.imul(a ^ word, 0x85ebca6b);
    a ^= a >>> 15;
    b = Math.imul(b + word + a, 0xc2b2ae35);
    b ^= b >>> 13;
  }
  return (a >>> 0) * 2 ** 20 + (b >>> 12);
}

export const isPart = shaped<Part>({
  first: isText,
  chunks: listOf(isHash),
  summary: optional(
    shaped<Summary>({
      entries: isCount,
      files: isCount,
      bytes: isNumber,
      folders: (value) => isObject(value) && Object.values(value).every(listOf(isCount)),
      deleted: optional(listOf(isNumber)),
      displaced: oneOf(undefined, true),
    }),
  ),
});
