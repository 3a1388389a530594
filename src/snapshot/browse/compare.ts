import { byPath } from '../../base/names.ts';
import { type Entry, isCurrent, sameContent, totalsOf } from '../../store/entry.ts';
import type { Area, History } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';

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

/** A snapshot, with the paths that differ from the one before it. */
export type Step = Pick<Manifest, 'number' | 'time' | 'cause' | 'files' | 'bytes'> &
  Record<Delta['change'] | 'displaced', string[]>;

/** Newest first, like `manifests`. Only the paths that are wanted count. */
export async function stepsOf(
  history: History,
  manifests: Manifest[],
  problems: string[],
  isWanted: (path: string) => boolean = () => true,
): Promise<Step[]> {
  const steps: Step[] = [];
  let previous: Entry[] = [];
  for (const manifest of manifests.toReversed()) {
    const listing = await history.listing(manifest);
    problems.push(...listing.problems);
    const entries = listing.entries.filter(({ path }) => isWanted(path));
    const tree = entries.filter(isCurrent);
    const paths: Record<Delta['change'], string[]> = { added: [], changed: [], removed: [] };
    for (const { change, path } of compareSnapshots(previous, tree)) paths[change].push(path);
    const displaced = entries.filter(({ state, lacking }) => state === 'displaced' && !lacking).map(({ path }) => path);
    const { number, time, cause } = manifest;
    steps.push({ number, time, cause, ...totalsOf(tree), ...paths, displaced });
    previous = tree;
  }
  return steps.reverse();
}

/** Every entry that any of `manifests` lists. */
export async function allVersions(history: History, manifests: Manifest[], area?: Area): Promise<Entry[]> {
  const parts: Entry[][] = [];
  for await (const { entries } of history.allEntries(manifests, [], area)) parts.push(entries);
  return parts.flat();
}
