// What a snapshot says of changes that it does not have yet, so that a restore from it can name them.
import { isAtOrUnder, parentOf } from '../../../base/names.ts';
import type { Manifest } from '../../../store/manifest.ts';
import { Scope } from '../../scope.ts';

export const MOST_RECORDED_PATHS = 100;

export const asPending = (paths: string[]): string[] | undefined =>
  paths.length > 0 ? [...new Set(paths)].sort().slice(0, MOST_RECORDED_PATHS) : undefined;

/**
 * For a batch of a long save, after which a crash may end it. The paths that are `left` are summed up by those of `scope`,
 * or one level below the top folders, so that no save of another part takes them for its own.
 */
export function pendingAfter(parent: Manifest | undefined, left: { path: string }[], scope = new Scope()) {
  const summaryOf = (path: string): string =>
    scope.only.has(path) || (scope.startsAtTop && !parentOf(path).includes('/')) || !path.includes('/')
      ? path
      : summaryOf(parentOf(path));
  const paths: string[] = [];
  for (const { path } of left)
    if (!isAtOrUnder(path, paths.at(-1) ?? '') && paths.push(summaryOf(path)) === MOST_RECORDED_PATHS) break;
  return asPending([...(parent?.pending?.filter((path) => !scope.has(path)) ?? []), ...paths]);
}
