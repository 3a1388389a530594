import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError } from '../base/errors.ts';
import { lstatIfPresent, namesIn, PRIVATE_DIR, readableNamesIn, realPath } from '../base/files.ts';
import { isSessionId, tempRootOf, tempSlugOf } from './paths.ts';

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

const levelsOf = (folder: string): string[] => [tempRootOf(folder), path.dirname(folder), folder];

export const isTrustedFolder = (folder: string): boolean =>
  bestEffort(() => levelsOf(folder).every((dir) => !distrustOf(dir))) ?? false;

/** Whether a path, which may come from a manifest, has the form of this user's folder for this session. */
export const looksLikeLiveFolder = (dir: string, id: string): boolean =>
  dir === path.resolve(dir) &&
  path.basename(dir).toLowerCase() === id &&
  ['claude', `claude-${process.getuid?.()}`].includes(path.basename(tempRootOf(dir)));

/** Each level is checked after it is made, since anybody can get there first in a shared temp folder. */
export function makeLiveFolder(folder: string): void {
  for (const dir of levelsOf(folder)) {
    assertTrusted(dir);
    fs.mkdirSync(dir, PRIVATE_DIR);
    assertTrusted(dir);
  }
}

/** Where a folder has many spellings, this is the disk's own, so that it does not count as several. */
export function asOnDisk(folder: string): string {
  if (process.platform === 'linux') return folder;
  // A link among its own three levels is not followed: it must stay in sight, to be refused.
  return isTrustedFolder(folder) ? realPath(folder) : folder;
}

/** The folder that claude uses for a session of the project `slug`. Older Windows builds did not hash the slug. */
export function liveFolderIn(root: string, slug: string, id: string): string {
  const [usual, plain] = [path.join(root, tempSlugOf(slug), id), path.join(root, slug, id)];
  return asOnDisk(usual !== plain && !fs.existsSync(usual) && fs.existsSync(plain) ? plain : usual);
}

let listed: { roots: string; folders: Map<string, string[]> } | undefined;

/** For work on many sessions: until it ends, `findLiveFolders` answers from one listing, and misses newer folders. */
export async function withLiveFoldersListed<T>(roots: string[], work: () => T | Promise<T>): Promise<T> {
  const outer = listed;
  listed = { roots: roots.join('\0'), folders: findAllLiveFolders(roots) };
  try {
    return await work();
  } finally {
    listed = outer;
  }
}

/** The folders of one session, under any slug. */
export function findLiveFolders(roots: string[], id: string): string[] {
  const candidates =
    listed?.roots === roots.join('\0')
      ? (listed.folders.get(id) ?? [])
      : slugDirs(roots).map((dir) => path.join(dir, id));
  return candidates.filter((folder) => fs.existsSync(folder) && isTrustedFolder(folder));
}

/** Every session's folders, by id. */
export function findAllLiveFolders(
  roots: string[],
  isWanted: (slug: string) => boolean = () => true,
): Map<string, string[]> {
  const folders = new Map<string, string[]>();
  for (const dir of slugDirs(roots).filter((slugDir) => isWanted(path.basename(slugDir)))) {
    for (const name of readableNamesIn(dir).filter(isSessionId)) {
      const id = name.toLowerCase();
      folders.set(id, [...(folders.get(id) ?? []), path.join(dir, name)]);
    }
  }
  return folders;
}

const slugDirs = (roots: string[]): string[] =>
  roots.flatMap(
    (root) => bestEffort(() => (distrustOf(root) ? [] : namesIn(root).map((slug) => path.join(root, slug)))) ?? [],
  );
