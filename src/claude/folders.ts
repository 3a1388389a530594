import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError } from '../base/errors.ts';
import { lstatIfPresent, namesIn, PRIVATE_DIR } from '../base/files.ts';
import { isSessionId, tempRootOf } from './paths.ts';

/** Why a folder cannot be trusted, if it exists and cannot. Claude Code refuses such a temp root too. */
export function distrustOf(dir: string): string | undefined {
  const stats = lstatIfPresent(dir);
  if (!stats) return undefined;
  if (stats.isSymbolicLink()) return `${dir} is a symbolic link`;
  if (!stats.isDirectory()) return `${dir} is not a folder`;
  return process.getuid && stats.uid !== process.getuid() ? `${dir} belongs to another user` : undefined;
}

export function assertTrusted(dir: string): void {
  const problem = distrustOf(dir);
  if (problem)
    throw new CrError(`refusing to use the temp folder: ${problem}`, [
      'Remove it, or set CLAUDE_CODE_TMPDIR to a folder of your own.',
    ]);
}

const levelsOf = (home: string): string[] => [tempRootOf(home), path.dirname(home), home];

export const isTrustedFolder = (home: string): boolean =>
  bestEffort(() => levelsOf(home).every((dir) => !distrustOf(dir))) ?? false;

/** Whether a path, which may come from a manifest, has the form of this user's folder for this session. */
export const looksLikeLiveFolder = (dir: string, id: string): boolean =>
  dir === path.resolve(dir) &&
  path.basename(dir).toLowerCase() === id &&
  ['claude', `claude-${process.getuid?.()}`].includes(path.basename(tempRootOf(dir)));

/** Each level is checked after it is made, since anybody can get there first in a shared temp folder. */
export function makeLiveFolder(home: string): void {
  for (const dir of levelsOf(home)) {
    assertTrusted(dir);
    fs.mkdirSync(dir, PRIVATE_DIR);
    assertTrusted(dir);
  }
}

/** The folders of one session, under any slug. */
export const findLiveFolders = (roots: string[], id: string): string[] =>
  slugDirs(roots)
    .map((dir) => path.join(dir, id))
    .filter((home) => fs.existsSync(home) && isTrustedFolder(home));

/** Every session's folders, by id. */
export function findAllLiveFolders(
  roots: string[],
  isWanted: (slug: string) => boolean = () => true,
): Map<string, string[]> {
  const homes = new Map<string, string[]>();
  for (const dir of slugDirs(roots).filter((slugDir) => isWanted(path.basename(slugDir)))) {
    for (const name of bestEffort(() => namesIn(dir).filter(isSessionId)) ?? []) {
      const id = name.toLowerCase();
      homes.set(id, [...(homes.get(id) ?? []), path.join(dir, name)]);
    }
  }
  return homes;
}

const slugDirs = (roots: string[]): string[] =>
  roots.flatMap(
    (root) => bestEffort(() => (distrustOf(root) ? [] : namesIn(root).map((slug) => path.join(root, slug)))) ?? [],
  );
