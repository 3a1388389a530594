import { byPath } from '../base/names.ts';
import { type Entry, sameContent } from '../store/entry.ts';

export interface Delta<After = Entry> {
  path: string;
  change: 'added' | 'changed' | 'removed';
  before?: Entry;
  after?: After;
}

/** The files and links that differ between two trees. A new mtime alone is no change. */
export function compareTrees<After extends Pick<Entry, 'path' | 'type' | 'mode'>>(
  from: Entry[],
  to: After[],
  hasSameContent: (before: Entry, after: After) => boolean,
): Delta<After>[] {
  const left = new Map(from.filter(({ type }) => type !== 'dir').map((entry) => [entry.path, entry]));
  const deltas: Delta<After>[] = [];
  for (const after of to.filter(({ type }) => type !== 'dir')) {
    const before = left.get(after.path);
    left.delete(after.path);
    if (before?.mode === after.mode && hasSameContent(before, after)) continue;
    deltas.push({ path: after.path, change: before ? 'changed' : 'added', before, after });
  }
  for (const before of left.values()) deltas.push({ path: before.path, change: 'removed', before });
  return deltas.sort(byPath);
}

export const compareSnapshots = (from: Entry[], to: Entry[]): Delta[] => compareTrees(from, to, sameContent);
