import crypto from 'node:crypto';
import type { Config } from '../../base/config.ts';
import { tryParseObject } from '../../base/jsonc.ts';
import { addTo, sum } from '../../base/lists.ts';
import { isContainedPath, parentOf } from '../../base/names.ts';
import { formatSize, MiB } from '../../base/units.ts';
import type { Draft } from '../../store/draft.ts';
import { type Entry, obstacleFinder } from '../../store/entry.ts';
import { BadArchiveError } from './decompress.ts';
import {
  ARCHIVE_FORMAT,
  type ArchiveIndex,
  checksumOf,
  EXTRAS_FOLDER,
  type Extra,
  INDEX_NAME,
  isArchiveIndex,
} from './index-file.ts';
import { type Member, readMembers } from './untar.ts';

const MAX_INDEX_BYTES = 256 * MiB;

/**
 * Finds an archive's index, which comes first unless the archive was packed again. It refuses the archive if what the
 * index announces is unsafe or too large.
 */
export async function readIndex(source: AsyncIterable<Buffer>, config: Config): Promise<ArchiveIndex> {
  const index = tryParseObject((await findIndex(source, config)).toString());
  if (Number(index?.format) > ARCHIVE_FORMAT) throw new BadArchiveError('a newer cr made it', 'Upgrade cr.');
  if (!isArchiveIndex(index) || !index.extras.every(({ name }) => isContainedPath(name)))
    throw new BadArchiveError('its list of files is damaged, or has an absolute path or `..`');
  const fault = faultOfSizes([...index.entries, ...index.extras], config) ?? faultOfListing(index.entries, config);
  if (fault) throw new BadArchiveError(fault);
  if (index.checksum !== checksumOf(index)) throw new BadArchiveError('its list of files fails its checksum');
  return index;
}

async function findIndex(source: AsyncIterable<Buffer>, config: Config): Promise<Buffer> {
  let [count, bytes] = [0, 0];
  for await (const { header, body } of readMembers(source)) {
    const isIndex = plainName(header.path) === INDEX_NAME && header.size <= MAX_INDEX_BYTES;
    bytes += header.size;
    if (!isIndex && (++count > config.maxEntries || bytes > config.maxSessionSize)) break;
    const pieces: Buffer[] = [];
    for await (const data of body) if (isIndex) pieces.push(data);
    if (isIndex) return Buffer.concat(pieces);
  }
  throw new BadArchiveError('it is not an export of cr');
}

/** Why a tree from outside may not enter the store, if it may not. */
export function faultOfListing(entries: Entry[], config: Config): string | undefined {
  const tooMuch = faultOfSizes(entries, config);
  if (tooMuch) return tooMuch;
  const obstacleTo = obstacleFinder(entries);
  const paths = new Set<string>();
  for (const { path, type, size, chunks } of entries) {
    const obstacle = obstacleTo(path)?.type;
    if (obstacle)
      return `${path} lies beneath ${obstacle === 'link' ? 'a symbolic link' : 'something that is not a folder'}`;
    if (paths.size === paths.add(path).size) return `${path} is in it twice`;
    if (type !== 'file' && size + chunks.length > 0) return `${path} has content, and is not a file`;
  }
  return undefined;
}

function faultOfSizes(items: { size: number }[], config: Config): string | undefined {
  if (items.length > config.maxEntries) return `it has over ${config.maxEntries} entries (the maxEntries setting)`;
  if (items.some(({ size }) => size > config.maxFileSize))
    return `it has a file over ${formatSize(config.maxFileSize)} (the maxFileSize setting)`;
  if (sum(items, ({ size }) => size) > config.maxSessionSize)
    return `it expands past ${formatSize(config.maxSessionSize)} (the maxSessionSize setting)`;
  return undefined;
}

/**
 * Stores an archive's files in `draft`, in whatever order they come, and checks them against the index. Returns the
 * chunks of each extra. `onData` sees the bytes of each, by its name.
 */
export async function readContents(
  source: AsyncIterable<Buffer>,
  index: ArchiveIndex,
  draft: Draft,
  onData: (extra: string, data: Buffer) => void,
): Promise<Map<Extra, string[]>> {
  const awaited = new AwaitedMembers(index);
  const contents = new Set<string>();
  const extras = new Map<string, string[]>();
  for await (const { header, body } of readMembers(source)) {
    const name = plainName(header.path);
    if (!awaited.tickOff(header) || header.type !== 'File') for await (const _ of body);
    else if (!name.startsWith(`${EXTRAS_FOLDER}/`)) contents.add(`${header.size} ${await draft.addContent(body)}`);
    else {
      const hash = crypto.createHash('sha256');
      const chunks = await draft.addContent(
        watched(body, (data) => hash.update(data) && onData(name.slice(EXTRAS_FOLDER.length + 1), data)),
      );
      extras.set(`${header.size} ${hash.digest('hex')}`, chunks);
    }
  }
  awaited.assertAllCame();
  const altered = index.entries.find(({ type, size, chunks }) => type === 'file' && !contents.has(`${size} ${chunks}`));
  if (altered) throw new BadArchiveError(`${altered.path} fails its checksum`);
  return new Map(
    index.extras.map((extra) => {
      const chunks = extras.get(`${extra.size} ${extra.sha256}`);
      if (!chunks) throw new BadArchiveError(`${extra.name} fails its checksum`);
      return [extra, chunks];
    }),
  );
}

async function* watched(body: AsyncIterable<Buffer>, onData: (data: Buffer) => void): AsyncGenerator<Buffer> {
  for await (const data of body) {
    onData(data);
    yield data;
  }
}

const plainName = (name: string): string => name.replace(/^(\.\/)+|^\.$|\/$/g, '');

const TYPES: Record<string, Entry['type']> = { File: 'file', Link: 'file', Directory: 'dir', SymbolicLink: 'link' };

/** Tar's parser loses what is not ASCII, and on Windows turns backslashes round. The index has the last word on names. */
const keyOf = (name: string, type: string | undefined): string => `${type} ${name.replace(/[^ -~]|[\\/]/g, '')}`;

/** The members that an index announces, and that have not come yet. */
class AwaitedMembers {
  private readonly paths = new Map<string, string[]>();
  private readonly sizes = new Set<string>();
  /** Folders that the index only implies, which a tar of the unpacked tree has too. */
  private readonly implied = new Set([keyOf('', 'dir'), keyOf(parentOf(INDEX_NAME), 'dir')]);

  constructor({ entries, extras }: ArchiveIndex) {
    const inFolder = extras.map(({ name, size }) => ({ path: `${EXTRAS_FOLDER}/${name}`, type: 'file', size }));
    for (const { path, type, size } of [...entries, ...inFolder]) {
      const key = keyOf(path, type);
      addTo(this.paths, key, path);
      this.sizes.add(`${size} ${key}`);
    }
    for (const { path } of inFolder)
      for (let above = parentOf(path); above; above = parentOf(above)) this.implied.add(keyOf(above, 'dir'));
  }

  /** False for a member that only packing adds. Throws for one that does not belong. */
  tickOff({ path, type, size }: Member['header']): boolean {
    const name = plainName(path);
    const key = keyOf(name, TYPES[type]);
    const isListed = !path.startsWith('/') && (type === 'Link' || this.sizes.has(`${size} ${key}`));
    if (isListed && this.paths.get(key)?.pop() !== undefined) return true;
    if (path.startsWith('/')) throw new BadArchiveError(`it has an absolute path, ${path}`);
    if (path.split('/').includes('..')) throw new BadArchiveError(`it has a path with \`..\`, ${path}`);
    // The tar of macOS adds a `._` file for each file with extended attributes.
    if (name === INDEX_NAME || this.implied.has(key) || (/(^|\/)\._[^/]*$/.test(name) && size < MiB)) return false;
    throw new BadArchiveError(`${path} ${this.paths.has(key) ? 'does not match' : 'is not in'} its list of files`);
  }

  assertAllCame(): void {
    for (const [path] of this.paths.values()) if (path) throw new BadArchiveError(`it lacks ${path}`);
  }
}
