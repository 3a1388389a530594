// An export may have been compressed again by any tool. zstd-codec cannot stream safely, so this uses fzstd.
import { Readable } from 'node:stream';
import zlib from 'node:zlib';
import { Decompress } from 'fzstd';
import { CrError, isExpected, messageOf } from '../../base/errors.ts';
import { formatSize, MiB } from '../../base/units.ts';

export class BadArchiveError extends CrError {
  constructor(reason: string, hint = 'Export the session again with `cr snapshots export`.') {
    super(`the archive is refused: ${reason}`, [`Nothing was imported. ${hint}`]);
  }
}

const ZSTD_MAGIC = 0xfd2fb528;
/** What `zstd` itself reads without being told to. The whole window is held in memory. */
const MAX_WINDOW = 128 * MiB;

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: that is how these files begin
const OTHER_FORMATS: [name: string, magic: RegExp][] = [
  ['a zip', /^PK(\x03\x04|\x05\x06)/],
  ['an xz', /^\xfd7zXZ\0/],
  ['a bzip2', /^BZh\d1AY&SY/],
  ['a 7z', /^7z\xbc\xaf\x27\x1c/],
];
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: that is how these files begin
const MOST_MAGIC_BYTES = 10;

const isSkippable = (magic: number): boolean => magic >>> 4 === 0x184d2a5;

/** The bytes of a zstd or gzip stream, or of one that is not compressed. */
export async function* decompress(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const input = new ByteReader(source);
  try {
    const start = await input.peek(MOST_MAGIC_BYTES);
    refuseOtherFormats(start);
    const magic = start.length < 4 ? 0 : start.readUInt32LE();
    if ((magic & 0xffff) === 0x8b1f) yield* gunzip(input.rest());
    else if (magic !== ZSTD_MAGIC && !isSkippable(magic)) yield* input.rest();
    else while ((await input.peek(1)).length > 0) yield* readFrame(input);
  } finally {
    await input.close();
  }
}

function refuseOtherFormats(start: Buffer): void {
  const [name] = OTHER_FORMATS.find(([, magic]) => magic.test(start.toString('latin1', 0, MOST_MAGIC_BYTES))) ?? [];
  if (name)
    throw new BadArchiveError(
      `it is ${name} file, and cr reads a tar that is plain or compressed with zstd or gzip`,
      'Unpack it. Import the export that it holds, or pack its folder with `tar czf FILE.tgz FOLDER` and import that.',
    );
}

async function* gunzip(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* Readable.from(source).compose(zlib.createGunzip());
  } catch (error) {
    throw isExpected(error) ? error : new BadArchiveError(`it is damaged (${messageOf(error)})`);
  }
}

/** Frames are taken apart here, since fzstd allocates whatever window one asks for, and trips over skippable ones. */
async function* readFrame(input: ByteReader): AsyncGenerator<Buffer> {
  const magic = (await input.peek(4, true)).readUInt32LE();
  if (isSkippable(magic)) {
    for (let left = (await input.take(8)).readUInt32LE(4); left > 0; left -= MiB) await input.take(Math.min(left, MiB));
    return;
  }
  if (magic !== ZSTD_MAGIC) throw new BadArchiveError('it is damaged');
  const { header, window, hasChecksum } = await readHeader(input);
  if (window > MAX_WINDOW)
    throw new BadArchiveError(
      `it is compressed with a window of ${formatSize(window)}, and cr reads up to ${formatSize(MAX_WINDOW)}`,
      'If you trust it, run `zstd -dc --long=31 FILE | cr snapshots import -`.',
    );
  const output: Buffer[] = [];
  const decompressor = new Decompress((data) => void output.push(Buffer.from(data)));
  for (let prefix = header, isLast = false; !isLast; prefix = Buffer.alloc(0)) {
    const fields = (await input.peek(3, true)).readUIntLE(0, 3);
    const isOneByteRepeated = ((fields >> 1) & 3) === 1;
    isLast = (fields & 1) === 1;
    const block = await input.take(3 + (isOneByteRepeated ? 1 : fields >> 3) + (isLast && hasChecksum ? 4 : 0));
    try {
      decompressor.push(Buffer.concat([prefix, block]), isLast);
    } catch (error) {
      throw new BadArchiveError(`it is damaged (${messageOf(error)})`);
    }
    yield* output.splice(0).filter(({ length }) => length > 0);
  }
}

/** RFC 8878, section 3.1.1.1. */
async function readHeader(input: ByteReader): Promise<{ header: Buffer; window: number; hasChecksum: boolean }> {
  const flags = (await input.peek(5, true)).readUInt8(4);
  const isOneSegment = (flags & 0x20) !== 0;
  const sizeBytes = flags >> 6 ? 1 << (flags >> 6) : Number(isOneSegment);
  const dictionaryBytes = (flags & 3) === 3 ? 4 : flags & 3;
  const header = await input.take(5 + Number(!isOneSegment) + dictionaryBytes + sizeBytes);
  const window = isOneSegment
    ? header.subarray(-sizeBytes).reduceRight((size, byte) => size * 256 + byte, 0)
    : 2 ** (10 + (header.readUInt8(5) >> 3)) * (1 + (header.readUInt8(5) & 7) / 8);
  return { header, window, hasChecksum: (flags & 4) !== 0 };
}

class ByteReader {
  private readonly source: AsyncIterator<Buffer>;
  private held: Buffer = Buffer.alloc(0);

  constructor(source: AsyncIterable<Buffer>) {
    this.source = source[Symbol.asyncIterator]();
  }

  /** At least `length` bytes, unless the input ends first. */
  async peek(length: number, isRequired = false): Promise<Buffer> {
    while (this.held.length < length) {
      const { value, done } = await this.source.next();
      if (done && isRequired) throw new BadArchiveError('it is truncated');
      if (done) break;
      this.held = Buffer.concat([this.held, value]);
    }
    return this.held;
  }

  async take(length: number): Promise<Buffer> {
    const bytes = await this.peek(length, true);
    this.held = bytes.subarray(length);
    return bytes.subarray(0, length);
  }

  async *rest(): AsyncGenerator<Buffer> {
    while ((await this.peek(1)).length > 0) yield this.take(this.held.length);
  }

  async close(): Promise<void> {
    await this.source.return?.();
  }
}
