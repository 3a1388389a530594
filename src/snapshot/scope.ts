import { parentOf } from '../base/names.ts';
import type { PartedListing } from '../store/parted-listing.ts';

/** The paths that a save looks at: all at or beneath `only`, but nothing at or beneath `except`. '' is the top. */
export class Scope {
  readonly only: Set<string>;
  readonly except: Set<string>;

  constructor(only: Iterable<string> = [''], except: Iterable<string> = []) {
    const given = new Set(only);
    this.only = new Set([...given].filter((path) => path === '' || !liesIn(given, parentOf(path))));
    this.except = new Set(except);
  }

  get startsAtTop(): boolean {
    return this.only.has('');
  }

  has(path: string): boolean {
    return liesIn(this.only, path) && (this.except.size === 0 || !liesIn(this.except, path));
  }

  without(paths: string[]): Scope {
    return paths.length === 0 ? this : new Scope(this.only, [...this.except, ...paths]);
  }

  /** The parts of a listing that may have a path in this scope. */
  partsOf(listing: PartedListing): Set<number> {
    const indices = new Set<number>();
    for (const path of this.only) listing.addIndicesAround(path, indices);
    for (const path of this.except) {
      const last = listing.indexOf(`${path}0`);
      for (let index = listing.indexOf(`${path}/`) + 1; index < last; index++) indices.delete(index);
    }
    return indices;
  }
}

/** A save with no scope looks at everything. */
export const startsAtTop = ({ scope }: { scope?: Scope }): boolean => scope?.startsAtTop ?? true;

/** Whether `path` is one of `paths`, or beneath one. */
export const liesIn = (paths: Set<string>, path: string): boolean =>
  paths.has('') || paths.has(path) || (path !== '' && liesIn(paths, parentOf(path)));
