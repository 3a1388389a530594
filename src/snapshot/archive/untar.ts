import { Parser, type ReadEntry } from 'tar';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { BadArchiveError, decompress } from './decompress.ts';

export interface Member {
  header: ReadEntry;
  /** Must be read to its end before the next member is asked for. */
  body: AsyncGenerator<Buffer>;
}

/** The members of a tar archive, compressed or not, with only a bounded amount in memory. */
export async function* readMembers(source: AsyncIterable<Buffer>): AsyncGenerator<Member> {
  const events = parse(decompress(source));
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
    if (needsBreak()) await takeBreak();
  }
  if (!isAtEnd) throw new BadArchiveError('it is truncated, or is not a tar archive');
}
