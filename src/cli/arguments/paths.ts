// Which saved entries a typed PATH names.

import { CrError } from '../../base/errors.ts';
import { fold, isAtOrUnder, parentOf } from '../../base/names.ts';
import { shortId } from '../../base/text.ts';
import { isConversationPath } from '../../claude/conversation.ts';
import { allVersions } from '../../snapshot/browse/compare.ts';
import { type Entry, isCurrent, isSpare } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { lastVersions, type Opened } from './snapshot.ts';

export const isGlob = (text: string): boolean => /[*?[{]/.test(text);

/** Matches a whole path, or its last parts. */
export async function globTest(glob: string): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import('picomatch');
  // On Windows a backslash ends a folder's name, and escapes nothing.
  const pattern = fold(process.platform === 'win32' ? glob.replaceAll('\\', '/') : glob);
  const isMatch = picomatch([pattern, `**/${pattern}`], { dot: true, nonegate: true, flags: 's' });
  return (path) => isMatch(fold(path));
}

/**
 * Where a command erases or overwrites, a path must not take a lookalike. `strict`: one from the top of the folder names
 * only itself, or is a glob. `literal`: a pasted one is not even that.
 */
export type Exactness = 'loose' | 'strict' | 'literal';

export interface Selection {
  /** The files and folders that were named. None is inside another. */
  named: string[];
  /** Those, with all that is under them. */
  entries: Entry[];
}

/** All that typed paths name, or the whole tree if there are none. */
export async function selectEntries(
  opened: Opened,
  typedPaths: string[],
  exactnessOf?: (typed: string) => Exactness,
): Promise<Entry[]> {
  if (typedPaths.length === 0) return opened.tree;
  const selected = new Map<string, Entry>();
  for (const typed of typedPaths)
    for (const entry of (await select(opened, typed, { exactness: exactnessOf?.(typed) })).entries)
      selected.set(entry.path, entry);
  return [...selected.values()];
}

/** A path that is only in history gives its last version. `withJob` also looks among a background job's files. */
export async function select(
  opened: Opened,
  typed: string,
  { withJob, exactness }: { withJob?: boolean; exactness?: Exactness } = {},
): Promise<Selection> {
  const { history, manifest, tree } = opened;
  let selection = await selectFrom(typed, exactness, tree, () => lastVersions(opened, 'folder'));
  if (!selection && withJob) {
    const jobFiles = (entries: Entry[]): Entry[] => entries.filter(({ path }) => !isConversationPath(path));
    const current = (await history.listing(manifest, 'attached')).entries.filter(isCurrent);
    selection = await selectFrom(typed, exactness, jobFiles(current), () =>
      lastVersions(opened, 'attached').then(jobFiles),
    );
  }
  if (selection) return selection;
  const isOld = manifest.number < history.sessionStore.numbers().highest;
  throw noSuchPath(history.sessionStore.id, typed, isOld ? ` in snapshot ${manifest.number} or before` : '');
}

async function selectFrom(
  typed: string,
  exactness: Exactness | undefined,
  tree: Entry[],
  readPast: () => Promise<Entry[]>,
) {
  // A full path means that very file, even when it was deleted and another one's name ends the same way.
  const inTree = selectionOf(tree, [typed]);
  if (inTree) return inTree;
  const past = await readPast();
  return (
    selectionOf(past, [typed]) ??
    selectionOf(tree, await namedPaths(tree, typed, exactness)) ??
    selectionOf(past, await namedPaths(past, typed, exactness))
  );
}

function selectionOf(all: Entry[], paths: string[]): Selection | undefined {
  const isCovered = coveredBy(paths);
  // A spare copy comes only when it is asked for, and not with its folder.
  const entries = all
    .filter((entry) => (isSpare(entry) ? paths.includes(entry.path) : isCovered(entry.path)))
    .map((entry) => (isSpare(entry) ? { ...entry, state: undefined, seen: [] } : entry));
  return entries.length > 0 ? { named: paths.filter((path) => !isCovered(parentOf(path))), entries } : undefined;
}

/** The paths that typed ones name in any of `manifests`. */
export async function everNamed(history: History, manifests: Manifest[], typedPaths: string[]): Promise<string[]> {
  const versions = await allVersions(history, manifests);
  let paths: string[] = [];
  for (const typed of typedPaths) {
    const named = await namedPaths(versions, typed);
    if (named.length === 0) throw noSuchPath(history.sessionStore.id, typed);
    paths = paths.concat(named);
  }
  return paths;
}

/** Tells whether a path is one of `paths`, or under one. */
export function coveredBy(paths: string[]): (path: string) => boolean {
  const set = new Set(paths);
  const isCovered = (path: string): boolean => path !== '' && (set.has(path) || isCovered(parentOf(path)));
  return isCovered;
}

export const noSuchPath = (id: string, typed: string, upTo = ''): CrError =>
  new CrError(`session ${shortId(id)} has no saved path that matches "${typed}"${upTo}`, [
    `\`cr snapshots ls ${shortId(id)}\` lists its files, and \`cr snapshots find\` searches all sessions.`,
  ]);

/** The paths that the most exact reading of `typed` names. A plain name must match in one place only. */
export async function namedPaths(
  entries: { path: string }[],
  typed: string,
  exactness: Exactness = 'loose',
): Promise<string[]> {
  const paths = new Set(entries.map(({ path }) => path));
  for (const path of paths) if (parentOf(path)) paths.add(parentOf(path));
  const all = [...paths];
  const isFromTop = all.some((path) => !path.includes('/') && isAtOrUnder(typed, path));
  const [composed, loosely] = [typed.normalize(), `/${fold(typed.trim().replaceAll('\\', '/'))}`];
  const readings: ((path: string) => boolean)[] =
    exactness === 'literal' || (exactness === 'strict' && isFromTop)
      ? [(path) => path === typed, (path) => path.normalize() === composed]
      : [(path) => path === typed, (path) => path.endsWith(`/${typed}`), (path) => `/${fold(path)}`.endsWith(loosely)];
  for (const isNamed of readings) {
    const named = all.filter(isNamed);
    if (named.length === 1) return named;
    if (named.length > 1)
      throw new CrError(`"${typed}" matches ${named.length} paths`, [
        ...named.slice(0, 20).map((path) => `  ${path}`),
        'Give one of them in full.',
      ]);
  }
  return exactness !== 'literal' && isGlob(typed) ? all.filter(await globTest(typed)) : [];
}
