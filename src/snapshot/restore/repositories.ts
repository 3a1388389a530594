// Git removes a loose ref when it packs or deletes it, and MERGE_HEAD when the merge is done. Put back after that,
// either would turn the repository's time back.
import { text } from 'node:stream/consumers';
import { ifExpected } from '../../base/errors.ts';
import { isContainedPath, parentOf } from '../../base/names.ts';
import { type Entry, entriesAt, isCurrent } from '../../store/entry.ts';
import { type History, treeAsTaken } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { isGitState, repositoryOf } from '../sqlite-and-git.ts';
import { holdsContent, lookAt, lookWithoutLinks } from './live-content.ts';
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

/** For each `packed-refs` among `entries`, the loose refs that the snapshot lacks and that would hide what it says. */
export async function onlyPackedRefs(history: History, manifest: Manifest, entries: Entry[]) {
  const refs = new Map<string, string[]>();
  const files = entries.filter(({ path, type }) => type === 'file' && path.endsWith('/packed-refs'));
  if (files.length === 0) return refs;
  const { entries: listed } = await history.listing(manifest);
  const loose = new Set(entries.map(({ path }) => path).filter((path) => path.includes('/refs/')));
  const isLacking = (path: string): boolean =>
    isContainedPath(path) && !loose.has(path) && treeAsTaken(entriesAt(listed, path)).length === 0;
  for (const packed of files) {
    const lines = await text(history.content(packed)).catch(ifExpected(''));
    const names = [...lines.matchAll(/^[0-9a-f]{40,64} (refs\/.+)$/gm)].map(([, name]) => name);
    refs.set(packed.path, names.map((name) => `${parentOf(packed.path)}/${name}`).filter(isLacking));
  }
  return refs;
}

/** Going back by force, such refs are removed. Newer branches and objects do no harm, and stay. */
export async function planRemovalOfRefs(history: History, manifest: Manifest, plan: Plan, root: string): Promise<void> {
  const arriving = plan.missing.concat(plan.identical.map(({ entry }) => entry));
  for (const [packed, refs] of await onlyPackedRefs(history, manifest, arriving)) {
    const hiding = refs.flatMap((path) => lookWithoutLinks(root, path) ?? []).filter(({ type }) => type === 'file');
    for (const live of hiding) plan.replacing.set(live.path, live);
    if (hiding.length > 0) plan.units.push([packed, ...hiding.map(({ path }) => path)]);
  }
}
