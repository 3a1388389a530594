import { isAbsence } from '../base/errors.ts';
import { sleep } from '../base/event-loop.ts';
import { byPath } from '../base/names.ts';
import { roomIn } from '../base/space.ts';
import { KiB } from '../base/units.ts';
import { type Entry, isCurrent, isLostFrom, sightingIn, totalsOf } from './entry.ts';
import type { History } from './history.ts';
import { type Cause, FORMAT, type Head, type LiveFolder, type Manifest, type Part } from './manifest.ts';
import { MAX_FRAME_BYTES } from './packs/codec.ts';
import { PackWriter } from './packs/pack-writer.ts';
import { OvertakenError, publish } from './publish.ts';
import { sha256 } from './seal.ts';

export const CHUNK_BYTES = MAX_FRAME_BYTES;
const TAIL_CHUNK_BYTES = 64 * KiB;
const ENTRIES_PER_PART = 256;
const BOOKKEEPING: Cause[] = ['restore', 'before force', 'forget'];

/** Cuts one block of a file. A short last block is cut finer, so that a checkpoint of a growing log adds little. */
export function cut(block: Buffer): Buffer[] {
  const step = block.length === CHUNK_BYTES ? CHUNK_BYTES : TAIL_CHUNK_BYTES;
  const chunks: Buffer[] = [];
  for (let at = 0; at < block.length; at += step) chunks.push(block.subarray(at, at + step));
  return chunks;
}

/** Regroups a stream into blocks of CHUNK_BYTES and one shorter last block. */
export async function* inBlocks(source: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  let pending: Buffer[] = [];
  let bytes = 0;
  for await (const piece of source) {
    pending.push(piece);
    bytes += piece.length;
    if (bytes < CHUNK_BYTES) continue;
    let joined = Buffer.concat(pending);
    for (; joined.length >= CHUNK_BYTES; joined = joined.subarray(CHUNK_BYTES)) yield joined.subarray(0, CHUNK_BYTES);
    [pending, bytes] = [[joined], joined.length];
  }
  yield Buffer.concat(pending);
}

export type Fields = Pick<Manifest, 'cause'> &
  Partial<Pick<Manifest, 'run' | 'about' | 'homes' | 'pinned' | 'drops' | 'skipped' | 'fingerprint' | 'holds'>>;

export interface DraftOptions {
  minFreeSpace?: number;
  /** Stored chunks that failed their checks and must be stored again. A commit removes those that it stores. */
  damaged?: Set<string>;
  /** False stores every chunk afresh, for when the original is about to be destroyed. */
  reuse?: boolean;
}

/**
 * The snapshot after `head`, while it is being written. It reuses only chunks that its parent names. Those cannot be
 * pruned while the parent is the newest snapshot, and the commit fails once it is not.
 */
export class Draft {
  readonly number: number;
  private readonly history: History;
  private readonly parent: Manifest | undefined;
  private readonly data: PackWriter;
  private readonly lists: PackWriter;
  private readonly isStored: (id: string) => boolean;
  private readonly damaged: Set<string> | undefined;
  /** Snapshots that this one passes over. They are pinned, in case they become readable again. */
  private readonly unread: number[];
  private readonly written = new Set<string>();
  private mayBePublished = false;

  constructor(
    history: History,
    head: Head,
    parentEntries: Entry[],
    { minFreeSpace, damaged, reuse = true }: DraftOptions = {},
  ) {
    const { sessionStore } = history;
    this.number = head.highest + 1;
    this.history = history;
    this.parent = head.manifest;
    this.damaged = damaged;
    const parentNumber = head.manifest?.number ?? 0;
    const isParentWhole = head.manifest?.parts.every((part) => history.hasRead(part)) ?? true;
    const isUnread = (number: number): boolean => number > parentNumber || (number === parentNumber && !isParentWhole);
    this.unread = head.problems.length > 0 || !isParentWhole ? sessionStore.numbers().snapshots.filter(isUnread) : [];
    this.data = new PackWriter(sessionStore, this.number, 'pack', () => roomIn(sessionStore.dir, minFreeSpace));
    this.lists = new PackWriter(sessionStore, this.number, 'list');
    let inherited: Set<string> | undefined;
    this.isStored = (id) => {
      if (!reuse || parentEntries.length === 0 || !history.data.locate(id) || damaged?.has(id)) return false;
      inherited ??= new Set(parentEntries.flatMap((entry) => entry.chunks));
      return inherited.has(id);
    };
  }

  get addedBytes(): number {
    return this.data.added;
  }

  has(id: string): boolean {
    return this.written.has(id) || this.isStored(id);
  }

  /** Stores the next block of a file and returns its chunk ids. All blocks but the last have CHUNK_BYTES. */
  async addBlock(block: Buffer): Promise<string[]> {
    const ids: string[] = [];
    for (const chunk of cut(block)) {
      const id = sha256(chunk);
      if (!this.has(id)) {
        await this.data.add(id, chunk);
        this.written.add(id);
      }
      ids.push(id);
    }
    return ids;
  }

  async addContent(source: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<string[]> {
    const ids: string[] = [];
    for await (const block of inBlocks(source)) ids.push(...(await this.addBlock(block)));
    return ids;
  }

  async addPart(entries: Entry[]): Promise<Part> {
    const json = Buffer.from(JSON.stringify(entries));
    const part: Part = { first: entries[0]?.path ?? '', chunks: [] };
    for (let at = 0; at < json.length; at += CHUNK_BYTES) {
      const chunk = json.subarray(at, at + CHUNK_BYTES);
      const id = sha256(chunk);
      await this.lists.add(id, chunk);
      part.chunks.push(id);
    }
    this.history.remember(part, entries);
    return part;
  }

  /** Throws OvertakenError if another writer took this number. Fields that are not given are the parent's. */
  async commit(entries: Entry[], fields: Fields): Promise<Manifest> {
    try {
      return await this.finishAndPublish(entries, fields);
    } catch (error) {
      // A pruner removes the temp files of writers that have lost, which they see as an absence.
      throw isAbsence(error) && this.history.sessionStore.numbers().highest >= this.number
        ? new OvertakenError()
        : error;
    }
  }

  private async finishAndPublish(entries: Entry[], fields: Fields): Promise<Manifest> {
    const { about = {}, homes = [], pinned = [], drops, skipped = [] } = this.parent ?? {};
    const dataFinished = this.data.finish();
    const listing = this.writeListing(entries.sort(byPath));
    await Promise.allSettled([dataFinished, listing]); // neither may still be writing when a failure discards both
    await dataFinished;
    const time = Date.now();
    const savedAt = this.parent && BOOKKEEPING.includes(fields.cause) ? this.parent.savedAt : time;
    const manifest: Manifest = {
      ...{ format: FORMAT, number: this.number, time, savedAt, about, drops, skipped },
      ...fields,
      pinned: [...new Set([...(fields.pinned ?? pinned), ...this.unread])],
      ...totalsOf(entries.filter(isCurrent)),
      homes: (fields.homes ?? homes).map((home) => withCounts(home, entries)),
      parts: await listing,
    };
    publish(this.history.sessionStore, manifest, () => {
      this.mayBePublished = true;
    });
    if (this.damaged?.size) for (const id of this.written) this.damaged.delete(id);
    return manifest;
  }

  /** Removes what was written, unless a snapshot may already name it. Safe to call after a commit. */
  abandon(): void {
    if (this.mayBePublished) return;
    this.data.discard();
    this.lists.discard();
  }

  /** Parts end at paths chosen by hash, so a change rewrites one part and shifts no other. */
  private async writeListing(entries: Entry[]): Promise<Part[]> {
    const parentParts = new Map(this.parent?.parts.map((part) => [part.first, part]));
    const parts: Part[] = [];
    let start = 0;
    for (let end = 1; end <= entries.length; end++) {
      const { path } = entries[end - 1] as Entry;
      if (end < entries.length && (!endsPart(path) || entries[end]?.path === path)) continue;
      const stretch = entries.slice(start, end);
      const old = parentParts.get((stretch[0] as Entry).path);
      const before = old && (await this.history.partIfIntact(old));
      const isSame = before?.length === stretch.length && before.every((entry, i) => entry === stretch[i]);
      parts.push(old && isSame ? old : await this.addPart(stretch));
      start = end;
    }
    await this.lists.finish();
    return parts;
  }
}

const MAX_ATTEMPTS = 40;

/** Runs `attempt`, which reads the head and commits on it, until no other writer gets in between. */
export async function retryIfOvertaken<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      // An absence can mean that the session was forgotten meanwhile.
      if (tries === MAX_ATTEMPTS || !(error instanceof OvertakenError || (isAbsence(error) && tries < 5))) throw error;
      await sleep(Math.random() * 10 * tries);
    }
  }
}

function endsPart(path: string): boolean {
  let hash = 0;
  for (let i = Math.max(0, path.length - 24); i < path.length; i++)
    hash = Math.imul(hash ^ path.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 16) % ENTRIES_PER_PART === 0;
}

function withCounts(home: LiveFolder, entries: Entry[]): LiveFolder {
  const seen = entries.filter((entry) => sightingIn(entry, home.id));
  const lost = seen.filter((entry) => isLostFrom(entry, home.id)).length;
  return { ...home, held: seen.length - lost, lost };
}
