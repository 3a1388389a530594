import crypto from 'node:crypto';
import { Header, type HeaderData, Pax } from 'tar';
import { CrError, type Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { encodeName, parentOf } from '../../base/names.ts';
import { inBlocks } from '../../store/draft.ts';
import { type Entry, sameContent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { checkChunks } from '../../store/packs/check-chunks.ts';
import { loadCodec } from '../../store/packs/codec.ts';
import { withUsableModes } from '../restore/modes.ts';
import { withParents } from '../restore/plan.ts';
import { ARCHIVE_FORMAT, type ArchiveIndex, checksumOf, EXTRAS_FOLDER, type Extra, INDEX_NAME } from './index-file.ts';

const BLOCK = 512;

type Body = AsyncIterable<Buffer> | Iterable<Buffer>;

export type ExportedExtra = Extra & { content(): Body };

export interface ExportContents extends Pick<ArchiveIndex, 'about' | 'entries' | 'skipped' | 'pending' | 'deleted'> {
  extras: ExportedExtra[];
  /** In milliseconds, for members that have no time of their own. */
  time: number;
}

/** Leaves out what is damaged, since a tar cannot take back a member once it has begun. */
export async function exportable(
  history: History,
  entries: Entry[],
): Promise<{ entries: Entry[]; skipped: Omission[] }> {
  const { damaged } = await checkChunks(history.data, [...new Set(entries.flatMap((entry) => entry.chunks))]);
  const folders = new Set(['']);
  const skipped: Omission[] = [];
  const sound = withUsableModes(withParents(entries)).filter(({ path, type, chunks }) => {
    const reason = folders.has(parentOf(path))
      ? damaged.get(chunks.find((id) => damaged.has(id)) ?? '')
      : 'something else is in place of its folder';
    if (reason) skipped.push({ path, reason });
    else if (type === 'dir') folders.add(path);
    return !reason;
  });
  return { entries: sound, skipped };
}

/** The bytes of a `.tar.zst`. */
export async function* exportArchive(
  history: History,
  contents: ExportContents,
  onProgress?: Progress,
): AsyncGenerator<Buffer> {
  const codec = loadCodec();
  const total = sum([...contents.entries, ...contents.extras], (item) => item.size);
  let done = 0;
  for await (const block of inBlocks(tarOf(history, contents))) {
    if (block.length > 0) yield await codec.compress(block);
    done += block.length;
    onProgress?.(Math.min(done, total), total);
  }
}

async function* tarOf(
  history: History,
  { about, entries, extras, skipped, pending, deleted, time }: ExportContents,
): AsyncGenerator<Buffer> {
  const index: ArchiveIndex = {
    format: ARCHIVE_FORMAT,
    id: history.sessionStore.id,
    about,
    entries: entries.map((entry) => ({ ...entry, seen: [], state: undefined, deletedAt: undefined, doubt: undefined })),
    extras: extras.map(({ name, size, sha256 }) => ({ name, size, sha256 })),
    skipped,
    pending,
    deleted,
  };
  const taken = time * 1000;
  const json = Buffer.from(JSON.stringify({ ...index, checksum: checksumOf(index) }));
  yield* member(INDEX_NAME, { type: 'File', mode: 0o600, size: json.length }, taken, [json]);

  const firstNames = new Map<string | undefined, Entry>();
  for (const entry of entries) {
    const { path, mode, size, mtime } = entry;
    const first = firstNames.get(entry.hardlink);
    if (entry.type === 'dir') yield* member(`${path}/`, { type: 'Directory', mode }, taken);
    else if (entry.type === 'link') yield* member(path, { type: 'SymbolicLink', mode, linkpath: entry.target }, mtime);
    else if (first && sameContent(first, entry))
      yield* member(path, { type: 'Link', mode, linkpath: first.path }, mtime);
    else yield* member(path, { type: 'File', mode, size }, mtime, history.content(entry));
    if (entry.hardlink && !first) firstNames.set(entry.hardlink, entry);
  }
  for (const extra of extras)
    yield* member(
      `${EXTRAS_FOLDER}/${extra.name}`,
      { type: 'File', mode: 0o600, size: extra.size },
      taken,
      checked(extra),
    );
  yield Buffer.alloc(2 * BLOCK);
}

/** A live file may have been rewritten since its hash went into the index. */
async function* checked({ name, sha256, content }: ExportedExtra): AsyncGenerator<Buffer> {
  const hash = crypto.createHash('sha256');
  for await (const data of content()) {
    hash.update(data);
    yield data;
  }
  if (hash.digest('hex') !== sha256) throw new CrError(`${name} changed while it was being exported`, ['Try again.']);
}

async function* member(path: string, fields: HeaderData, micros: number, body: Body = []): AsyncGenerator<Buffer> {
  const { linkpath = '', size = 0 } = fields;
  const isPlain = (name: string): boolean => /^[ -~]{0,99}$/.test(name);
  if (micros % 1e6 !== 0 || micros < 0) {
    const pax = new Pax({ mtime: new Date(Math.max(0, micros / 1000)) });
    // A Date holds only milliseconds.
    pax.encodeBody = () => Pax.prototype.encodeField.call({ mtime: (micros / 1e6).toFixed(6) }, 'mtime');
    yield pax.encode();
  }
  // Unlike pax names, GNU long names are plain bytes.
  if (!isPlain(linkpath)) yield* longName('NextFileHasLongLinkpath', linkpath);
  if (!isPlain(path)) yield* longName('NextFileHasLongPath', path);
  const short = (name: string): string => name.replace(/[^ -~]/g, '_').slice(0, 99);
  yield header({
    ...fields,
    size,
    path: isPlain(path) ? path : short(path).replaceAll('/', '_'),
    linkpath: short(linkpath),
    mtime: new Date(Math.max(0, micros / 1000)),
  });
  yield* body;
  yield padding(size);
}

function* longName(type: HeaderData['type'], name: string): Generator<Buffer> {
  const bytes = encodeName(`${name}\0`);
  yield* [
    header({ path: '././@LongLink', type, size: bytes.length, mode: 0, mtime: new Date(0) }),
    bytes,
    padding(bytes.length),
  ];
}

function header(fields: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK);
  new Header({ uid: 0, gid: 0, ...fields }).encode(block);
  return block;
}

const padding = (size: number): Buffer => Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
