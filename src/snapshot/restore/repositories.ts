// Git removes a loose ref when it packs or deletes it, and MERGE_HEAD when the merge is done. Put back after that,
// either would turn the repository's time back.
import { entriesAt, isCurrent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { isGitState, repositoryOf } from '../sqlite-and-git.ts';
import { holdsContent, lookAt } from './live-content.ts';
import { type Plan, withhold } from './plan.ts';

/** One of these changes with every commit, checkout or packing of refs. */
const SIGNS = ['packed-refs', 'HEAD', 'logs/HEAD'];

/** The folder whose refs or state `path` is part of, which for a submodule lies inside `.git`. Empty for other paths. */
const gitDirOf = (path: string): string =>
  isGitState(path) ? (/^(.+?)(\/logs)?\/refs\//s.exec(path)?.[1] ?? repositoryOf(path) ?? '') : '';

/** Takes out of `plan` the refs that are missing from a repository that has changed since the snapshot. */
export async function planRepositories(history: History, manifest: Manifest, plan: Plan, root: string): Promise<void> {
  if (!plan.missing.some(({ path }) => plan.folders.has(repositoryOf(path) ?? ''))) return;
  const { entries } = await history.listing(manifest);
  const changed = new Set<string>();
  for (const gitDir of new Set(plan.missing.map(({ path }) => gitDirOf(path)))) {
    if (!plan.folders.has(gitDir)) continue;
    for (const path of SIGNS.map((name) => `${gitDir}/${name}`).filter((sign) => !plan.replacing.has(sign))) {
      const [live, saved] = [lookAt(root, path), entriesAt(entries, path).find(isCurrent)];
      if (live && !(saved && (await holdsContent(root, live, saved)))) changed.add(gitDir);
    }
  }
  // Git takes a repository without a `refs` folder for none at all, but an empty `rebase-merge` for a rebase.
  withhold(plan, ({ path, type }) =>
    changed.has(gitDirOf(path)) && !(type === 'dir' && path.includes('/refs/'))
      ? 'its repository has changed since the snapshot'
      : undefined,
  );
}
