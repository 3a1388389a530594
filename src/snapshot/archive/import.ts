import crypto from 'node:crypto';
import type { Config } from '../../base/config.ts';
import { tryParseObject } from '../../base/jsonc.ts';
import { addTo } from '../../base/lists.ts';
import { isContainedPath, parentOf } from '../../base/names.ts';
import { MiB } from '../../base/units.ts';
import type { Draft } from '../../store/draft.ts';
import type { Entry } from '../../store/entry.ts';
import { faultOfListing, faultOfSizes } from '../outside-listing.ts';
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

export interface Found {
  index: ArchiveIndex;
  /** The folder, with its slash, in which everything lies in an archive that was packed again from outside. */
  top: string;
}

/**
 * Finds an archive's index, which comes first unless the archive was packed again. It refuses the archive if what the
 * index announces is unsafe or too large.
 */
export async function readIndex(source: AsyncIterable<Buffer>, config: Config): Promise<Found> {
  const { json, top } = await findIndex(source, config);
  const index = tryParseObject(json.toString());
  if (Number(index?.format) > ARCHIVE_FORMAT) throw new BadArchiveError('a newer cr made it', 'Upgrade cr.');
  if (!isArchiveIndex(index) || !index.extras.every(({ name }) => isContainedPath(name)))
    throw new BadArchiveError('its list of files is damaged, or has an absolute path or `..`');
  const fault = faultOfSizes([...index.entries, ...index.extras], config) ?? faultOfListing(index.entries, config);
  if (fault) throw new BadArchiveError(fault);
  if (index.checksum !== checksumOf(index)) throw new BadArchiveError('its list of files fails its checksum');
  return { index, top };
}

async function findIndex(source: AsyncIterable<Buffer>, config: Config): Promise<{ json: Buffer; top: string }> {
  let [count, bytes] = [0, 0];
  for await (const { header, body } of readMembers(source)) {
    const name = plainName(header.path);
    const top = name.slice(0, -INDEX_NAME.length);
    const isIndex = name.endsWith(INDEX_NAME) && /^([^/]+\/)?$/.test(top) && header.size <= MAX_INDEX_BYTES;
    bytes += header.size;
    if (!isIndex && (++count > config.maxEntries || bytes > config.maxSessionSize)) break;
    const pieces: Buffer[] = [];
    for await (const data of body) if (isIndex) pieces.push(data);
    if (isIndex) return { json: Buffer.concat(pieces), top };
  }
  throw new BadArchiveError('it is not an export of cr');
}

/**
 * Stores an archive's files in `draft`, in whatever order they come, and checks them against the index. Returns its
 * entries, and the chunks of each extra. `onData` sees the bytes of each, by its name.
 */
export async function readContents(
  source: AsyncIterable<Buffer>,
  { index, top }: Found,
  draft: Draft,
  onData: (extra: string, data: Buffer) => void,
): Promise<{ entries: Entry[]; chunksOf: Map<Extra, string[]> }> {
  const awaited = new AwaitedMembers(index);
  const contents = new Set<string>();
  const extras = new Map<string, string[]>();
  for await (const { header, body } of readMembers(source)) {
    const name = nameBeneath(top, header.path);
    if (!awaited.tickOff(name, header) || header.type !== 'File') for await (const _ of body);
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
  const hasCome = ({ type, size, chunks }: Entry): boolean => type !== 'file' || contents.has(`${size} ${chunks}`);
  // The Finder may have rewritten its own file, if that was saved too.
  const altered = index.entries.find((entry) => !hasCome(entry) && !LITTER.test(entry.path));
  if (altered) throw new BadArchiveError(`${altered.path} fails its checksum`);
  const chunksOf = new Map(
    index.extras.map((extra) => {
      const chunks = extras.get(`${extra.size} ${extra.sha256}`);
      if (!chunks) throw new BadArchiveError(`${extra.name} fails its checksum`);
      return [extra, chunks];
    }),
  );
  return { entries: index.entries.filter(hasCome), chunksOf };
}

async function* watched(body: AsyncIterable<Buffer>, onData: (data: Buffer) => void): AsyncGenerator<Buffer> {
  for await (const data of body) {
    onData(data);
    yield data;
  }
}

const plainName = (name: string): string => name.replace(/^(\.\/)+|^\.$|\/$/g, '');

/** A name that is not beneath `top` keeps its own, and so is not in the index. */
function nameBeneath(top: string, path: string): string {
  const name = plainName(path);
  return `${name}/`.startsWith(top) ? name.slice(top.length) : name;
}

/** What a file manager leaves in a folder that it shows, and what the tar of macOS adds for extended attributes. */
const LITTER = /(^|\/)(\.DS_Store|\._[^/]*|\.localized|Icon\r|Thumbs\.db|desktop\.ini)$|(^|\/)__MACOSX(\/|$)/;

const TYPES: Record<string, Entry['type']> = { File: 'file', Link: 'file', Directory: 'dir', SymbolicLink: 'link' };

/**
 * Tar's parser loses what is not ASCII, on Windows it turns backslashes round, and a Mac may split an accent from its
 * letter. The index has the last word on names.
 */
const keyOf = (name: string, type: string | undefined): string =>
  `${type} ${name.normalize('NFC').replace(/[^ -~]|[\\/]/g, '')}`;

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
  tickOff(name: string, { path, type, size }: Member['header']): boolean {
    const key = keyOf(name, TYPES[type]);
    if (path.startsWith('/')) throw new BadArchiveError(`it has an absolute path, ${path}`);
    if (path.split('/').includes('..')) throw new BadArchiveError(`it has a path with \`..\`, ${path}`);
    const isListed = type === 'Link' || this.sizes.has(`${size} ${key}`);
    if (isListed && this.paths.get(key)?.pop() !== undefined) return true;
    if (name === INDEX_NAME || this.implied.has(key) || (LITTER.test(name) && size < MiB)) return false;
    throw new BadArchiveError(`${path} ${this.paths.has(key) ? 'does not match' : 'is not in'} its list of files`);
  }

  assertAllCame(): void {
    for (const [path] of this.paths.values())
      if (path && !LITTER.test(path)) throw new BadArchiveError(`it lacks ${path}`);
  }
}
