// Checks on a listing that comes from an archive or a remote.
import type { Config } from '../base/config.ts';
import { sum } from '../base/lists.ts';
import { formatSize } from '../base/units.ts';
import { type Entry, obstacleFinder } from '../store/entry.ts';

/** Why a tree from outside may not enter the store, if it may not. */
export function faultOfListing(entries: Entry[], config: Config): string | undefined {
  const tooMuch = faultOfSizes(entries, config);
  if (tooMuch) return tooMuch;
  const obstacleTo = obstacleFinder(entries);
  const paths = new Set<string>();
  for (const { path, type, size, chunks } of entries) {
    const obstacle = obstacleTo(path)?.type;
    if (obstacle)
      return `${path} lies beneath ${obstacle === 'link' ? 'a symbolic link' : 'something that is not a folder'}`;
    if (paths.size === paths.add(path).size) return `${path} is in it twice`;
    if (type !== 'file' && size + chunks.length > 0) return `${path} has content, and is not a file`;
  }
  return undefined;
}

export function faultOfSizes(items: { size: number }[], config: Config): string | undefined {
  if (items.length > config.maxEntries) return `it has over ${config.maxEntries} entries (the maxEntries setting)`;
  if (items.some(({ size }) => size > config.maxFileSize))
    return `it has a file over ${formatSize(config.maxFileSize)} (the maxFileSize setting)`;
  if (sum(items, ({ size }) => size) > config.maxSessionSize)
    return `it expands past ${formatSize(config.maxSessionSize)} (the maxSessionSize setting)`;
  return undefined;
}
