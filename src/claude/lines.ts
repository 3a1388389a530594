// A transcript has one row to a line, and a row can be very long.

import fs from 'node:fs';
import { READ_WITHOUT_WAITING, readAt } from '../base/files.ts';
import { MiB } from '../base/units.ts';

export interface Line {
  /** Unset for a line too long to hold. Valid until the next line is asked for. */
  bytes: Buffer | undefined;
  /** The offset after it. Unset for a last line that is still being written. */
  end: number | undefined;
}

const MAX_LINE_BYTES = 64 * MiB;

/** Cuts blocks into lines as they stream past. */
export class LineSplitter {
  offset: number;
  private pieces: Buffer[] = [];
  private held = 0;

  constructor(offset = 0) {
    this.offset = offset;
  }

  *push(block: Buffer): Generator<Line> {
    let start = 0;
    for (let newline = block.indexOf(0x0a); newline >= 0; newline = block.indexOf(0x0a, start)) {
      yield { bytes: this.take(block.subarray(start, newline)), end: this.offset + newline + 1 };
      start = newline + 1;
    }
    this.offset += block.length;
    this.held += block.length - start;
    if (this.held <= MAX_LINE_BYTES) this.pieces.push(Buffer.from(block.subarray(start)));
  }

  *finish(): Generator<Line> {
    if (this.held > 0) yield { bytes: this.take(Buffer.alloc(0)), end: undefined };
  }

  private take(last: Buffer): Buffer | undefined {
    const { pieces, held } = this;
    [this.pieces, this.held] = [[], 0];
    if (held + last.length > MAX_LINE_BYTES) return undefined;
    return held === 0 ? last : Buffer.concat([...pieces, last]);
  }
}

export function* readLines(file: string, from = 0): Generator<Line> {
  const fd = fs.openSync(file, READ_WITHOUT_WAITING);
  try {
    const buffer = Buffer.allocUnsafe(Math.max(1, Math.min(MiB, fs.fstatSync(fd).size - from)));
    const splitter = new LineSplitter(from);
    for (let block = readAt(fd, buffer, from); block.length > 0; block = readAt(fd, buffer, splitter.offset))
      yield* splitter.push(block);
    yield* splitter.finish();
  } finally {
    fs.closeSync(fd);
  }
}
