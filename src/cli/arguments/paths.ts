import { CrError } from '../../base/errors.ts';
import { fold, parentOf } from '../../base/names.ts';
import { shortId } from '../../base/text.ts';
import { SCRATCHPAD, UUID } from '../../claude/paths.ts';
import type { Entry } from '../../store/entry.ts';
import { lastVersions, type Opened } from './snapshot.ts';

export const isGlob = (text: string): boolean => /[*?[{]/.test(text);

/** Matches a whole path, or its last parts. */
export async function globTest(glob: string): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import('picomatch');
  const isMatch = picomatch([fold(glob), `**/${fold(glob)}`], { dot: true, nonegate: true, flags: 's' });
  return (path) => isMatch(fold(path));
}

/** The entries that typed paths name, with all that is under them. A path that is only in history gives its last version. */
export async function selectEntries(opened: Opened, typedPaths: string[]): Promise<Entry[]> {
  if (typedPaths.length === 0) return opened.tree;
  const selected = new Map<string, Entry>();
  for (const typed of typedPaths) {
    // A full path means that very file, even when it was deleted and another one's name ends the same way.
    const exact = (entries: Entry[]): Entry[] => atOrUnder(entries, new Set([cleaned(typed)]));
    let found = exact(opened.tree);
    if (found.length === 0) {
      const past = await lastVersions(opened);
      found = exact(past);
      if (found.length === 0) found = await matching(opened.tree, typed);
      if (found.length === 0) found = await matching(past, typed);
    }
    if (found.length === 0) {
      const { sessionStore } = opened.history;
      const { number } = opened.manifest;
      throw noSuchPath(
        sessionStore.id,
        typed,
        number < sessionStore.numbers().highest ? ` in snapshot ${number} or before` : '',
      );
    }
    for (const entry of found) selected.set(entry.path, entry);
  }
  return [...selected.values()];
}

/** A pasted path to a file names both the session and that file. One to the scratchpad names the session alone. */
export function withPastedPath(session: string, paths: string[]): string[] {
  const pasted = session.trim().replace(/\\+$/, '');
  const isToFile = IN_PASTED_PATH.test(pasted) && !['', SCRATCHPAD].includes(cleaned(pasted).toLowerCase());
  return isToFile && paths.length === 0 ? [pasted] : paths;
}

export const noSuchPath = (id: string, typed: string, upTo = ''): CrError =>
  new CrError(`session ${shortId(id)} has no saved path that matches "${typed}"${upTo}`, [
    `\`cr snapshots ls ${shortId(id)}\` lists its files, and \`cr snapshots find\` searches all sessions.`,
  ]);

/** The most exact reading of `typed` that matches anything. A plain name must match in one place only. */
export async function matching(entries: Entry[], typed: string): Promise<Entry[]> {
  const wanted = cleaned(typed);
  const paths = new Set(entries.map(({ path }) => path));
  for (const path of paths) if (parentOf(path)) paths.add(parentOf(path));
  const loosely = `/${fold(wanted.trim().replaceAll('\\', '/'))}`;
  const readings = [
    (path: string) => path === wanted,
    (path: string) => path.endsWith(`/${wanted}`),
    (path: string) => `/${fold(path)}`.endsWith(loosely),
  ];
  for (const isNamed of readings) {
    const named = [...paths].filter(isNamed);
    if (named.length > 1)
      throw new CrError(`"${typed}" matches ${named.length} paths`, [
        ...named.slice(0, 20).map((path) => `  ${path}`),
        'Give one of them in full.',
      ]);
    if (named.length === 1) return atOrUnder(entries, new Set(named));
  }
  return isGlob(wanted) ? atOrUnder(entries, new Set([...paths].filter(await globTest(wanted)))) : [];
}

const IN_PASTED_PATH = new RegExp(`^(?:/|[a-z]:).*?[\\\\/]${UUID}[\\\\/]`, 'i');

const cleaned = (typed: string): string => typed.replace(IN_PASTED_PATH, '').replace(/^(\.\/)+|\/+$/g, '');

function atOrUnder(entries: Entry[], paths: Set<string>): Entry[] {
  const isCovered = (path: string): boolean => path !== '' && (paths.has(path) || isCovered(parentOf(path)));
  return entries.filter(({ path }) => isCovered(path));
}
