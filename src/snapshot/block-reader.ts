import fs from 'node:fs';
import { waitFor } from '../base/event-loop.ts';
import { readAt } from '../base/files.ts';
import { CHUNK_BYTES } from '../store/draft.ts';

const spareBuffers: Buffer[] = [];

/** Reads the first `end` bytes of a file in blocks. The next is fetched while the caller hashes this one. */
export class BlockReader {
  position = 0;
  private ahead: Promise<number> | undefined;
  private readonly fd: number;
  private end: number;
  private readonly buffers: Buffer[] = [];

  constructor(fd: number, end: number) {
    this.fd = fd;
    this.end = end;
  }

  get isDone(): boolean {
    return this.position >= this.end;
  }

  /** The block is valid until the next call. It is short only at the end. */
  async next(): Promise<Buffer> {
    const block = this.nextBuffer();
    const fetched = this.ahead ? await this.ahead : 0;
    const length = fetched + readAt(this.fd, block.subarray(fetched), this.position + fetched).length;
    this.position += length;
    if (length < block.length) this.end = this.position; // the file has shrunk
    this.ahead = this.isDone ? undefined : waitFor(this.fetch(this.nextBuffer()));
    return block.subarray(0, length);
  }

  /** Once this resolves, no read is under way and the file may be closed. */
  async release(): Promise<void> {
    await this.ahead;
    spareBuffers.push(...this.buffers);
  }

  private nextBuffer(): Buffer {
    const turn = (this.position / CHUNK_BYTES) % 2;
    this.buffers[turn] ??= spareBuffers.pop() ?? Buffer.allocUnsafeSlow(CHUNK_BYTES);
    return this.buffers[turn].subarray(0, Math.min(CHUNK_BYTES, this.end - this.position));
  }

  /** A failure counts as nothing fetched, and shows when `next` reads the rest. */
  private fetch(buffer: Buffer): Promise<number> {
    return new Promise((resolve) =>
      fs.read(this.fd, buffer, 0, buffer.length, this.position, (error, count) => resolve(error ? 0 : count)),
    );
  }
}
