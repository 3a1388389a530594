import { firstWhere } from '../base/lists.ts';
import { type Entry, entriesAt } from './entry.ts';
import type { History } from './history.ts';
import type { Manifest } from './manifest.ts';
import { endsPart, type Part } from './part.ts';

/** A snapshot's listing, of which only the parts that are asked for are read. An empty one counts as having part 0. */
export class PartedListing {
  readonly history: History;
  readonly manifest: Manifest | undefined;
  readonly parts: Part[];
  /** By index: what is wrong with each part that was found damaged. */
  readonly problems = new Map<number, string>();
  private readonly loaded = new Map<number, Entry[]>();
  private lastIndex = 0;

  constructor(history: History, manifest: Manifest | undefined) {
    this.history = history;
    this.manifest = manifest;
    this.parts = manifest?.parts ?? [];
  }

  /** The part that has `path`, or would have it. */
  indexOf(path: string): number {
    const startsBy = (index: number): boolean =>
      index === 0 || (index < this.parts.length && (this.parts[index] as Part).first <= path);
    if (startsBy(this.lastIndex) && !startsBy(this.lastIndex + 1)) return this.lastIndex;
    this.lastIndex = firstWhere(Math.max(1, this.parts.length), (index) => !startsBy(index)) - 1;
    return this.lastIndex;
  }

  /** Adds the parts that may have `path`, what lies beneath it, or a longer name that begins `path-`. */
  addIndicesAround(path: string, indices: Set<number>): Set<number> {
    const first = this.indexOf(path);
    const last = path === '' ? this.parts.length - 1 : this.indexOf(`${path}0`);
    for (let index = first; index <= Math.max(first, last); index++) indices.add(index);
    return indices;
  }

  async load(index: number): Promise<Entry[]> {
    if (!this.manifest || index >= this.parts.length) return [];
    const known = this.loaded.get(index);
    if (known) return known;
    const { entries, problem } = await this.history.stretch(this.manifest, index);
    if (problem) this.problems.set(index, problem);
    const carried = entries.filter(({ state }) => state !== 'displaced');
    this.loaded.set(index, carried);
    return carried;
  }

  unload(index: number): void {
    this.loaded.delete(index);
  }

  async entriesOf(indices: Iterable<number>): Promise<Entry[]> {
    const stretches: Entry[][] = [];
    for (const index of [...indices].sort((a, b) => a - b)) stretches.push(await this.load(index));
    return ([] as Entry[]).concat(...stretches);
  }

  loadedEntries(): Entry[][] {
    return [...this.loaded.values()];
  }

  async versionsOf(path: string): Promise<Entry[]> {
    return entriesAt(await this.load(this.indexOf(path)), path);
  }

  /** The listing with the sorted `entries` in place of the parts at `indices`, as a draft commits it. */
  async spliced(indices: Set<number>, entries: Entry[]): Promise<(Part | Entry[])[]> {
    const edited = new Map([...indices].map((index) => [index, [] as Entry[]]));
    for (const entry of entries) edited.get(this.indexOf(entry.path))?.push(entry);
    const stretches: (Part | Entry[])[] = [];
    let open: Entry[] = [];
    for (let index = 0; index < Math.max(1, this.parts.length); index++) {
      const part = this.parts[index];
      const last = open.at(-1);
      if (part && !edited.has(index) && (!last || endsPart(last.path, part.first))) {
        stretches.push(open, part);
        open = [];
      } else for (const entry of edited.get(index) ?? (await this.load(index))) open.push(entry);
    }
    return [...stretches, open];
  }
}
