// An export is a tar of the real tree. Its first member lists the rest, with what tar's parser would lose:
// names that are not UTF-8, microseconds, and the chunk hashes that let an import check every byte.

import crypto from 'node:crypto';
import type { Omission } from '../../base/errors.ts';
import { isObject } from '../../base/jsonc.ts';
import { OWN_PREFIX } from '../../base/names.ts';
import { isCount, isNumber, isText, listOf, optional, shaped } from '../../base/shape.ts';
import { type Entry, isEntry } from '../../store/entry.ts';
import { isOmission } from '../../store/manifest.ts';
import { sha256 } from '../../store/seal.ts';

export const ARCHIVE_FORMAT = 2;
export const INDEX_NAME = `${OWN_PREFIX}export/session.json`;
export const EXTRAS_FOLDER = `${OWN_PREFIX}export/conversation`;

/** A file from outside the session folder. */
export interface Extra {
  name: string;
  size: number;
  sha256: string;
}

/** The last version that a deleted path had. */
export type Deletion = Pick<Entry, 'path' | 'mtime'> & { deletedAt: number };

export interface ArchiveIndex {
  format: number;
  id: string;
  about: object;
  entries: Entry[];
  extras: Extra[];
  /** What the export had to leave out. */
  skipped?: Omission[];
  /** What the snapshot's save had not come to. */
  pending?: string[];
  deleted?: Deletion[];
  /** Of the JSON of all the above. */
  checksum?: string;
}

export async function digestOf(content: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<Omit<Extra, 'name'>> {
  const hash = crypto.createHash('sha256');
  let size = 0;
  for await (const data of content) {
    hash.update(data);
    size += data.length;
  }
  return { size, sha256: hash.digest('hex') };
}

export const checksumOf = (index: ArchiveIndex): string => sha256(JSON.stringify({ ...index, checksum: undefined }));

export const isArchiveIndex = shaped<ArchiveIndex>({
  format: isCount,
  id: isText,
  about: isObject,
  entries: listOf(isEntry),
  extras: listOf(shaped<Extra>({ name: isText, size: isCount, sha256: isText })),
  skipped: optional(listOf(isOmission)),
  pending: optional(listOf(isText)),
  deleted: optional(listOf(shaped<Deletion>({ path: isText, mtime: isNumber, deletedAt: isCount }))),
  checksum: isText,
});
