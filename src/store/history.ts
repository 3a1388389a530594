import { DamageError } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { tryParse } from '../base/jsonc.ts';
import { byPath } from '../base/names.ts';
import { type Entry, isAttached, isCurrent, isEntry, obstacleFinder } from './entry.ts';
import { type Manifest, readHead, readManifests } from './manifest.ts';
import { checkChunks } from './packs/check-chunks.ts';
import { ChunkReader } from './packs/chunk-reader.ts';
import { keyOf, type Part } from './part.ts';
import type { SessionStore } from './session-store.ts';

export interface Listing {
  /** Sorted by path, so a folder comes before its contents. */
  entries: Entry[];
  /** Stretches that could not be read, and what stands in for them. */
  problems: string[];
}

/** The temp folder's entries, the attached ones, or both. */
export type Area = 'folder' | 'attached' | 'all';

const isIn = (area: Area, path: string): boolean => area === 'all' || isAttached(path) === (area === 'attached');

/** Reads one session's listings and file contents. It caches, so it serves one operation and is then dropped. */
export class History {
  readonly sessionStore: SessionStore;
  readonly data: ChunkReader;
  readonly lists: ChunkReader;
  private readonly parts = new Map<string, Entry[] | undefined>();
  private readonly keepsParts: boolean;

  /** Work that reads each part about once saves memory with `keepsParts: false`. */
  constructor(sessionStore: SessionStore, { keepsParts = true } = {}) {
    this.sessionStore = sessionStore;
    this.keepsParts = keepsParts;
    this.data = new ChunkReader(sessionStore, 'pack');
    this.lists = new ChunkReader(sessionStore, 'list');
  }

  async listing(manifest: Manifest | undefined, area: Area = 'folder'): Promise<Listing> {
    if (!manifest) return { entries: [], problems: [] };
    const stretches: Entry[][] = [];
    const problems = new Set<string>();
    for (const [index, part] of manifest.parts.entries()) {
      if (!isIn(area, part.first)) continue;
      const { entries, problem } = await this.stretch(manifest, index);
      stretches.push(entries.filter(({ path }) => isIn(area, path)));
      if (problem) problems.add(problem);
    }
    return { entries: ([] as Entry[]).concat(...stretches).sort(byPath), problems: [...problems] };
  }

  /** The entries of one part. A damaged one is filled from the newest older snapshot that has its paths. */
  async stretch(manifest: Manifest, index: number): Promise<{ entries: Entry[]; problem?: string }> {
    const part = manifest.parts[index] as Part;
    const entries = await this.partIfIntact(part);
    if (entries) return { entries };
    // A snapshot that was pruned while it was being read is gone, not damaged.
    if (this.sessionStore.numbers().snapshots.includes(manifest.number)) this.sessionStore.flagDamage();
    const older = await this.olderStretch(manifest, index === 0 ? '' : part.first, manifest.parts[index + 1]?.first);
    const standIn = older ? `snapshot ${older.number} stands in for it` : 'the files that it named are unknown';
    return {
      entries: older?.entries ?? [],
      problem: `part of the listing of snapshot ${manifest.number} is damaged; ${standIn}`,
    };
  }

  async part(part: Part): Promise<Entry[]> {
    const known = this.parts.get(keyOf(part));
    if (known) return known;
    if (needsBreak()) await takeBreak();
    const entries = tryParse(await this.partText(part));
    if (!Array.isArray(entries) || !entries.every(isEntry)) throw new DamageError('a listing holds an invalid entry');
    this.parts.set(keyOf(part), this.keepsParts ? entries : undefined);
    return entries;
  }

  async partText(part: Part): Promise<string> {
    const chunks: Buffer[] = [];
    for (const id of part.chunks) chunks.push(await this.lists.read(id));
    return Buffer.concat(chunks).toString();
  }

  async partIfIntact(part: Part): Promise<Entry[] | undefined> {
    try {
      return await this.part(part);
    } catch (error) {
      if (error instanceof DamageError) return undefined;
      throw error;
    }
  }

  /** Whether this part was found intact, or has just been written. */
  hasRead(part: Part): boolean {
    return this.parts.has(keyOf(part));
  }

  noteWritten(part: Part): void {
    if (!this.hasRead(part)) this.parts.set(keyOf(part), undefined);
  }

  /** Every readable entry of `manifests`, with the first of them that lists it. Shared parts are read once. */
  async *allEntries(
    manifests: Manifest[],
    problems: string[] = [],
    area: Area = 'folder',
  ): AsyncGenerator<{ entries: Entry[]; manifest: Manifest }> {
    const visited = new Set<string>();
    for (const manifest of manifests) {
      for (const part of manifest.parts) {
        if (visited.has(keyOf(part)) || !isIn(area, part.first)) continue;
        const entries = await this.partIfIntact(part);
        if (!entries) {
          problems.push(`part of the listing of snapshot ${manifest.number} is damaged`);
          continue;
        }
        visited.add(keyOf(part));
        yield { entries: entries.filter(({ path }) => isIn(area, path)), manifest };
      }
    }
  }

  /** A file's bytes. It throws before it would yield a wrong one. */
  async *content(entry: Entry): AsyncGenerator<Buffer> {
    let left = entry.size;
    try {
      for (const id of entry.chunks) {
        const data = await this.data.read(id);
        left -= data.length;
        if (left < 0) break;
        yield data;
      }
      if (left !== 0) throw new DamageError('its stored data has the wrong length');
    } catch (error) {
      if (error instanceof DamageError) this.sessionStore.flagDamage();
      throw error;
    }
  }

  async isIntact(entry: Entry): Promise<boolean> {
    return (await checkChunks(this.data, entry.chunks)).damaged.size === 0;
  }

  private async olderStretch(manifest: Manifest, from: string, to: string | undefined) {
    const isInRange = (path: string): boolean => path >= from && (to === undefined || path < to);
    for (const { number, parts } of readManifests(this.sessionStore)) {
      if (number >= manifest.number) continue;
      const overlapping = parts.filter(
        (part, i) => (to === undefined || part.first < to) && (parts[i + 1]?.first ?? `${from}\0`) > from,
      );
      const read = await Promise.all(overlapping.map((part) => this.partIfIntact(part)));
      if (read.every((entries) => entries !== undefined)) {
        return { number, entries: read.flat().filter((entry) => isInRange(entry.path)) };
      }
    }
    return undefined;
  }
}

/** The newest snapshot that can be read. Whatever had to be passed over is added to `problems`. */
export async function openNewest(sessionStore: SessionStore, problems: string[] = [], area: Area = 'folder') {
  const history = new History(sessionStore);
  const { manifest, problems: passedOver } = readHead(sessionStore);
  const listing = await history.listing(manifest, area);
  const fallback = manifest ? `using snapshot ${manifest.number}` : 'no earlier one can be read';
  problems.push(...passedOver.map((problem) => `${problem}; ${fallback}`), ...listing.problems);
  return { manifest, history, entries: listing.entries };
}

/** The tree that a snapshot shows when it is asked for by number: it shows what was displaced, if anything was. */
export function treeAsTaken(entries: Entry[]): Entry[] {
  const displaced = new Set(entries.filter((entry) => entry.state === 'displaced').map((entry) => entry.path));
  const tree = entries.filter((entry) =>
    displaced.has(entry.path) ? entry.state === 'displaced' && !entry.lacking : isCurrent(entry),
  );
  const obstacleTo = obstacleFinder(displaced.size > 0 ? tree : []);
  return tree.filter(({ path }) => !obstacleTo(path));
}
