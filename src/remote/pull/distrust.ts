import type { Config } from '../../base/config.ts';
import { formatSize, sum } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { type Entry, obstacleFinder } from '../../store/entry.ts';

export function faultOfListing(entries: Entry[], config: Config): string | undefined {
  if (entries.length > config.maxEntries) return `it has over ${config.maxEntries} entries (the maxEntries setting)`;
  if (entries.some(({ size }) => size > config.maxFileSize))
    return `it has a file over ${formatSize(config.maxFileSize)} (the maxFileSize setting)`;
  if (sum(entries, ({ size }) => size) > config.maxSessionSize)
    return `it expands past ${formatSize(config.maxSessionSize)} (the maxSessionSize setting)`;
  const obstacleAbove = obstacleFinder(entries);
  const misplaced = entries.find(({ path }) => obstacleAbove(path));
  return misplaced && `${misplaced.path} lies beneath something that is not a folder`;
}

export const asLocal = (_context: Context, _id: string, _project: string, entries: Entry[]): Entry[] =>
  entries.map((entry) => ({ ...entry, mode: entry.type === 'dir' ? entry.mode : entry.mode & 0o1777, seen: [] }));
