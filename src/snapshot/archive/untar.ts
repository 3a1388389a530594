import { Decompress } from 'fzstd';
import { Parser, type ReadEntry } from 'tar';
import { CrError, messageOf } from '../../base/errors.ts';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';

export interface Member {
  header: ReadEntry;
  /** Must be read to its end before the next member is asked for. */
  body: AsyncGenerator<Buffer>;
}

export class BadArchiveError extends CrError {
  constructor(reason: string) {
    super(`the archive is refused: ${reason}`, [
      'Nothing was imported. Export the session again with `cr snapshots export`.',
    ]);
  }
}

/** The members of a `.tar.zst` or a plain `.tar`, with only a bounded amount in memory. */
export async function* readMembers(source: AsyncIterable<Buffer>): AsyncGenerator<Member> {
  const events = parse(unzstd(source));
  async function* body(): AsyncGenerator<Buffer> {
    for (let next = await events.next(); next.value !== END_OF_BODY; next = await events.next())
      yield next.value as Buffer;
  }
  for await (const header of events) yield { header: header as ReadEntry, body: body() };
}

const END_OF_BODY = Symbol('end of body');

async function* parse(tar: AsyncIterable<Buffer>): AsyncGenerator<ReadEntry | Buffer | typeof END_OF_BODY> {
  const events: (ReadEntry | Buffer | typeof END_OF_BODY)[] = [];
  let failure: string | undefined;
  let isAtEnd = false;
  let trailing = 0;
  const parser = new Parser({ strict: true, zstd: false, brotli: false });
  parser.on('entry', (entry: ReadEntry) => {
    events.push(entry);
    entry.on('end', () => events.push(END_OF_BODY)).on('data', (data) => events.push(data));
  });
  parser.on('ignoredEntry', (entry: ReadEntry) => (failure ??= `it has a member of an unknown kind, ${entry.path}`));
  parser.on('error', () => (failure ??= 'it is damaged, or is not a tar archive'));
  parser.on('eof', () => (isAtEnd = true));
  for await (const data of tar) {
    if (isAtEnd) trailing += data.length;
    else parser.write(data);
    if (trailing > 1 << 20) failure = 'it goes on past its end';
    if (failure) throw new BadArchiveError(failure);
    yield* events.splice(0);
  }
  if (!isAtEnd) throw new BadArchiveError('it is truncated, or is not a tar archive');
}

// A few bytes of zstd can stand for 128 KiB, so the input is fed in small slices.
const SLICE = 1024;

/** zstd-codec cannot stream safely, and an archive may have been recompressed as one large frame. */
async function* unzstd(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const output: Buffer[] = [];
  const decompressor = new Decompress((data) => void output.push(Buffer.from(data)));
  const push = (data: Uint8Array, isLast: boolean): Buffer[] => {
    try {
      decompressor.push(data, isLast);
    } catch (error) {
      throw new BadArchiveError(isLast ? 'it is truncated' : `it is damaged (${messageOf(error)})`);
    }
    return output.splice(0).filter(({ length }) => length > 0);
  };
  let isCompressed: boolean | undefined;
  for await (const data of source) {
    if (isCompressed === undefined && data[0] === 0x1f && data[1] === 0x8b)
      throw new BadArchiveError('it is a gzip file, and not an export of cr');
    isCompressed ??= data[0] === 0x28 && data[1] === 0xb5;
    if (!isCompressed) yield data;
    else for (let at = 0; at < data.length; at += SLICE) yield* push(data.subarray(at, at + SLICE), false);
    if (needsBreak()) await takeBreak();
  }
  if (isCompressed) yield* push(new Uint8Array(0), true);
}
