import { isAbsence } from '../base/errors.ts';
import { sleep } from '../base/event-loop.ts';
import { sum } from '../base/lists.ts';
import { byPath } from '../base/names.ts';
import { roomIn } from '../base/space.ts';
import { KiB } from '../base/units.ts';
import { type Entry, isAttached } from './entry.ts';
import type { History } from './history.ts';
import { type Cause, FORMAT, type Head, type LiveFolder, type Manifest } from './manifest.ts';
import { MAX_FRAME_BYTES } from './packs/codec.ts';
import { expectedPacks } from './packs/inventory.ts';
import { PackWriter } from './packs/pack-writer.ts';
import { cutIntoParts, keyOf, type Part, summaryOf } from './part.ts';
import { OvertakenError, publish } from './publish.ts';
import { type Saved, timesAfter } from './recency.ts';
import { identifyRoot } from './root.ts';
import { sha256 } from './seal.ts';

export const CHUNK_BYTES = MAX_FRAME_BYTES;
const TAIL_CHUNK_BYTES = 64 * KiB;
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

type Carried = 'about' | 'homes' | 'pinned' | 'drops' | 'skipped' | 'pending';

/** Those that are not given are the parent's, except for `run`, `holds` and the times. */
export interface Fields extends Partial<Pick<Manifest, Carried | 'run' | 'holds' | 'time' | 'savedAt'>> {
  cause: Cause;
  /** By default the cause decides. */
  saved?: Saved;
}

export interface DraftOptions {
  minFreeSpace?: number;
  /** Stored chunks that failed their checks and must be stored again. A commit removes those that it stores. */
  damaged?: Set<string>;
}

/**
 * The snapshot after `head`, while it is being written. It reuses only chunks that its parent names. Those cannot be
 * pruned while the parent is the newest snapshot, and the commit fails once it is not.
 */
export class Draft {
  /** The chunks that it names without having stored them, each with a path that the parent lists it under. */
  readonly reused = new Map<string, string>();
  private readonly history: History;
  private readonly data: PackWriter;
  private readonly lists: PackWriter;
  private readonly damaged: Set<string> | undefined;
  private readonly reusable: Map<string, string>;
  private readonly written = new Set<string>();
  private head: Head;
  private mayBePublished = false;

  constructor(history: History, head: Head, options: DraftOptions = {}, reusable = new Map<string, string>()) {
    const { sessionStore } = history;
    this.history = history;
    this.head = head;
    this.damaged = options.damaged;
    this.reusable = reusable;
    this.data = new PackWriter(sessionStore, 'pack', () => roomIn(sessionStore.dir, options.minFreeSpace));
    this.lists = new PackWriter(sessionStore, 'list');
  }

  get number(): number {
    return this.head.highest + 1;
  }

  get addedBytes(): number {
    return this.data.added;
  }

  /** How well its content has compressed. With too little to go by, not at all. */
  get compressedShare(): number {
    return this.data.added >= 4 * CHUNK_BYTES ? this.data.stored / this.data.added : 1;
  }

  /** `entries` must be the parent's, and their chunks known to be there. */
  mayReuse(entries: Entry[]): void {
    for (const { path, chunks } of entries) for (const id of chunks) this.reusable.set(id, path);
  }

  /** Builds on a later snapshot. The caller must have checked that it names all that is `reused`. */
  moveTo(head: Head): void {
    this.head = head;
  }

  /** Whether the chunk may be named without storing it. */
  has(id: string): boolean {
    if (this.written.has(id)) return true;
    const path = this.damaged?.has(id) ? undefined : this.reusable.get(id);
    if (path !== undefined) this.reused.set(id, path);
    return path !== undefined;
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

  /** `intact` has the keys of the parent's parts that need not be stored again. */
  async addPart(entries: Entry[], intact?: Set<string>): Promise<Part> {
    const json = Buffer.from(JSON.stringify(entries));
    const chunks: Buffer[] = [];
    for (let at = 0; at < json.length; at += CHUNK_BYTES) chunks.push(json.subarray(at, at + CHUNK_BYTES));
    const part = { first: entries[0]?.path ?? '', chunks: chunks.map(sha256), summary: summaryOf(entries) };
    if (intact?.has(keyOf(part))) return part;
    for (const [i, chunk] of chunks.entries()) await this.lists.add(part.chunks[i] as string, chunk);
    this.history.noteWritten(part);
    return part;
  }

  /** Does the slow part of a commit ahead of it. No more content can be added. */
  flush(): Promise<void> {
    return this.data.flush();
  }

  /** Commits a whole listing. Throws OvertakenError if another writer took this number. */
  commit(entries: Entry[], fields: Fields): Promise<Manifest> {
    const isParentWhole = this.head.manifest?.parts.every((part) => this.history.hasRead(part)) ?? true;
    return this.commitStretches([entries.sort(byPath)], fields, isParentWhole);
  }

  /** Commits a listing made of the parent's parts and of sorted entries, in order. */
  async commitStretches(stretches: (Part | Entry[])[], fields: Fields, isParentWhole: boolean): Promise<Manifest> {
    const { sessionStore } = this.history;
    try {
      const writing = [this.data.finish(this.number), this.writeListing(stretches)] as const;
      await Promise.allSettled(writing); // neither may still be writing when a failure discards both
      const [dataPack, parts] = await Promise.all(writing);
      const added = { ...dataPack, ...(await this.lists.finish(this.number)) };
      const inherited = expectedPacks(sessionStore, this.head.manifest);
      sessionStore.create();
      const manifest = {
        ...this.describe(parts, fields, isParentWhole),
        packs: inherited && { ...inherited, ...added },
      };
      publish(sessionStore, manifest, () => {
        this.mayBePublished = true;
      });
      identifyRoot(sessionStore.root);
      if (this.damaged?.size) for (const id of this.written) this.damaged.delete(id);
      return manifest;
    } catch (error) {
      // A pruner removes the files of writers that have lost, which they see as an absence.
      throw isAbsence(error) && sessionStore.numbers().highest >= this.number ? new OvertakenError() : error;
    }
  }

  /** Removes what was written, unless a snapshot may already name it. Safe to call after a commit. */
  abandon(): void {
    if (this.mayBePublished) return;
    this.data.discard();
    this.lists.discard();
  }

  private async writeListing(stretches: (Part | Entry[])[]): Promise<Part[]> {
    const intact = new Set(this.head.manifest?.parts.filter((part) => this.history.hasRead(part)).map(keyOf));
    const parts: Part[] = [];
    for (const stretch of stretches) {
      if (!Array.isArray(stretch)) parts.push(stretch);
      else for (const entries of cutIntoParts(stretch)) parts.push(await this.addPart(entries, intact));
    }
    await this.lists.flush();
    return parts;
  }

  private describe(parts: Part[], { saved, ...fields }: Fields, isParentWhole: boolean): Manifest {
    const { sessionStore } = this.history;
    const parent = this.head.manifest;
    const { about = {}, homes = [], pinned = [], drops, skipped = [], pending, number = 0 } = parent ?? {};
    // Snapshots that this one passes over are pinned, in case they become readable again.
    const isPassedOver = (other: number): boolean => other > number || (other === number && !isParentWhole);
    const mayPassOver = this.head.problems.length > 0 || !isParentWhole;
    const passedOver = mayPassOver ? sessionStore.numbers().snapshots.filter(isPassedOver) : [];
    const ownParts = parts.filter(({ first }) => !isAttached(first));
    const usual = BOOKKEEPING.includes(fields.cause) && parent ? 'nothing' : ownParts.length > 0 ? 'files' : 'attached';
    return {
      ...{ format: FORMAT, number: this.number, about, drops, skipped, pending },
      lastForget: fields.cause === 'forget' ? this.number : parent?.lastForget,
      ...timesAfter(parent, saved ?? usual, sessionStore.root),
      ...fields,
      pinned: [...new Set([...(fields.pinned ?? pinned), ...passedOver])],
      files: sum(ownParts, ({ summary }) => summary?.files ?? 0),
      bytes: sum(ownParts, ({ summary }) => summary?.bytes ?? 0),
      homes: (fields.homes ?? homes).map((folder) => withCounts(folder, parts)),
      parts,
    };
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

const withCounts = (folder: LiveFolder, parts: Part[]): LiveFolder => ({
  ...folder,
  held: sum(parts, ({ summary }) => summary?.folders[folder.id]?.[0] ?? 0),
  lost: sum(parts, ({ summary }) => summary?.folders[folder.id]?.[1] ?? 0),
});
