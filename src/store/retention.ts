import { sum } from '../base/lists.ts';
import { DAY, HOUR, MINUTE, MiB, WEEK } from '../base/units.ts';
import type { Entry } from './entry.ts';
import type { Manifest } from './manifest.ts';
import type { Part } from './part.ts';

export type Dated = Pick<Manifest, 'number' | 'time' | 'run' | 'pinned' | 'drops' | 'order' | 'parts'>;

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
/** How long there is to notice that something went by accident: a deleted file, or a large drop. */
const REGRET_FOR = 30 * DAY;

/** What thinning keeps for its age, the most wanted first. `snapshots` is newest first. */
export function numbersToKeep(snapshots: Dated[], now: number): Set<number> {
  const keep = new Set([...(snapshots[0]?.pinned ?? []), ...aroundRecentDrops(snapshots, now)]);
  const taken = new Set<string>();
  const isLastOf = (group: string): boolean => taken.size < taken.add(group).size;
  for (const [index, { number, time, run, order, parts }] of snapshots.entries()) {
    const age = now - time;
    // Stretches are fixed on the clock, not counted back from now, so a kept snapshot can grow old.
    const stretch = TIERS.find(([limit]) => age < limit)?.[1] ?? WEEK;
    const endsStretch = isLastOf(`${stretch}:${Math.floor(time / stretch)}`);
    const endsRun = run !== undefined && isLastOf(run) && age < KEEP_RUNS_FOR;
    // If nothing has been saved since, the next snapshot is the same but for the deleted files that it let go.
    const isRepeated = order && order.any === snapshots[index - 1]?.order?.any && hasOutlived(parts, now);
    if ((endsStretch && !isRepeated) || endsRun) keep.add(number);
  }
  for (const { number, time } of snapshots) if (now - time < KEEP_ALL_FOR) keep.add(number);
  return keep;
}

/** The snapshot before each recent large drop, and the one after it, which costs little and tells when the drop was. */
export function aroundRecentDrops(snapshots: Dated[], now: number): number[] {
  const times = new Map(snapshots.map(({ number, time }) => [number, time]));
  const isRecent = (before: number): boolean => now - (times.get(before + 1) ?? times.get(before) ?? 0) < REGRET_FOR;
  return (snapshots[0]?.drops ?? []).filter(isRecent).flatMap((before) => [before, before + 1]);
}

/** Whether a listing carries a deleted file whose time is up. */
export const hasOutlived = (parts: Part[], now: number): boolean =>
  parts.some(({ summary }) => summary?.deleted && now - summary.deleted[2] >= REGRET_FOR);

export const isOutlived = ({ state, deletedAt = 0 }: Entry, now: number): boolean =>
  state === 'deleted' && now - deletedAt >= REGRET_FOR;

const DELETED_FILES = { most: 2000, mostBytes: 256 * MiB };

/** Whether a listing carries more deleted files than it should, going by the summaries of its parts. */
export function hasExpired(parts: Part[], now: number): boolean {
  const totals = parts.flatMap(({ summary }) => (summary?.deleted ? [summary.deleted] : []));
  return (
    sum(totals, ([count]) => count) > DELETED_FILES.most ||
    sum(totals, ([, bytes]) => bytes) > DELETED_FILES.mostBytes ||
    hasOutlived(parts, now)
  );
}

/** The deleted files that a listing no longer carries: the latest stay, and among those the smallest. */
export function expiredAmong(deleted: Entry[], now: number): Set<Entry> {
  let { most, mostBytes } = DELETED_FILES;
  const expired = new Set<Entry>();
  for (const entry of deleted.toSorted((a, b) => (b.deletedAt ?? 0) - (a.deletedAt ?? 0) || a.size - b.size)) {
    const isWanted = entry.type !== 'dir' && !isOutlived(entry, now);
    if (isWanted && entry.size <= mostBytes && most-- > 0) mostBytes -= entry.size;
    else expired.add(entry);
  }
  return expired;
}

/** The stored bytes that old versions may take, unless the user has set another limit. */
export const defaultHistorySize = (newest: Pick<Manifest, 'bytes'>): number => Math.max(256 * MiB, newest.bytes);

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
