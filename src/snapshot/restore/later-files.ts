import type { Omission } from '../../base/errors.ts';
import { amend, withPin } from '../../store/amend.ts';
import { entriesAt, isCurrent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { type Manifest, readHead } from '../../store/manifest.ts';
import { withdraw } from '../save/commit/reconcile.ts';
import { sidecarsOf } from '../sqlite-and-git.ts';
import { isDatabase, mayBeDatabase } from './databases.ts';
import { lookAt } from './live-content.ts';
import type { Placed } from './plan.ts';
import { onlyPackedRefs } from './repositories.ts';

/**
 * A database or a repository that was restored from `manifest` is about to be the current one. The sidecars and loose
 * refs that the newest snapshot has for its later self must stop being current first, or the next restore would add them.
 */
export async function withdrawLaterFiles(
  history: History,
  manifest: Manifest,
  root: string,
  { placed, failed }: { placed: Placed[]; failed: Omission[] },
): Promise<void> {
  const entries = placed.map(({ entry }) => entry);
  const databases = entries.filter(mayBeDatabase);
  const refs = [...(await onlyPackedRefs(history, manifest, entries)).values()].flat();
  if (databases.length + refs.length === 0) return;
  const { entries: newest } = await history.listing(readHead(history.sessionStore).manifest);
  const stillOwed = new Set(failed.map(({ path }) => path));
  const isLeftOut = (path: string): boolean =>
    entriesAt(newest, path).some(isCurrent) && !stillOwed.has(path) && !lookAt(root, path);
  const later = refs.filter(isLeftOut);
  for (const database of databases) {
    const sidecars = sidecarsOf(database.path).filter(isLeftOut);
    if (sidecars.length > 0 && (await isDatabase(history, database))) later.push(...sidecars);
  }
  if (later.length === 0) return;
  await amend(history.sessionStore, {}, async (base) => ({
    entries: withdraw(base.entries, new Set(later), Date.now()),
    fields: { cause: 'restore', pinned: withPin(base.manifest) },
  }));
}
