import type { Entry } from '../../../store/entry.ts';
import { fileOfLog } from '../../units.ts';

export const asStale = (entry: Entry): Entry => ({ ...entry, state: 'stale', writing: undefined });

export const asDeleted = (entry: Entry, deletedAt: number): Entry => ({
  ...entry,
  seen: [],
  state: 'deleted',
  deletedAt,
});

export const asLacking = (entry: Entry): Entry => ({ ...entry, seen: [], state: 'displaced', lacking: true });

/** A stale version matters only while some folder still holds it. */
export const isWorthKeeping = (entry: Entry): boolean =>
  entry.state !== 'stale' || entry.seen.some((sighting) => sighting.length > 1);

/** When it was last made or changed in a live folder. Unlike an mtime, this is known for folders too. */
export const changedAt = (entry: Entry): number =>
  Math.max(0, ...entry.seen.map(([, ctime = 0]) => ctime)) || entry.mtime;

/**
 * The entries with which a snapshot of `ours` shows another side when it is asked for by number. That side has `paths`,
 * and its versions are ours but for `differing`. A database is listed with all its logs.
 */
export function asOtherSide(ours: Entry[], paths: { has(path: string): boolean }, differing: Entry[]): Entry[] {
  const lacking = ours.filter(({ path }) => !paths.has(path)).map(asLacking);
  const unitOf = (path: string): string => fileOfLog(path) ?? path;
  const listed = new Set(differing.concat(lacking).map(({ path }) => path));
  const units = new Set([...listed].map(unitOf));
  const companions = ours.filter(({ path }) => !listed.has(path) && units.has(unitOf(path)));
  return differing.concat(lacking, companions).map((entry) => ({ ...entry, seen: [], state: 'displaced' }));
}
