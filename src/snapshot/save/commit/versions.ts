import type { Entry } from '../../../store/entry.ts';

export const asStale = (entry: Entry): Entry => ({ ...entry, state: 'stale', writing: undefined });

export const asDeleted = (entry: Entry, deletedAt: number): Entry => ({
  ...entry,
  seen: [],
  state: 'deleted',
  deletedAt,
});

/** A stale version matters only while some folder still holds it. */
export const isWorthKeeping = (entry: Entry): boolean =>
  entry.state !== 'stale' || entry.seen.some((sighting) => sighting.length > 1);

/** When it was last made or changed in a live folder. Unlike an mtime, this is known for folders too. */
export const changedAt = (entry: Entry): number =>
  Math.max(0, ...entry.seen.map(([, ctime = 0]) => ctime)) || entry.mtime;
