// A pack is a run of records: a zstd skippable frame that describes the next frame, then that frame.
// Each record stands alone, so damage costs only the records it touches, and plain `zstd -d` reads a pack.
import fs from 'node:fs';
import { discard } from '../../base/buffers.ts';
import { DamageError } from '../../base/errors.ts';
import { READ_WITHOUT_WAITING, readAt, withFile } from '../../base/files.ts';
import { isCount, listOf, shaped } from '../../base/shape.ts';
import { MiB } from '../../base/units.ts';
import { isHash, seal, sha256, unseal } from '../seal.ts';
import { loadCodec, MAX_FRAME_BYTES } from './codec.ts';

export type ChunkRow = [id: string, length: number];

interface FrameHeader {
  length: number;
  sha256: string;
  chunks: ChunkRow[];
}

const ID_LENGTH = 64;

/** Where a frame lies, and what it holds. A session can have a million chunks, so none has an object of its own. */
export class Frame {
  readonly file: string;
  readonly offset: number;
  readonly length: number;
  readonly sha256: string;
  /** Bytes after decompression. */
  readonly size: number;
  readonly count: number;
  next: Frame | undefined;
  private readonly ids: string;
  private readonly starts = [0];

  constructor(file: string, offset: number, { length, sha256, chunks }: FrameHeader) {
    this.file = file;
    this.offset = offset;
    this.length = length;
    this.sha256 = sha256;
    this.count = chunks.length;
    this.ids = chunks.map(([id]) => id).join('');
    for (const [place, [, bytes]] of chunks.entries()) this.starts.push(this.startOf(place) + bytes);
    this.size = this.startOf(this.count);
  }

  get chunks(): ChunkRow[] {
    return Array.from({ length: this.count }, (_, at) => [this.idAt(at), this.startOf(at + 1) - this.startOf(at)]);
  }

  idAt(place: number): string {
    return this.ids.slice(place * ID_LENGTH, (place + 1) * ID_LENGTH);
  }

  startOf(place: number): number {
    return this.starts[place] as number;
  }
}

const MAGIC = Buffer.from([0x5c, 0x2a, 0x4d, 0x18]);
const PREFIX_BYTES = 9; // magic, length, and a newline so that grep sees the header as a line
export const MAX_CHUNKS_IN_FRAME = 4096;

export async function encodeRecord(data: Buffer, chunks: ChunkRow[]): Promise<Buffer[]> {
  const frame = await loadCodec().compress(data);
  const header = Buffer.from(
    `${' '.repeat(PREFIX_BYTES - 1)}\n${seal({ length: frame.length, sha256: sha256(frame), chunks })}`,
  );
  MAGIC.copy(header);
  header.writeUInt32LE(header.length - 8, 4);
  return [header, frame];
}

/** The readable frames of a pack, and whether they are all of it. */
export function listFrames(file: string): { frames: Frame[]; isWhole: boolean } {
  return withFile(file, READ_WITHOUT_WAITING, (fd) => {
    const end = fs.fstatSync(fd).size;
    const frames: Frame[] = [];
    let isWhole = end > 0;
    for (let at = 0; at < end; ) {
      const frame = frameAt(fd, file, at);
      if (frame && frame.offset + frame.length <= end) {
        const previous = frames.at(-1);
        if (previous) previous.next = frame;
        frames.push(frame);
        at = frame.offset + frame.length;
      } else {
        isWhole = false;
        at = nextMagic(fd, at + 1, end);
      }
    }
    return { frames, isWhole };
  });
}

export async function readFrame(frame: Frame): Promise<Buffer> {
  const stored = withFile(frame.file, 'r', (fd) => readAt(fd, Buffer.allocUnsafeSlow(frame.length), frame.offset));
  if (sha256(stored) !== frame.sha256) throw new DamageError('its stored data fails its checksum');
  const data = await loadCodec()
    .decompress(stored, frame.size)
    .catch(() => undefined);
  discard(stored);
  if (data?.length !== frame.size) throw new DamageError('its stored data does not decompress');
  return data;
}

const isFrameHeader = shaped<FrameHeader>({
  length: (value) => isCount(value) && (value as number) <= 2 * MAX_FRAME_BYTES,
  sha256: isHash,
  chunks: listOf((row) => Array.isArray(row) && isHash(row[0]) && isCount(row[1])),
});

function frameAt(fd: number, file: string, at: number): Frame | undefined {
  const prefix = readAt(fd, Buffer.allocUnsafe(PREFIX_BYTES), at);
  if (prefix.length < PREFIX_BYTES || !prefix.subarray(0, 4).equals(MAGIC)) return undefined;
  const lineBytes = prefix.readUInt32LE(4) - 1;
  if (lineBytes < 0 || lineBytes > MiB) return undefined;
  const header = unseal(readAt(fd, Buffer.allocUnsafe(lineBytes), at + PREFIX_BYTES));
  if (!isFrameHeader(header)) return undefined;
  const frame = new Frame(file, at + PREFIX_BYTES + lineBytes, header);
  return frame.size > MAX_FRAME_BYTES ? undefined : frame;
}

function nextMagic(fd: number, from: number, end: number): number {
  const window = Buffer.allocUnsafe(4096);
  for (let at = from; at < end; at += window.length - MAGIC.length) {
    const found = readAt(fd, window, at).indexOf(MAGIC);
    if (found >= 0) return at + found;
  }
  return end;
}
