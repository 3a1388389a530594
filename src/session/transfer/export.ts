import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../../base/clock.ts';
import { CrError, isExpected, type Omission, reasonOf } from '../../base/errors.ts';
import { lstatIfPresent, namesIn } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { conversationMounts, exportedNameOf, isConversationPath, JOB, TRANSCRIPT } from '../../claude/conversation.ts';
import { metadataOf, readMetadata, type SessionMetadata } from '../../claude/metadata.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { type ExportContents, type ExportedExtra, exportable } from '../../snapshot/archive/export.ts';
import { digestOf } from '../../snapshot/archive/index-file.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { type Manifest, readHead } from '../../store/manifest.ts';
import type { Context } from '../context.ts';
import { isExpired } from '../conversation/conversation.ts';

interface ConversationFile {
  /** As in a listing. */
  path: string;
  content(size?: number): AsyncIterable<Buffer> | Iterable<Buffer>;
}

interface Source {
  history: History;
  manifest?: Manifest;
  tree: Entry[];
  /** Set for a snapshot that the user picked, whose own conversation is then meant. */
  treeOf?: (listing: Entry[]) => Entry[];
}

export const asOmission = (pending: string): Omission => ({
  path: pending,
  reason: 'its last save had not come to it',
});

/** What goes into an export: a tree, a background job's files and, if asked for, the conversation. */
export async function planExport(
  context: Context,
  source: Source,
  withConversation = false,
): Promise<Required<ExportContents>> {
  const { history, manifest, tree, treeOf = (listing) => listing.filter(isCurrent) } = source;
  const attached = treeOf((await history.listing(manifest, 'attached')).entries);
  const job = attached.filter((entry) => isAtOrUnder(entry.path, JOB));
  const { entries, skipped: damaged } = await exportable(history, [...job, ...tree]);
  const conversation = withConversation ? await conversationToExport(context, source, attached) : undefined;
  const unsaved = (manifest?.skipped ?? [])
    .filter(({ path }) => !isConversationPath(path))
    .map((skip) => ({ ...skip, reason: `its last save left it out: ${skip.reason}` }));
  const { title, titleRank, project, plan } = conversation?.metadata ?? metadataOf(manifest);
  const deleted = (await history.listing(manifest)).entries.filter(({ state }) => state === 'deleted');
  return {
    about: { title, titleRank, project, plan },
    entries,
    extras: conversation?.extras ?? [],
    skipped: [...damaged, ...unsaved, ...(conversation?.skipped ?? [])],
    pending: manifest?.pending?.filter((path) => !isConversationPath(path)) ?? [],
    deleted: deleted.map(({ path, mtime, deletedAt = 0 }) => ({ path, mtime, deletedAt })),
    time: manifest?.time ?? clock.now(),
  };
}

async function conversationToExport(
  context: Context,
  { history, manifest, treeOf }: Source,
  attached: Entry[],
): Promise<{ extras: ExportedExtra[]; skipped: Omission[]; metadata: SessionMetadata }> {
  const { id } = history.sessionStore;
  const transcript = treeOf ? undefined : findTranscript(context.configDir, id);
  const metadata = readMetadata(transcript, id, metadataOf(manifest));
  const files = transcript
    ? conversationMounts(context.configDir, id, transcript, metadata.plan).flatMap(liveFiles)
    : savedFiles(context, history, attached);
  if (!files.some((file) => file.path === TRANSCRIPT))
    throw new CrError(`session ${id} has no transcript ${treeOf ? `in snapshot ${manifest?.number}` : 'any more'}`, [
      'Export it without --with-transcript.',
    ]);
  const extras: ExportedExtra[] = [];
  const skipped: Omission[] = [];
  for (const { path, content } of files) {
    try {
      const { size, sha256 } = await digestOf(content());
      extras.push({ name: exportedNameOf(path, id), size, sha256, content: () => content(size) });
    } catch (error) {
      if (path === TRANSCRIPT || !isExpected(error)) throw error;
      skipped.push({ path, reason: reasonOf(error) });
    }
  }
  return { extras, skipped, metadata };
}

/** Links are not followed. `size` leaves out what a running session has added since the file was measured. */
function liveFiles({ path: listed, file }: { path: string; file: string }): ConversationFile[] {
  const stats = lstatIfPresent(file);
  if (stats?.isDirectory())
    return namesIn(file).flatMap((name) => liveFiles({ path: `${listed}/${name}`, file: path.join(file, name) }));
  const content = (size = Number.POSITIVE_INFINITY) => (size > 0 ? fs.createReadStream(file, { end: size - 1 }) : []);
  return stats?.isFile() ? [{ path: listed, content }] : [];
}

function savedFiles(context: Context, history: History, attached: Entry[]): ConversationFile[] {
  // All versions of a conversation expire together, with the newest.
  const { manifest } = readHead(history.sessionStore);
  if (!manifest || isExpired(context, manifest)) return [];
  return attached
    .filter((entry) => entry.type === 'file' && isConversationPath(entry.path))
    .map((entry) => ({ path: entry.path, content: () => history.content(entry) }));
}
