import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { discard } from '../../base/buffers.ts';
import { bestEffort } from '../../base/errors.ts';
import { waitFor } from '../../base/event-loop.ts';
import { PRIVATE_FILE, removeFile, rename, writeAll } from '../../base/files.ts';
import { NoRoomError } from '../../base/space.ts';
import { MiB } from '../../base/units.ts';
import type { PackKind, SessionStore } from '../session-store.ts';
import { MAX_FRAME_BYTES } from './codec.ts';
import { type ChunkRow, encodeRecord, MAX_CHUNKS_IN_FRAME } from './frame.ts';
import type { Inventory } from './inventory.ts';

/** A pack gets its number when it is finished, so that others can commit while it is being written. */
export const UNNUMBERED = 0;

const FRAMES_AHEAD = 3;
const SYNC_EVERY_BYTES = 8 * MiB;

/** Writes one pack under a temp name. It creates nothing until it is given a chunk. */
export class PackWriter {
  private readonly sessionStore: SessionStore;
  private readonly temp: string;
  private readonly kind: PackKind;
  private readonly room: () => number;
  private readonly compressing: { record: Promise<Buffer[]>; input: Buffer }[] = [];
  private fd: number | undefined;
  private final: string | undefined;
  private frame: Buffer | undefined;
  private chunks: ChunkRow[] = [];
  private used = 0;
  private roomForFrame = 0;
  private unsynced = 0;
  private syncing = Promise.resolve();
  /** Bytes added so far, before compression. */
  added = 0;
  /** Bytes written so far. */
  stored = 0;

  /** `room` says how many more bytes the volume may take. */
  constructor(sessionStore: SessionStore, kind: PackKind, room = () => Number.POSITIVE_INFINITY) {
    this.sessionStore = sessionStore;
    this.temp = sessionStore.fileFor(UNNUMBERED, 'tmp');
    this.kind = kind;
    this.room = room;
  }

  /** Copies `data`. After a NoRoomError the pack can still be finished, with all that it took before. */
  async add(id: string, data: Buffer): Promise<void> {
    if (this.used + data.length > MAX_FRAME_BYTES || this.chunks.length === MAX_CHUNKS_IN_FRAME) await this.endFrame();
    if (this.added === 0) this.sessionStore.create();
    if (this.used === 0) this.roomForFrame = this.room() - this.compressing.length * MAX_FRAME_BYTES;
    if (this.used + data.length > this.roomForFrame) {
      await this.drain(); // only then is it known how much the frames ahead take
      this.roomForFrame = this.room();
      if (this.used + data.length > this.roomForFrame) throw new NoRoomError();
    }
    this.fd ??= fs.openSync(this.temp, 'wx', PRIVATE_FILE.mode);
    this.frame ??= Buffer.allocUnsafeSlow(MAX_FRAME_BYTES);
    this.used += data.copy(this.frame, this.used);
    this.chunks.push([id, data.length]);
    this.added += data.length;
  }

  /** Makes the pack's bytes durable. It takes no more chunks. */
  async flush(): Promise<void> {
    const { fd } = this;
    if (fd === undefined) return;
    await this.endFrame();
    await this.drain();
    await this.sync(fd);
    this.close();
  }

  /** Gives the pack its name, and returns that with its size. The caller syncs the folder. */
  async finish(number: number): Promise<Inventory> {
    await this.flush();
    if (this.added === 0) return {};
    this.final = this.sessionStore.fileFor(number, this.kind);
    rename(this.temp, this.final);
    return { [path.basename(this.final)]: this.stored };
  }

  /** Only for a pack that nothing committed can name. */
  discard(): void {
    bestEffort(() => this.close());
    if (this.added > 0) bestEffort(() => removeFile(this.final ?? this.temp));
  }

  private async endFrame(): Promise<void> {
    if (!this.frame || this.used === 0) return;
    const record = encodeRecord(this.frame.subarray(0, this.used), this.chunks);
    record.catch(() => {}); // reported when its turn comes, unless the pack is discarded first
    this.compressing.push({ record, input: this.frame });
    this.chunks = [];
    this.used = 0;
    this.frame = this.compressing.length > FRAMES_AHEAD ? await this.writeOldest() : undefined;
  }

  private async drain(): Promise<void> {
    while (this.compressing.length > 0) discard((await this.writeOldest()) as Buffer);
  }

  /** Returns the frame's input buffer, which is free again. */
  private async writeOldest(): Promise<Buffer | undefined> {
    const oldest = this.compressing.shift();
    for (const piece of (await oldest?.record) ?? []) {
      writeAll(this.fd as number, piece);
      this.stored += piece.length;
      this.unsynced += piece.length;
    }
    // The disk works while the next frames are compressed, which leaves little for the last sync to do.
    if (this.unsynced >= SYNC_EVERY_BYTES) this.sync(this.fd as number).catch(() => {});
    return oldest?.input;
  }

  /** The system reports a write error to one fsync only, so the syncs form a chain that remembers it. */
  private sync(fd: number): Promise<void> {
    this.unsynced = 0;
    this.syncing = this.syncing.then(() => (this.fd === fd ? waitFor(promisify(fs.fsync)(fd)) : undefined));
    return this.syncing;
  }

  private close(): void {
    const { fd } = this;
    this.fd = undefined;
    if (fd !== undefined) fs.closeSync(fd);
  }
}
