// Puts a saved conversation back where claude finds it. Only the mounts of claude/conversation.ts are ever written to,
// whatever a listing names.

import fs from 'node:fs';
import path from 'node:path';
import { ifExpected, isExpected, messageOf, type Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { PRIVATE_DIR, realPath } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { isSamePlace } from '../../base/places.ts';
import {
  conversationMounts,
  isAppendOnly,
  isConversationPath,
  jobMount,
  type Mount,
  TRANSCRIPT,
} from '../../claude/conversation.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { slugOf, slugOfFolder } from '../../claude/paths.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { configDirOf, findTranscript, spellingIn, transcriptPath } from '../../claude/transcripts.ts';
import { lookAt } from '../../snapshot/restore/live-content.ts';
import { removeStaleCopies, savedVersionOf, versionFinder } from '../../snapshot/restore/older-versions.ts';
import type { Difference, Placed } from '../../snapshot/restore/plan.ts';
import { restore } from '../../snapshot/restore/restore.ts';
import { recordAttached } from '../../snapshot/save/record-restore.ts';
import { ATTACHED_FOLDER, type Entry, isCurrent, totalsOf } from '../../store/entry.ts';
import { type History, openNewest } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { hasSavedConversation, transcriptIn } from './conversation.ts';
import { beginsWith } from './prefix.ts';

export interface ConversationReport {
  /** `advanced`: the live one was the start of the saved one. `live`: it was left as it is. */
  transcript: 'restored' | 'advanced' | 'live' | 'absent';
  files: number;
  failed: Omission[];
}

interface Options {
  /** Only this part of the listing comes back. */
  under?: string;
  dryRun?: boolean;
  onProgress?: Progress;
}

/** Attached entries, and the snapshot that they come from. */
export interface SavedConversation {
  history: History;
  manifest: Manifest;
  entries: Entry[];
}

/** Brings back what is missing of a session's conversation and of its job's files. */
export async function restoreConversation(
  context: Context,
  id: string,
  cwd: string,
  options: Options = {},
): Promise<ConversationReport> {
  const { manifest, history, entries } = await openNewest(storeOf(context, id), [], 'attached');
  if (!manifest) return { transcript: findTranscript(context.configDir, id) ? 'live' : 'absent', files: 0, failed: [] };
  const mayReturn = hasSavedConversation(context, manifest);
  const wanted = entries.filter(
    ({ path }) => (mayReturn || !isConversationPath(path)) && isAtOrUnder(path, options.under ?? path),
  );
  return placeConversation(context, id, { history, manifest, entries: wanted }, cwd, options);
}

/**
 * Where a session's transcript is, or would be put. It returns to its old slug, because its rows name tool results by
 * absolute path and claude resumes an id from any directory. A live one is never given a twin: claude finds neither.
 */
function transcriptPlace(context: Context, id: string, manifest: Manifest | undefined, cwd: string): string {
  const { configDir } = context;
  const { transcript: before } = metadataOf(manifest);
  const slug = before && isSamePlace(configDirOf(before), configDir) ? slugOfFolder(before) : slugOf(realPath(cwd));
  return findTranscript(configDir, id) ?? transcriptPath(configDir, slug, spellingIn(before, id));
}

export async function placeConversation(
  context: Context,
  id: string,
  saved: SavedConversation,
  cwd: string,
  options: Options = {},
): Promise<ConversationReport> {
  const { configDir } = context;
  const file = transcriptPlace(context, id, saved.manifest, cwd);
  const wasLive = fs.existsSync(file);
  // A claude that has the session open would go on writing to the file that was replaced.
  const isOpen = liveSessions(configDir).some((session) => session.id === id);
  const isBehind = !wasLive || (!isOpen && (await isStartOfSaved(saved, file)));
  const report: ConversationReport = { transcript: wasLive ? 'live' : 'absent', files: 0, failed: [] };
  // The transcript goes last: once it is there, claude offers the session.
  const mounts = [jobMount(configDir, id), ...conversationMounts(configDir, id, file, metadataOf(saved.manifest).plan)];
  const placed = new Set<string>();
  for (const mount of mounts) {
    try {
      if (!isOpen && !options.dryRun && !mount.isFile)
        removeStaleCopies(saved.history, path.dirname(mount.file), ATTACHED_FOLDER, entriesIn(mount, saved.entries));
      const { written, failed } = await restoreMount(context, mount, saved, {
        ...options,
        mayReplace: isBehind && !isOpen,
      });
      for (const entry of written) placed.add(listedPath(mount, entry));
      report.files += totalsOf(written).files;
      report.failed = report.failed.concat(failed);
      if (mount.path === TRANSCRIPT && written.length > 0) report.transcript = wasLive ? 'advanced' : 'restored';
    } catch (error) {
      if (!isExpected(error)) throw error;
      report.failed.push({ path: mount.file, reason: messageOf(error) });
    }
  }
  // The files are back, so a store that cannot be written is no failure of the restore.
  const unsighted = saved.entries.filter((entry) => isCurrent(entry) && placed.has(entry.path) && !entry.seen.length);
  if (unsighted.length > 0 && !options.dryRun && !context.savesNothing)
    await recordAttached(storeOf(context, id), unsighted, context.config).catch((error) =>
      log(`recording the restore of ${id} failed: ${messageOf(error)}`),
    );
  return report;
}

/** With the paths that they have in the folder that holds the mount. */
const entriesIn = (mount: Mount, entries: Entry[]): Entry[] =>
  entries
    .filter((entry) => isAtOrUnder(entry.path, mount.path) && isAllowed(mount, entry))
    .map((entry) => ({ ...entry, path: path.basename(mount.file) + entry.path.slice(mount.path.length) }));

const listedPath = (mount: Mount, entry: Entry): string =>
  mount.path + entry.path.slice(path.basename(mount.file).length);

async function isStartOfSaved({ history, entries }: SavedConversation, file: string): Promise<boolean> {
  const entry = transcriptIn(entries);
  const live = lookAt(path.dirname(file), path.basename(file));
  return !!entry && !!live && isStartOf(history, file, { entry, live });
}

async function isStartOf(history: History, file: string, { entry, live }: Placed): Promise<boolean> {
  if (live.type !== 'file' || live.size >= entry.size) return false;
  return beginsWith(history.content(entry), fs.createReadStream(file)).catch(ifExpected(false));
}

async function restoreMount(
  { config }: Context,
  mount: Mount,
  { history, manifest, entries }: SavedConversation,
  { mayReplace, ...options }: Options & { mayReplace: boolean },
): Promise<{ written: Entry[]; failed: Omission[] }> {
  const root = path.dirname(mount.file);
  const current = entries.filter(isCurrent).map((entry) => ({ ...entry, mode: privateMode(entry) }));
  const inMount = entriesIn(mount, current);
  // Comparing what is there would read the whole conversation at every resume.
  const wanted = mayReplace ? inMount : inMount.filter((entry) => !lookAt(root, entry.path));
  if (wanted.length === 0) return { written: [], failed: [] };

  const versionsOf = versionFinder(history, manifest, 'attached');
  const isOlder = async ({ entry, live, hasContent }: Difference): Promise<boolean> => {
    const listed = listedPath(mount, entry);
    if (!mayReplace || hasContent) return false;
    if (isAppendOnly(listed)) return isStartOf(history, path.join(root, entry.path), { entry, live });
    // Any saved version will do, whatever its time, since a restore gave the live file a new one.
    const versions = (await versionsOf(listed)).map((version) => ({ ...version, mtime: live.mtime }));
    return (await savedVersionOf(history, root, live, versions)) !== undefined;
  };
  if (!options.dryRun) fs.mkdirSync(root, PRIVATE_DIR);
  const { written, failed } = await restore(history, {
    ...options,
    root,
    manifest,
    entries: wanted,
    replace: isOlder,
    minFreeSpace: config.minFreeSpace,
    // Claude's clean-up goes by each file's mtime, and would take them again in the very run that resumes.
    isFreshened: () => true,
    // With its new time, a transcript that a power cut shortened would pass for one that claude had rewritten.
    isSynced: mount.isFile,
  });
  return { written, failed: failed.map((omission) => ({ ...omission, path: path.join(root, omission.path) })) };
}

/** Claude writes to these places, so a link among them could make it write anywhere. A job's files are the agent's. */
function isAllowed(mount: Mount, { path, type }: Entry): boolean {
  if (mount.isFile) return path === mount.path && type === 'file';
  return path === mount.path ? type === 'dir' : type !== 'link' || !isConversationPath(path);
}

const privateMode = ({ path, type, mode }: Entry): number =>
  isConversationPath(path) ? (type === 'dir' ? 0o700 : (mode & 0o755) | 0o600) : mode;
