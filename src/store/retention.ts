import { DAY, HOUR, MINUTE, WEEK } from '../base/units.ts';
import type { Manifest } from './manifest.ts';

export type Dated = Pick<Manifest, 'number' | 'time' | 'run' | 'pinned'>;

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
  const keep = new Set(snapshots[0]?.pinned);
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

/** A drop so large that the snapshot before it is pinned, in case it was an accident. */
export function isLargeDrop(
  before: { files: number; bytes: number },
  after: { files: number; bytes: number },
): boolean {
  const halved = (from: number, to: number, least: number): boolean => to <= from / 2 && from - to >= least;
  return halved(before.files, after.files, 3) || halved(before.bytes, after.bytes, 1_000_000);
}
