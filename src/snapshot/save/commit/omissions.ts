// What a snapshot says that it lacks, so that a restore from it can name that. The path '.' stands for more than is named.
import { bestEffort, type Omission } from '../../../base/errors.ts';
import { isAtOrUnder, parentOf } from '../../../base/names.ts';
import { count } from '../../../base/text.ts';
import { type Entry, isAttached } from '../../../store/entry.ts';
import { type Manifest, MOST_OMISSIONS } from '../../../store/manifest.ts';
import { liesIn, Scope } from '../../scope.ts';
import { isMarkerIntact } from '../judge.ts';
import { isAttachedPlace, type Survey, UNCHECKED } from '../survey.ts';

type Omissions = Pick<Manifest, 'skipped' | 'pending'>;

export const distinct = (omissions: Omission[]): Omission[] => [
  ...new Map(omissions.map((item) => [`${item.path}\0${item.reason}`, item])).values(),
];

const NOW_EXCLUDED = 'the exclude setting now leaves out';

/** Names the saved files that a new exclude pattern has taken out of snapshots after `parent`. */
export function nowExcluded(entries: Entry[], parent: Manifest | undefined): Omission[] {
  const [first, ...others] = entries.filter(({ type }) => type !== 'dir');
  const which = others.length > 0 ? `this and ${count(others.length, 'other file')}` : 'this file';
  const reason = `${NOW_EXCLUDED} ${which}, last saved in snapshot ${parent?.number}`;
  return first ? [{ path: first.path, reason, harmless: true }] : [];
}

/** For a save's last snapshot. Where the save has not looked, the parent's word stands. */
export function omissionsAfter(
  parent: Manifest | undefined,
  surveys: Survey[],
  own: { skipped: Omission[]; pending: string[]; postponed: Set<string> },
): Omissions {
  const isCarried = (path: string): boolean =>
    (path !== '.' || parent?.homes.length !== 0) && !surveys.some((survey) => hasSettled(survey, path));
  const isStillExcluded = ({ path, reason }: Omission): boolean =>
    reason.startsWith(NOW_EXCLUDED) && surveys.some(({ isExcluded }) => isExcluded?.(path, false));
  const stands = (item: Omission): boolean =>
    isCarried(item.path) || liesIn(own.postponed, item.path) || isStillExcluded(item);
  const carried = parent?.skipped.filter(stands) ?? [];
  // A scan that was stopped knows of nothing that is missing.
  const skipped = own.skipped.map((item): Omission => (item === UNCHECKED ? { ...item, harmless: true } : item));
  return {
    skipped: asSkipped(distinct([...carried, ...skipped])),
    pending: asPending([...(parent?.pending?.filter(isCarried) ?? []), ...own.pending]),
  };
}

/** What a wipe took before it was saved is still missing, and a restore has yet to say so. */
function hasSettled(survey: Survey, path: string): boolean {
  if (isAttachedPlace(survey) !== isAttached(path) || !survey.scope.has(path === '.' ? '' : path)) return false;
  if (isAttachedPlace(survey) || isMarkerIntact(survey.folder, survey)) return true;
  if (path === '.') return survey.scanned > 0 && survey.absent.length + survey.folder.lost === 0;
  return bestEffort(() => survey.source.statsOf(path)) !== undefined;
}

/**
 * For a batch of a long save, after which a crash may end it. The paths that are `left` are summed up by those of `scope`,
 * or one level below the top folders, so that no save of another part takes them for its own.
 */
export function pendingAfterBatch(parent: Manifest | undefined, left: Iterable<{ path: string }>, scope = new Scope()) {
  const summaryOf = (path: string): string =>
    scope.only.has(path) || (scope.startsAtTop && !parentOf(path).includes('/')) || !path.includes('/')
      ? path
      : summaryOf(parentOf(path));
  const paths: string[] = [];
  for (const { path } of left) {
    if (!isAtOrUnder(path, paths.at(-1) ?? '')) paths.push(summaryOf(path));
    if (paths.length > MOST_OMISSIONS) break;
  }
  return asPending([...(parent?.pending?.filter((path) => !scope.has(path)) ?? []), ...paths]);
}

function asPending(paths: string[]): string[] | undefined {
  const sorted = [...new Set(paths)].sort();
  if (sorted.length > MOST_OMISSIONS) return [...new Set(['.', ...sorted])].slice(0, MOST_OMISSIONS);
  return sorted.length > 0 ? sorted : undefined;
}

function asSkipped(all: Omission[]): Omission[] {
  if (all.length <= MOST_OMISSIONS) return all;
  const [summaries, named] = [all.filter(({ path }) => path === '.'), all.filter(({ path }) => path !== '.')];
  const harmless = all.every((item) => item.harmless) || undefined;
  const more: Omission = { path: '.', reason: 'more paths were left out than are named here', harmless };
  return distinct([...summaries, more, ...named]).slice(0, MOST_OMISSIONS);
}
