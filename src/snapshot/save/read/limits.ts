import type { Config } from '../../../base/config.ts';
import { sum } from '../../../base/lists.ts';
import { byPath, isAtOrUnder } from '../../../base/names.ts';
import { formatSize, MiB } from '../../../base/units.ts';
import { currentByPath, type Entry, isAttached } from '../../../store/entry.ts';
import type { PartedListing } from '../../../store/parted-listing.ts';
import type { LiveEntry } from '../../live-entry.ts';
import type { Subject } from '../request.ts';

type Sized = Pick<Entry, 'path' | 'size'>;

/** Small files come before large ones. */
function rankOf({ path, size }: Sized, { first, last }: Subject['order']): number {
  if (size <= MiB) return isAtOrUnder(path, first) ? 0 : 1;
  return isAtOrUnder(path, last) ? 3 : 2;
}

/** What matters most and costs least comes first. */
const byWorth =
  (order: Subject['order']) =>
  (a: Sized, b: Sized): number =>
    rankOf(a, order) - rankOf(b, order) || a.size - b.size || byPath(a, b);

/** The same, but with small files beside their neighbours, with which they compress better. */
export function inReadOrder<T extends Sized>(items: T[], order: Subject['order']): T[] {
  const ranks: T[][] = [[], [], [], []];
  for (const item of items) ranks[rankOf(item, order)]?.push(item);
  return ([] as T[]).concat(...ranks.map((rank, i) => rank.sort(i < 2 ? byPath : byWorth(order))));
}

export const tooLargeReason = (config: Config): string =>
  `it is over ${formatSize(config.maxFileSize)} (the maxFileSize setting)`;

/** The reason for each changed path that the limits refuse. What is already saved is never given up. */
export async function refusals(
  listing: PartedListing,
  changed: LiveEntry[],
  deleted: Entry[],
  { config, order }: Pick<Subject, 'config' | 'order'>,
): Promise<Map<string, string>> {
  const refused = new Map<string, string>();
  for (const { path, size } of changed) {
    if (size > config.maxFileSize) refused.set(path, tooLargeReason(config));
  }
  const allFit =
    sum(listing.parts, ({ summary }) => summary?.entries ?? Number.NaN) + changed.length <= config.maxEntries &&
    (listing.manifest?.bytes ?? 0) + sum(changed, ({ size }) => size) <= config.maxSessionSize;
  if (allFit || changed.length === 0) return refused;

  const gone = new Set(deleted.map(({ path }) => path));
  const counts = ({ path }: Sized): boolean => !isAttached(path) && !refused.has(path);
  const entries = (await listing.entriesOf(listing.parts.keys())).filter(
    (entry) => !gone.has(entry.path) && !isAttached(entry.path),
  );
  const wanted: Map<string, Entry | LiveEntry> = currentByPath(entries);
  for (const live of changed.filter(counts)) wanted.set(live.path, live);
  let bytes = 0;
  let admitted = 0;
  for (const item of [...wanted.values()].sort(byWorth(order))) {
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
