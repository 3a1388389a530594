// What the quick pass leaves to slower jobs: large trees, and large or many changed files.
import type { Deferred } from '../../snapshot/save/request.ts';

/** A folder with more entries than this is a tree. */
export const TREE_ENTRIES = 2000;
/** More than this are too many to go by. */
export const MOST_HINTS = 2000;

/**
 * `hinted`: an event named this path in a tree. `large`: these files take long to read.
 * `behind`: this tree is new, or has changed more than events can tell. `vanished`: its absence is yet to be recorded.
 */
export type Work = { is: 'hinted'; at: number } | { is: 'large'; unit: Deferred } | { is: 'behind' | 'vanished' };

/** By path. What a job is reading has left it, so a change in the meantime enters it afresh. */
export type Backlog = Map<string, Work>;

/** The job for each of these also does the work of those before it. */
const BREADTH = ['hinted', 'large', 'behind', 'vanished'];

export function enter(backlog: Backlog, path: string, work: Work): void {
  const known = backlog.get(path);
  // A file that is hinted at all the time must still come due.
  if (known?.is === 'hinted' && work.is === 'hinted') return;
  if (!known || BREADTH.indexOf(work.is) >= BREADTH.indexOf(known.is)) backlog.set(path, work);
}

export const pathsThatAre = (entries: Iterable<[string, Work]>, ...kinds: Work['is'][]): string[] =>
  [...entries].filter(([, work]) => kinds.includes(work.is)).map(([path]) => path);

export function take(backlog: Backlog, isWanted: (work: Work, path: string) => boolean): [string, Work][] {
  const taken = [...backlog].filter(([path, work]) => isWanted(work, path));
  for (const [path] of taken) backlog.delete(path);
  return taken;
}
