// Puts a saved conversation back where claude finds it.

import fs from 'node:fs';
import path from 'node:path';
import { CrError, isExpected, messageOf, type Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { realPath } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { isSamePlace } from '../../base/places.ts';
import { conversationMounts, isConversationPath, jobMount, TRANSCRIPT } from '../../claude/conversation.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { slugOf, transcriptFolderName } from '../../claude/paths.ts';
import { configDirOf, findTranscript, followed, spellingIn, transcriptPath } from '../../claude/transcripts.ts';
import { entryOf, type LiveEntry, sameStamp } from '../../snapshot/live-entry.ts';
import { holdsContent, liveBlocks, lookAt } from '../../snapshot/restore/live-content.ts';
import { recordAttached } from '../../snapshot/save/record-restore.ts';
import { amend, withPin } from '../../store/amend.ts';
import type { Draft } from '../../store/draft.ts';
import { ATTACHED_FOLDER, type Entry, isCurrent, sightingIn, totalsOf } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { mayBeOpen } from '../running.ts';
import { currentTranscript, hasSavedConversation, transcriptIn } from './conversation.ts';
import { type MountOptions, olderVersionsIn, removeStaleFrom, restoreMount, type SavedConversation } from './mounts.ts';
import { standingOf } from './standing.ts';

export interface ConversationReport {
  /**
   * `restored`: there was no live one. `advanced`: it was behind. `repaired`: it was damaged. `replaced`: by force.
   * `live`: it was left as it is.
   */
  transcript: 'restored' | 'advanced' | 'repaired' | 'replaced' | 'live' | 'absent';
  /** Why a live one that is not the saved one was left. */
  kept?: 'continues' | 'differs' | 'open';
  /** The snapshot with the live one that was repaired or replaced. */
  beforeForce?: number;
  files: number;
  failed: Omission[];
}

interface Options {
  /** Only this part of the listing comes back. */
  under?: string;
  /** Replaces any live transcript that claude does not have open, after saving it. */
  force?: boolean;
  dryRun?: boolean;
  onProgress?: Progress;
}

export const wasPutBack = ({ transcript }: ConversationReport): boolean =>
  transcript !== 'live' && transcript !== 'absent';

/** Brings back what is missing of a session's conversation and of its job's files. The caller holds the session's lock. */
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

/** Goes back to an older snapshot's conversation. It becomes the current one, or the next resume would undo that. */
export async function returnToConversation(context: Context, id: string, old: SavedConversation, options: Options) {
  const report = await placeConversation(context, id, old, context.cwd, options);
  if (!wasPutBack(report) || options.dryRun) return report;
  const file = followed(transcriptPlace(context, id, old.manifest, context.cwd));
  await amend(storeOf(context, id), context.config, async ({ draft, manifest, entries }) => ({
    entries: [...entries.filter(({ path }) => path !== TRANSCRIPT), await stored(draft, file)],
    fields: { cause: 'restore', saved: 'attached', pinned: withPin(manifest) },
  }));
  return report;
}

export async function placeConversation(
  context: Context,
  id: string,
  saved: SavedConversation,
  cwd: string,
  { force, dryRun, onProgress }: Options = {},
): Promise<ConversationReport> {
  const { configDir, config } = context;
  const place = transcriptPlace(context, id, saved.manifest, cwd);
  // A claude that has the session open would go on writing to the file that was replaced.
  const isOpen = mayBeOpen(context, id);
  const { outcome, kept, live } = await decide(saved, followed(place), isOpen, force);
  const mayReplace = outcome !== 'live' && !isOpen;
  const report: ConversationReport = { transcript: live ? 'live' : 'absent', kept, files: 0, failed: [] };
  const mounts = [
    jobMount(configDir, id),
    ...conversationMounts(configDir, id, place, metadataOf(saved.manifest).plan),
  ];
  const placed = new Set<string>();
  // The transcript goes last: once it is there, claude offers the session.
  for (const mount of mounts) {
    const isTranscript = mount.path === TRANSCRIPT;
    const replace: MountOptions['replace'] = isTranscript
      ? async (difference) => sameStamp(difference.live, live)
      : olderVersionsIn(mount, saved);
    try {
      if (!isOpen && !dryRun && !mount.isFile) await removeStaleFrom(mount, saved);
      if (isTranscript && !dryRun && (outcome === 'repaired' || outcome === 'replaced'))
        report.beforeForce = await saveDisplaced(context, id, mount.file);
      const options = { minFreeSpace: config.minFreeSpace, dryRun, onProgress };
      const { written, failed } = await restoreMount(mount, saved, mayReplace ? { ...options, replace } : options);
      for (const entry of written) placed.add(entry.path);
      report.files += totalsOf(written).files;
      report.failed = report.failed.concat(failed);
      if (isTranscript && written.length > 0) report.transcript = outcome;
    } catch (error) {
      if (!isExpected(error)) throw error;
      report.failed.push({ path: mount.file, reason: messageOf(error) });
    }
  }
  // The files are back, so a store that cannot be written is no failure of the restore.
  const unsighted = saved.entries.filter((entry) => isCurrent(entry) && placed.has(entry.path) && !entry.seen.length);
  if (unsighted.length > 0 && !dryRun && !context.savesNothing)
    await recordAttached(storeOf(context, id), unsighted, config).catch((error) =>
      log(`recording the restore of ${id} failed: ${messageOf(error)}`),
    );
  return report;
}

/**
 * Where a session's transcript is, or would be put. It returns to its old folder, because its rows name tool results by
 * absolute path and claude resumes an id from any directory. A live one is never given a twin: claude finds neither.
 */
function transcriptPlace(context: Context, id: string, manifest: Manifest, cwd: string): string {
  const metadata = metadataOf(manifest);
  const { transcript: before } = metadata;
  const folder =
    before && isSamePlace(configDirOf(before), context.configDir)
      ? path.basename(path.resolve(before, '..'))
      : transcriptFolderName(context.env, slugOf(realPath(cwd)));
  return currentTranscript(context, id, metadata) ?? transcriptPath(context.configDir, folder, spellingIn(before, id));
}

interface Decision extends Pick<ConversationReport, 'kept'> {
  outcome: ConversationReport['transcript'];
  live?: LiveEntry;
}

async function decide(saved: SavedConversation, file: string, isOpen: boolean, force = false): Promise<Decision> {
  const { history, entries } = saved;
  const live = fs.existsSync(file) ? lookAt(path.dirname(file), path.basename(file)) : undefined;
  if (!live) return { outcome: 'restored' };
  const current = transcriptIn(entries);
  // The bytes are compared, since a crash can zero a file and leave its size and times.
  if (!current || (await holdsContent(path.dirname(file), live, current))) return { outcome: 'live', live };
  if (isOpen) return { outcome: 'live', kept: 'open', live };
  const held = entries.find((entry) => entry.path === TRANSCRIPT && sightingIn(entry, ATTACHED_FOLDER));
  const standing = await standingOf({ history, file, live, held, current });
  if (standing === 'behind') return { outcome: 'advanced', live };
  if (standing === 'damaged') return { outcome: 'repaired', live };
  return force ? { outcome: 'replaced', live } : { outcome: 'live', kept: standing, live };
}

/** Returns the snapshot that shows the live transcript when it is asked for by number. */
async function saveDisplaced(context: Context, id: string, file: string): Promise<number | undefined> {
  const options = { minFreeSpace: context.config.minFreeSpace, reuse: false };
  const saved = await amend(storeOf(context, id), options, async ({ draft, manifest, entries }) => ({
    entries: [...entries, { ...(await stored(draft, file)), seen: [], state: 'displaced' }],
    fields: { cause: 'before force', pinned: withPin(manifest, draft.number) },
  }));
  return saved?.number;
}

async function stored(draft: Draft, file: string): Promise<Entry> {
  const live = lookAt(path.dirname(file), path.basename(file));
  const chunks: string[] = [];
  for await (const block of live ? liveBlocks(path.dirname(file), live) : [])
    chunks.push(...(await draft.addBlock(block)));
  if (!live || !sameStamp(live, lookAt(path.dirname(file), live.path))) throw new CrError('it changed as it was saved');
  return entryOf({ ...live, path: TRANSCRIPT }, ATTACHED_FOLDER, chunks);
}
