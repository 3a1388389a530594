import { DAY, HOUR, MINUTE, MiB, WEEK } from '../base/units.ts';
import type { Entry } from './entry.ts';
import type { Manifest } from './manifest.ts';

export type Dated = Pick<Manifest, 'number' | 'time' | 'run' | 'pinned' | 'drops'>;

/** Up to each age, one snapshot is kept for each stretch of this length. */
const TIERS: [age: number, stretch: number][] = [
  [10 * MINUTE, MINUTE],
  [HOUR, 10 * MINUTE],
  [6 * HOUR, HOUR],
  [2 * DAY, 4 * HOUR],
  [30 * DAY, DAY],
  [Number.POSITIVE_INFINITY, WEEK],
];
const KEEP_ALL_FOR = 2 * MINUTE;
const KEEP_RUNS_FOR = WEEK;

/** The numbers that thinning keeps. `snapshots` is newest first. */
export function numbersToKeep(snapshots: Dated[], now: number): Set<number> {
  const keep = new Set([...(snapshots[0]?.pinned ?? []), ...(snapshots[0]?.drops ?? [])]);
  const taken = new Set<string>();
  const isLastOf = (group: string): boolean => taken.size < taken.add(group).size;
  for (const { number, time, run } of snapshots) {
    const age = now - time;
    // Stretches are fixed on the clock, not counted back from now, so a kept snapshot can grow old.
    const stretch = TIERS.find(([limit]) => age < limit)?.[1] ?? WEEK;
    const endsStretch = isLastOf(`${stretch}:${Math.floor(time / stretch)}`);
    const endsRun = run !== undefined && isLastOf(run) && age < KEEP_RUNS_FOR;
    if (age < KEEP_ALL_FOR || endsStretch || endsRun) keep.add(number);
  }
  return keep;
}

const DELETED_FILES = { keptFor: 30 * DAY, most: 2000, mostBytes: 256 * MiB };

/** Drops the deleted files that a listing no longer carries: the latest stay, and among those the smallest. */
export function withoutExpired(entries: Entry[], now: number): Entry[] {
  const deleted = entries.filter(({ state }) => state === 'deleted');
  let { most, mostBytes } = DELETED_FILES;
  const expired = new Set<Entry>();
  for (const entry of deleted.sort((a, b) => (b.deletedAt ?? 0) - (a.deletedAt ?? 0) || a.size - b.size)) {
    const fits = now - (entry.deletedAt ?? 0) < DELETED_FILES.keptFor && entry.size <= mostBytes && most-- > 0;
    if (fits) mostBytes -= entry.size;
    else expired.add(entry);
  }
  return expired.size === 0 ? entries : entries.filter((entry) => !expired.has(entry));
}

/** A loop that builds and cleans makes a large drop each time round, so only the latest are kept. */
export const MOST_DROPS = 20;

/** A drop so large that the snapshot before it is kept, in case it was an accident. */
export function isLargeDrop(
  before: { files: number; bytes: number },
  after: { files: number; bytes: number },
): boolean {
  const halved = (from: number, to: number, least: number): boolean => to <= from / 2 && from - to >= least;
  return halved(before.files, after.files, after.files === 0 ? 1 : 3) || halved(before.bytes, after.bytes, 1_000_000);
}
