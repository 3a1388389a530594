import fs from 'node:fs';
import { needsBreak, takeBreak } from '../../../base/event-loop.ts';
import { PRIVATE_FILE, readAt, removeFile, writeAll } from '../../../base/files.ts';
import { roomIn } from '../../../base/space.ts';
import { CHUNK_BYTES } from '../../../store/draft.ts';
import { UNNUMBERED } from '../../../store/packs/pack-writer.ts';
import type { SessionStore } from '../../../store/session-store.ts';
import { onLive, STOPPED, UnreadError } from '../../read-entry.ts';
import type { Reading } from './file.ts';

/**
 * Plain copies of live files, which are many times quicker to make than to hash and compress. They share one file in
 * the store that has no name, and so goes with its descriptor whatever happens to the process.
 */
export class RawCopies {
  private readonly reading: Reading;
  private readonly store: SessionStore;
  private readonly regions = new Map<string, { at: number; capacity: number }>();
  private readonly buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  private fd: number | undefined;
  private end = 0;

  constructor(reading: Reading) {
    this.reading = reading;
    this.store = reading.batches.listing.history.sessionStore;
  }

  /** False if that would leave too little room to store the copies afterwards. */
  reserve(path: string, size: number): boolean {
    if (size <= (this.regions.get(path)?.capacity ?? -1)) return true;
    if (this.fd === undefined) this.store.create();
    const capacity = Math.ceil(size * 1.25); // a log grows between two rounds
    if (roomIn(this.store.dir, this.reading.saving.config.minFreeSpace) < this.end + 2 * capacity) return false;
    this.fd ??= openNameless(this.store.fileFor(UNNUMBERED, 'tmp'));
    this.regions.set(path, { at: this.end, capacity });
    this.end += capacity;
    return true;
  }

  /** False if the file has shrunk, or as soon as the copy is no longer worth finishing. */
  async copy(path: string, from: number, size: number, isWorthIt: () => boolean): Promise<boolean> {
    for await (const [position, block] of this.blocksOf(size)) {
      if (position > 0 && !isWorthIt()) return false;
      if (onLive(() => readAt(from, block, position)).length < block.length) return false;
      writeAll(this.fd as number, block, this.startOf(path) + position);
      this.reading.onBytes?.(block.length / 2);
    }
    return true;
  }

  async matches(path: string, live: number, size: number): Promise<boolean> {
    for await (const [position, block] of this.blocksOf(size)) {
      const found = onLive(() => readAt(live, this.reading.buffer.subarray(0, block.length), position));
      if (!found.equals(readAt(this.fd as number, block, this.startOf(path) + position))) return false;
    }
    return true;
  }

  /** Adds a copy to the draft, and returns its chunks. */
  async save(path: string, size: number): Promise<string[]> {
    const chunks: string[] = [];
    for await (const [position, block] of this.blocksOf(size)) {
      const data = readAt(this.fd as number, block, this.startOf(path) + position);
      chunks.push(...(await this.reading.batches.draft.addBlock(data)));
      this.reading.onBytes?.(block.length / 2);
    }
    return chunks;
  }

  close(): void {
    if (this.fd !== undefined) fs.closeSync(this.fd);
  }

  private startOf(path: string): number {
    return (this.regions.get(path) as { at: number }).at;
  }

  private async *blocksOf(size: number): AsyncGenerator<[position: number, room: Buffer]> {
    for (let position = 0; position < size; position += CHUNK_BYTES) {
      if (needsBreak()) await takeBreak();
      if (this.reading.signal?.aborted) throw new UnreadError(STOPPED);
      yield [position, this.buffer.subarray(0, Math.min(CHUNK_BYTES, size - position))];
    }
  }
}

function openNameless(file: string): number {
  const fd = fs.openSync(file, 'wx+', PRIVATE_FILE.mode);
  removeFile(file);
  return fd;
}
