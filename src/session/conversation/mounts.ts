// Writes saved entries to one of the places in claude/conversation.ts, and nowhere else, whatever a listing names.

import fs from 'node:fs';
import path from 'node:path';
import { ifExpected, type Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { PRIVATE_DIR } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { isAppendOnly, isConversationPath, type Mount } from '../../claude/conversation.ts';
import { lookAt } from '../../snapshot/restore/live-content.ts';
import { removeStaleCopies, savedVersionOf, versionFinder } from '../../snapshot/restore/older-versions.ts';
import type { Difference } from '../../snapshot/restore/plan.ts';
import { restore } from '../../snapshot/restore/restore.ts';
import { ATTACHED_FOLDER, type Entry, isCurrent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { beginsWith } from './prefix.ts';

/** Attached entries, and the snapshot that they come from. */
export interface SavedConversation {
  history: History;
  manifest: Manifest;
  entries: Entry[];
}

export interface MountOptions {
  /** Which live files give way. Unset, only what is missing is written. */
  replace?: (difference: Difference) => Promise<boolean>;
  minFreeSpace?: number;
  dryRun?: boolean;
  onProgress?: Progress;
}

/** `written` have the paths of the listing. */
export async function restoreMount(
  mount: Mount,
  { history, manifest, entries }: SavedConversation,
  { replace, ...options }: MountOptions,
): Promise<{ written: Entry[]; failed: Omission[] }> {
  const root = path.dirname(mount.file);
  const current = entries.filter(isCurrent).map((entry) => ({ ...entry, mode: privateMode(entry) }));
  const inMount = entriesIn(mount, current);
  // Comparing what is there would read the whole conversation at every resume.
  const wanted = replace ? inMount : inMount.filter((entry) => !lookAt(root, entry.path));
  if (wanted.length === 0) return { written: [], failed: [] };

  if (!options.dryRun) fs.mkdirSync(root, PRIVATE_DIR);
  const { written, failed } = await restore(history, {
    ...options,
    root,
    manifest,
    entries: wanted,
    replace: replace ?? 'nothing',
    // Claude's clean-up goes by each file's mtime, and would take them again in the very run that resumes.
    isFreshened: () => true,
    // With its new time, a transcript that a power cut shortened would pass for one that the user had trimmed.
    isSynced: mount.isFile,
  });
  return {
    written: written.map((entry) => ({ ...entry, path: listedPath(mount, entry) })),
    failed: failed.map((omission) => ({ ...omission, path: path.join(root, omission.path) })),
  };
}

/** For `replace`: the side files that have nothing of their own. */
export function olderVersionsIn(mount: Mount, { history, manifest }: SavedConversation): MountOptions['replace'] {
  const root = path.dirname(mount.file);
  const versionsOf = versionFinder(history, manifest, 'attached');
  return async ({ entry, live, hasContent }) => {
    const listed = listedPath(mount, entry);
    if (hasContent) return false;
    if (isAppendOnly(listed)) {
      if (live.type !== 'file' || live.size >= entry.size) return false;
      const start = fs.createReadStream(path.join(root, entry.path));
      return beginsWith(history.content(entry), start).catch(ifExpected(false));
    }
    // Any saved version will do, whatever its time, since a restore gave the live file a new one.
    const versions = (await versionsOf(listed)).map((version) => ({ ...version, mtime: live.mtime }));
    return (await savedVersionOf(history, root, live, versions)) !== undefined;
  };
}

export const removeStaleFrom = (mount: Mount, { history, entries }: SavedConversation): Promise<void> =>
  removeStaleCopies(history, path.dirname(mount.file), ATTACHED_FOLDER, entriesIn(mount, entries));

/** With the paths that they have in the folder that holds the mount. */
const entriesIn = (mount: Mount, entries: Entry[]): Entry[] =>
  entries
    .filter((entry) => isAtOrUnder(entry.path, mount.path) && isAllowed(mount, entry))
    .map((entry) => ({ ...entry, path: path.basename(mount.file) + entry.path.slice(mount.path.length) }));

const listedPath = (mount: Mount, entry: Entry): string =>
  mount.path + entry.path.slice(path.basename(mount.file).length);

/** Claude writes to these places, so a link among them could make it write anywhere. A job's files are the agent's. */
function isAllowed(mount: Mount, { path, type }: Entry): boolean {
  if (mount.isFile) return path === mount.path && type === 'file';
  return path === mount.path ? type === 'dir' : type !== 'link' || !isConversationPath(path);
}

const privateMode = ({ path, type, mode }: Entry): number =>
  isConversationPath(path) ? (type === 'dir' ? 0o700 : (mode & 0o755) | 0o600) : mode;
