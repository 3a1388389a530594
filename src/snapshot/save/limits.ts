import type { Config } from '../../base/config.ts';
import { byPath } from '../../base/names.ts';
import { formatSize, MiB, sum } from '../../base/units.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';
import type { LiveEntry } from '../live-entry.ts';

type Sized = Pick<Entry, 'path' | 'size'>;

/** 0 for small scratchpad files, 1 for other small ones, 2 for the rest. */
const rankOf = ({ path, size }: Sized): number =>
  size > MiB ? 2 : path.startsWith('scratchpad/') || path === 'scratchpad' ? 0 : 1;

/** What matters most and costs least comes first. */
export const byWorth = (a: Sized, b: Sized): number => rankOf(a) - rankOf(b) || a.size - b.size || byPath(a, b);

/** The same, but with small files beside their neighbours, with which they compress better. */
export const byReadOrder = (a: Sized, b: Sized): number =>
  a.size > MiB || b.size > MiB ? byWorth(a, b) : rankOf(a) - rankOf(b) || byPath(a, b);

/** The reason for each changed path that the limits refuse. What is already saved is never given up. */
export function refusals(entries: Entry[], changed: LiveEntry[], config: Config): Map<string, string> {
  const refused = new Map<string, string>();
  for (const { path, size } of changed) {
    if (size > config.maxFileSize)
      refused.set(path, `it is over ${formatSize(config.maxFileSize)} (the maxFileSize setting)`);
  }
  const sizeOf = (item: Sized): number => item.size;
  const allFit =
    entries.length + changed.length <= config.maxEntries &&
    sum(entries, sizeOf) + sum(changed, sizeOf) <= config.maxSessionSize;
  if (allFit) return refused;

  const wanted = new Map<string, Entry | LiveEntry>(entries.filter(isCurrent).map((entry) => [entry.path, entry]));
  for (const found of changed) if (!refused.has(found.path)) wanted.set(found.path, found);
  let bytes = 0;
  let admitted = 0;
  for (const item of [...wanted.values()].sort(byWorth)) {
    const isSaved = 'chunks' in item;
    if (!isSaved && admitted >= config.maxEntries) {
      refused.set(item.path, `the session has over ${config.maxEntries} entries (the maxEntries setting)`);
    } else if (!isSaved && bytes + item.size > config.maxSessionSize) {
      refused.set(
        item.path,
        `the session would be over ${formatSize(config.maxSessionSize)} (the maxSessionSize setting)`,
      );
    } else {
      bytes += item.size;
      admitted++;
    }
  }
  return refused;
}
