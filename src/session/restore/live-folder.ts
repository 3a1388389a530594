import fs from 'node:fs';
import { bestEffort, messageOf } from '../../base/errors.ts';
import { removeFile, rename, uniqueSuffix } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { isAtOrUnder, OWN_PREFIX } from '../../base/names.ts';
import { roomIn } from '../../base/space.ts';
import { isSubagentOutput, localTarget } from '../../claude/conversation.ts';
import { expiresByMtime, tempRootOf } from '../../claude/paths.ts';
import { assertTrusted, makeLiveFolder } from '../../claude/temp-folders.ts';
import { plantMarker } from '../../snapshot/marker.ts';
import { type RestoreRequest, type RestoreResult, restore } from '../../snapshot/restore/restore.ts';
import type { Entry } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import type { Context } from '../context.ts';
import { savesConversations } from '../conversation/conversation.ts';
import { recordRestore } from '../save.ts';

export interface FolderRestore extends Omit<RestoreRequest, 'root' | 'minFreeSpace' | 'isFreshened'> {
  /** The claude that will use the folder is running, and did not make these files itself. */
  hasStarted?: boolean;
}

/** Restores into a live folder of session `id`, which for a fork is not the session that `history` belongs to. */
export async function restoreIntoLiveFolder(
  context: Context,
  id: string,
  folder: string,
  history: History,
  request: FolderRestore,
): Promise<RestoreResult> {
  if (request.dryRun) assertTrusted(tempRootOf(folder));
  else {
    makeLiveFolder(folder);
    // Before the files, so that a cleaner that takes any of them takes it too.
    plantMarker(folder);
  }
  const result = await restore(history, {
    ...request,
    root: folder,
    entries: request.entries.map((entry) => withLocalTarget(context, entry)),
    minFreeSpace: context.config.minFreeSpace,
    isFreshened: expiresByMtime,
  });
  if (request.dryRun) return result;

  // The files are back, so a store that cannot be written is no failure of the restore.
  try {
    await recordRestore(context, id, folder, result, history);
  } catch (error) {
    log(`recording the restore of ${id} failed: ${messageOf(error)}`);
  }
  if (request.hasStarted && savesConversations(context))
    for (const link of result.written.filter(isSubagentLink)) replaceByCopy(context, folder, link);
  return result;
}

const isSubagentLink = ({ type, path }: Entry): boolean => type === 'link' && isSubagentOutput(path);

/** A subagent's link points into a conversation, which may lie somewhere else by now. */
function withLocalTarget({ configDir }: Context, entry: Entry): Entry {
  const target = isSubagentLink(entry) ? localTarget(configDir, entry.target ?? '') : undefined;
  return target && target !== entry.target ? { ...entry, target, seen: [] } : entry;
}

/** Claude refuses to read a task's output through a link that appeared while it ran, and reads a plain file. */
function replaceByCopy({ configDir, config }: Context, folder: string, link: Entry): void {
  const source = localTarget(configDir, link.target ?? '');
  const temp = `${folder}/${OWN_PREFIX}copy-${uniqueSuffix()}`;
  bestEffort(() => {
    if (!source || !fs.lstatSync(source).isFile() || fs.statSync(source).size > roomIn(folder, config.minFreeSpace))
      return;
    fs.copyFileSync(source, temp, fs.constants.COPYFILE_EXCL);
    rename(temp, `${folder}/${link.path}`);
  });
  bestEffort(() => removeFile(temp));
}

export const under =
  (folder: string) =>
  ({ path }: { path: string }): boolean =>
    isAtOrUnder(path, folder);
