import { messageOf } from '../base/errors.ts';
import { log } from '../base/log.ts';
import { isAtOrUnder } from '../base/names.ts';
import { assertTrusted, makeLiveFolder } from '../claude/folders.ts';
import { expiresByMtime, tempRootOf } from '../claude/paths.ts';
import { plantMarker } from '../snapshot/marker.ts';
import { type RestoreRequest, type RestoreResult, restore } from '../snapshot/restore/restore.ts';
import type { History } from '../store/history.ts';
import type { Context } from './context.ts';
import { saveSession } from './save.ts';

export type FolderRestore = Omit<RestoreRequest, 'root' | 'minFreeSpace' | 'isFreshened'>;

/** Restores into a live folder of session `id`, which for a fork is not the session that `history` belongs to. */
export async function restoreIntoLiveFolder(
  context: Context,
  id: string,
  home: string,
  history: History,
  fill: FolderRestore,
): Promise<RestoreResult> {
  if (fill.dryRun) assertTrusted(tempRootOf(home));
  else {
    makeLiveFolder(home);
    // Before the files, so that a cleaner that takes any of them takes it too.
    plantMarker(home);
  }
  const { minFreeSpace } = context.config;
  const result = await restore(history, { ...fill, root: home, minFreeSpace, isFreshened: expiresByMtime });
  if (fill.dryRun) return result;

  // Recording what is there now spares the next save from reading it, and lets it tell a deletion from a gap.
  const entries = new Map([...result.identical, ...result.written].map((entry) => [entry.path, entry]));
  await saveSession(context, id, {
    cause: 'restore',
    homes: [home],
    lookOnly: true,
    placed: { dir: home, entries },
    history,
  }).catch((error) => log(`recording the restore of ${id} failed: ${messageOf(error)}`));
  return result;
}

export const under =
  (folder: string) =>
  ({ path }: { path: string }): boolean =>
    isAtOrUnder(path, folder);
