import crypto from 'node:crypto';
import type { Config } from '../../base/config.ts';
import { tryParseObject } from '../../base/jsonc.ts';
import { encodeName, isContainedPath, parentOf } from '../../base/names.ts';
import { formatSize, MiB, sum } from '../../base/units.ts';
import type { Draft } from '../../store/draft.ts';
import { type Entry, sameContent } from '../../store/entry.ts';
import {
  ARCHIVE_FORMAT,
  type ArchiveIndex,
  checksumOf,
  EXTRAS_FOLDER,
  type Extra,
  INDEX_NAME,
  isArchiveIndex,
} from './index-file.ts';
import { BadArchiveError, type Member } from './untar.ts';

const MAX_INDEX_BYTES = 256 * MiB;

/** Reads an archive's first member, and refuses the archive if what it announces is unsafe or too large. */
export async function readIndex(members: AsyncGenerator<Member>, config: Config): Promise<ArchiveIndex> {
  const first = await nextMember(members);
  if (first?.header.path !== INDEX_NAME || first.header.size > MAX_INDEX_BYTES)
    throw new BadArchiveError('it is not an export of cr');
  const pieces: Buffer[] = [];
  for await (const data of first.body) pieces.push(data);
  const index = tryParseObject(Buffer.concat(pieces).toString());
  if (Number(index?.format) > ARCHIVE_FORMAT) throw new BadArchiveError('a newer cr made it; upgrade cr');
  if (!isArchiveIndex(index) || !index.extras.every(({ name }) => isContainedPath(name))) {
    throw new BadArchiveError('its list of files is damaged, or has an absolute path or `..`');
  }

  const items = [...index.entries, ...index.extras];
  if (items.length > config.maxEntries)
    throw new BadArchiveError(`it has over ${config.maxEntries} entries (the maxEntries setting)`);
  if (items.some(({ size }) => size > config.maxFileSize))
    throw new BadArchiveError(`it has a file over ${formatSize(config.maxFileSize)} (the maxFileSize setting)`);
  if (sum(items, ({ size }) => size) > config.maxSessionSize)
    throw new BadArchiveError(`it expands past ${formatSize(config.maxSessionSize)} (the maxSessionSize setting)`);
  const types = new Map<string, Entry['type']>([['', 'dir']]);
  for (const { path, type } of index.entries) {
    const parent = types.get(parentOf(path));
    if (parent !== 'dir')
      throw new BadArchiveError(
        `${path} lies beneath ${parent === 'link' ? 'a symbolic link' : 'something that is not a folder'}`,
      );
    if (types.has(path)) throw new BadArchiveError(`${path} is in it twice`);
    types.set(path, type);
  }
  if (index.checksum !== checksumOf(index)) throw new BadArchiveError('its list of files fails its checksum');
  return index;
}

/** Stores the rest of the archive in `draft`, checking each member against the index. Returns the entries to commit. */
export async function readTree(
  members: AsyncGenerator<Member>,
  index: ArchiveIndex,
  draft: Draft,
  onExtra: (extra: Extra, body: AsyncIterable<Buffer>) => Promise<void>,
): Promise<Entry[]> {
  const firstNames = new Map<string | undefined, Entry>();
  for (const entry of index.entries) {
    const first = firstNames.get(entry.hardlink);
    const isSecondName = first !== undefined && sameContent(first, entry) && first.size === entry.size;
    const type = isSecondName ? 'Link' : TAR_TYPES[entry.type];
    const chunks = await draft.addContent(await expect(members, entry.path, type, type === 'File' ? entry.size : 0));
    const isAsListed =
      isSecondName || (sameContent({ ...entry, chunks }, entry) && (type === 'File' || entry.size === 0));
    if (!isAsListed) throw new BadArchiveError(`${entry.path} fails its checksum`);
    if (entry.hardlink && !first) firstNames.set(entry.hardlink, entry);
  }
  for (const extra of index.extras)
    await onExtra(extra, checked(extra, await expect(members, `${EXTRAS_FOLDER}/${extra.name}`, 'File', extra.size)));
  const surplus = await nextMember(members);
  if (surplus) throw new BadArchiveError(`${surplus.header.path} is not in its list of files`);
  // Like tar for an ordinary user, an import grants no set-id bits.
  return index.entries.map((entry) => ({
    ...entry,
    mode: entry.type === 'dir' ? entry.mode : entry.mode & 0o1777,
    seen: [],
    state: undefined,
  }));
}

async function* checked(extra: Extra, body: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const hash = crypto.createHash('sha256');
  for await (const data of body) {
    hash.update(data);
    yield data;
  }
  if (hash.digest('hex') !== extra.sha256) throw new BadArchiveError(`${extra.name} fails its checksum`);
}

const TAR_TYPES = { file: 'File', dir: 'Directory', link: 'SymbolicLink' };

async function expect(
  members: AsyncGenerator<Member>,
  path: string,
  type: string,
  size: number,
): Promise<AsyncIterable<Buffer>> {
  const member = await nextMember(members);
  if (!member) throw new BadArchiveError(`it ends before ${path}`);
  const { header } = member;
  // The parser decodes names piece by piece and loses what is not ASCII, so the index has the last word on that.
  const ascii = (name: string): string => name.replace(/[^ -~]|\\|\/$/g, '');
  if (
    ascii(header.path) !== ascii(encodeName(path).toString('latin1')) ||
    header.type !== type ||
    header.size !== size
  ) {
    throw new BadArchiveError(`${header.path} does not match its list of files`);
  }
  return member.body;
}

async function nextMember(members: AsyncGenerator<Member>): Promise<Member | undefined> {
  const { value } = await members.next();
  const path: string | undefined = value?.header.path;
  if (path?.startsWith('/')) throw new BadArchiveError(`it has an absolute path, ${path}`);
  if (path?.split('/').includes('..')) throw new BadArchiveError(`it has a path with \`..\`, ${path}`);
  return value;
}
