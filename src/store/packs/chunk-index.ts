import { sum } from '../../base/lists.ts';
import type { Frame } from './frame.ts';

export interface Location {
  frame: Frame;
  start: number;
  length: number;
  /** Another copy of the same chunk. */
  other?: Location;
}

const NONE = -1;

/** Where each chunk lies. It is a hash table in typed arrays, since a Map of objects takes 250 bytes for each chunk. */
export class ChunkIndex {
  private readonly frames: Frame[];
  /** By bucket: the last chunk in it. Chunks are numbered through all frames. */
  private readonly lasts: Int32Array;
  /** By chunk: the one before it in its bucket, its frame, and its place in that. */
  private readonly previous: Int32Array;
  private readonly frameNumbers: Int32Array;
  private readonly places: Int32Array;

  constructor(frames: Frame[]) {
    const size = sum(frames, ({ count }) => count);
    this.frames = frames;
    this.lasts = new Int32Array(size + 1).fill(NONE);
    this.previous = new Int32Array(size);
    this.frameNumbers = new Int32Array(size);
    this.places = new Int32Array(size);
    let chunk = 0;
    for (const [frameNumber, frame] of frames.entries()) {
      for (let place = 0; place < frame.count; place++, chunk++) {
        const bucket = this.bucketOf(frame.idAt(place));
        this.previous[chunk] = this.lasts[bucket] as number;
        this.frameNumbers[chunk] = frameNumber;
        this.places[chunk] = place;
        this.lasts[bucket] = chunk;
      }
    }
  }

  locate(id: string): Location | undefined {
    return this.findFrom(this.lasts[this.bucketOf(id)] as number, id);
  }

  private findFrom(first: number, id: string): Location | undefined {
    for (let chunk = first; chunk !== NONE; chunk = this.previous[chunk] as number) {
      const frame = this.frames[this.frameNumbers[chunk] as number] as Frame;
      const place = this.places[chunk] as number;
      if (frame.idAt(place) !== id) continue;
      const start = frame.startOf(place);
      const other = this.findFrom(this.previous[chunk] as number, id);
      return { frame, start, length: frame.startOf(place + 1) - start, other };
    }
    return undefined;
  }

  /** An id is a hash already. */
  private bucketOf(id: string): number {
    return (Number.parseInt(id.slice(0, 7), 16) >>> 0) % this.lasts.length;
  }
}
