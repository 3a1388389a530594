import { sum } from '../../base/lists.ts';
import { byPath, parentOf } from '../../base/names.ts';
import { inodesIn, NO_ROOM, roomIn } from '../../base/space.ts';
import { MiB } from '../../base/units.ts';
import type { Entry } from '../../store/entry.ts';
import { type Plan, type PlannedUnit, withhold } from './plan.ts';

const BLOCK = 4096;
const NO_INODES = 'it would leave too few free inodes';

/** What a sparse file needs is not known beforehand, and is checked as it is written. */
const blockBytes = ({ sparse, size }: Entry): number => (sparse ? 0 : Math.ceil(size / BLOCK) * BLOCK);

/** The space that `entries` take on disk. A file with several names counts once. */
export function bytesNeeded(entries: Entry[]): number {
  const linked = new Set<string>();
  const isSecondName = (key: string): boolean => linked.size === linked.add(key).size;
  return sum(entries, (entry) => (entry.hardlink && isSecondName(entry.hardlink) ? 0 : blockBytes(entry)));
}

/** Takes out of `plan` what would bring the volume below its floor of free bytes or inodes. */
export function planRoom(plan: Plan, root: string, minFreeSpace: number | undefined): void {
  let [bytes, inodes] = [roomIn(root, minFreeSpace), inodesIn(root)];
  const isShortOfBytes = bytesNeeded(plan.missing) > bytes;
  if (!isShortOfBytes && plan.missing.length <= inodes) return;

  const waiting = new Map(plan.missing.map((entry) => [entry.path, entry]));
  const unitOf = new Map(plan.units.flatMap(({ paths }) => paths.map((path) => [path, paths])));
  const linked = new Set(plan.identical.map(({ entry }) => entry.hardlink));
  const reasons = new Map<string, string>();
  for (const { path } of mostWantedFirst(plan.missing, isShortOfBytes)) {
    if (reasons.has(path) || !waiting.has(path)) continue;
    const members = unitOf.get(path) ?? [path];
    const paths = new Set(members);
    for (const member of paths) if (waiting.has(parentOf(member))) paths.add(parentOf(member));
    const together = [...paths].flatMap((other) => waiting.get(other) ?? []);
    const need = bytesNeeded(together.filter(({ hardlink }) => !hardlink || !linked.has(hardlink)));
    if (need > Math.max(0, bytes)) for (const member of members) reasons.set(member, NO_ROOM);
    // On tmpfs, every name of a file takes an inode.
    else if (together.length > inodes) for (const member of members) reasons.set(member, NO_INODES);
    else {
      bytes -= need;
      inodes -= together.length;
      for (const entry of together) waiting.delete(entry.path);
      for (const entry of together) linked.add(entry.hardlink);
    }
  }
  withhold(plan, ({ path }) => (waiting.has(path) ? reasons.get(path) : undefined));
  // A unit that stays as it is loses nothing.
  const isWhole = ({ paths }: PlannedUnit): boolean => !paths.some((path) => waiting.has(path));
  for (const unit of plan.units) if (!isWhole(unit)) for (const path of unit.paths) plan.replacing.delete(path);
  plan.units = plan.units.filter(isWhole);
}

/** What the agent wrote itself lies near the top, and what it installed lies deep. */
function mostWantedFirst(entries: Entry[], isShortOfBytes: boolean): Entry[] {
  const ranked = entries.map((entry) => ({
    entry,
    isLarge: Number(isShortOfBytes && entry.size > MiB),
    // A folder is worth no more than what would lie in it.
    depth: entry.path.split('/').length + (entry.type === 'dir' ? 1.5 : 0),
  }));
  ranked.sort(
    (a, b) => a.isLarge - b.isLarge || a.depth - b.depth || a.entry.size - b.entry.size || byPath(a.entry, b.entry),
  );
  return ranked.map(({ entry }) => entry);
}
