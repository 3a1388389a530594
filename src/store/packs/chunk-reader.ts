import { discard } from '../../base/buffers.ts';
import { codeOf, DamageError, isAbsence, isRefusal, reasonOf } from '../../base/errors.ts';
import { sha256 } from '../seal.ts';
import type { PackKind, SessionStore, StoredFile } from '../session-store.ts';
import { ChunkIndex, type Location } from './chunk-index.ts';
import { type Frame, listFrames, readFrame } from './frame.ts';

export interface Pack extends StoredFile {
  frames: Frame[];
  isWhole: boolean;
  /** Why it could not be opened. Nothing is then known of what it holds. */
  failure?: unknown;
}

const CACHED_FRAMES = 8;
const FRAMES_AHEAD = 2;

/** Finds chunks by id. The packs describe themselves, so the index is rebuilt from them and never stored. */
export class ChunkReader {
  private readonly sessionStore: SessionStore;
  private readonly kind: PackKind;
  private readonly cache = new Map<Frame, Promise<Buffer>>();
  private index: ChunkIndex | undefined;
  private lastFrame: Frame | undefined;
  packs = new Map<string, Pack>();

  constructor(sessionStore: SessionStore, kind: PackKind) {
    this.sessionStore = sessionStore;
    this.kind = kind;
  }

  locate(id: string): Location | undefined {
    if (!this.index) this.refresh();
    return this.index?.locate(id);
  }

  /** Checks the frame's length and checksum, and with `checkId` the chunk's own hash too. */
  async read(id: string, checkId = false): Promise<Buffer> {
    let failure: unknown;
    // A pruner may move a chunk at any moment, but it writes the new pack before it removes the old one.
    for (let mayHaveMoved = true; mayHaveMoved; mayHaveMoved = this.refresh()) {
      const known = this.index;
      for (let at = this.locate(id); at; at = at.other) {
        try {
          const data = chunkIn(await this.load(at.frame), at);
          if (!checkId || sha256(data) === id) return data;
          failure = new DamageError('its stored data has the wrong hash');
        } catch (error) {
          if (!isAbsence(error)) failure = error;
        }
      }
      if (known && known !== this.index) return this.read(id, checkId);
    }
    // A damaged listing is passed over, and in the end erased, so a pack that may have it whole must be read first.
    const refusal = [failure, ...[...this.packs.values()].map((pack) => pack.failure)].find(isRefusal);
    if (refusal && this.kind === 'list') throw refusal;
    if (codeOf(failure)) throw new DamageError(`its stored data cannot be read: ${reasonOf(failure)}`);
    throw failure ?? new DamageError('its stored data is missing');
  }

  /** Sorts items into the order in which their chunks are stored, so that each frame is decompressed once. */
  inStoredOrder<T>(items: T[], idOf: (item: T) => string | undefined): T[] {
    const groups = new Map<Frame | undefined, T[]>([[undefined, []]]);
    if (!this.index) this.refresh();
    for (const pack of this.packs.values()) for (const frame of pack.frames) groups.set(frame, []);
    for (const item of items) groups.get(this.locate(idOf(item) ?? '')?.frame)?.push(item);
    return [...groups.values()].flat();
  }

  /** Looks at the folder again. True if its packs have changed. */
  refresh(): boolean {
    const packs = new Map<string, Pack>();
    for (const stored of this.sessionStore.files(this.kind)) {
      try {
        packs.set(stored.file, this.packs.get(stored.file) ?? { ...stored, ...listFrames(stored.file) });
      } catch (error) {
        const wasJustPruned =
          isAbsence(error) && !this.sessionStore.files(this.kind).some(({ file }) => file === stored.file);
        if (wasJustPruned) return this.refresh();
        packs.set(stored.file, { ...stored, frames: [], isWhole: false, failure: error });
      }
    }
    const isSame = packs.size === this.packs.size && [...packs.keys()].every((file) => this.packs.has(file));
    if (isSame && this.index) return false;
    this.packs = packs;
    this.index = new ChunkIndex([...packs.values()].flatMap(({ frames }) => frames));
    return true;
  }

  /** Frees the index, which is built again when it is next needed. */
  release(): void {
    this.index = undefined;
    this.lastFrame = undefined;
    this.packs = new Map();
    for (const frame of this.cache.keys()) this.evict(frame);
  }

  private load(frame: Frame): Promise<Buffer> {
    const data = this.cached(frame);
    if (frame === this.lastFrame?.next) {
      let ahead = frame.next;
      for (let i = 0; ahead && i < FRAMES_AHEAD; i++, ahead = ahead.next) this.cached(ahead);
    }
    this.lastFrame = frame;
    return data;
  }

  private cached(frame: Frame): Promise<Buffer> {
    let data = this.cache.get(frame);
    if (!data) {
      data = readFrame(frame);
      data.catch(() => {}); // a frame read ahead may never be asked for
      if (this.cache.size === CACHED_FRAMES) this.evict(this.cache.keys().next().value as Frame);
      this.cache.set(frame, data);
    }
    return data;
  }

  private evict(frame: Frame): void {
    // Those who wait for the frame already are served first.
    if (isFreedEarly(frame)) this.cache.get(frame)?.then(discard, () => {});
    this.cache.delete(frame);
  }
}

/** A frame of small files is in use for long enough to grow old. A small one may share its memory with other buffers. */
const isFreedEarly = ({ count, size }: Frame): boolean => count > 1 && size > Buffer.poolSize;

function chunkIn(data: Buffer, { frame, start, length }: Location): Buffer {
  const chunk = data.subarray(start, start + length);
  return isFreedEarly(frame) ? Buffer.from(chunk) : chunk;
}
