// Takes in a session from another machine: its files into the store, and its conversation into claude's folder too.

import fs from 'node:fs';
import { clock } from '../../base/clock.ts';
import { bestEffort, type Omission } from '../../base/errors.ts';
import { removeEmptyFolder } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { JOB, listedPathOf, TRANSCRIPT } from '../../claude/conversation.ts';
import { metadataOf, type SessionMetadata } from '../../claude/metadata.ts';
import { isSessionId, slugOf } from '../../claude/paths.ts';
import { findTranscript, transcriptPath } from '../../claude/transcripts.ts';
import { BadArchiveError } from '../../snapshot/archive/decompress.ts';
import { type Found, readContents, readIndex } from '../../snapshot/archive/import.ts';
import type { ArchiveIndex } from '../../snapshot/archive/index-file.ts';
import { faultOfListing } from '../../snapshot/outside-listing.ts';
import { supersede } from '../../snapshot/save/commit/reconcile.ts';
import { amend, type Base, withPin } from '../../store/amend.ts';
import { type Entry, isAttached, isCurrent } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import type { Manifest } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { hasSavedConversation, transcriptIn } from '../conversation/conversation.ts';
import { forgetConversation } from '../conversation/expiry.ts';
import { prefixTest } from '../conversation/prefix.ts';
import { placeConversation, wasPutBack } from '../conversation/restore.ts';
import { adopt, asLocal } from './adopt.ts';

export interface Imported {
  id: string;
  manifest: Manifest;
  /** Files for which the store already has a newer version. */
  conflicts: Omission[];
  /** Files of this store that it replaced or deleted, and the snapshot that still has them. */
  replaced: string[];
  before?: number;
  /** What the export had to leave out. */
  skipped: Omission[];
  /** What its last save had not come to. */
  pending: string[];
  /** Files of the conversation that could not be put where claude finds them. */
  failed: Omission[];
  transcript: 'imported' | 'kept' | 'absent';
  /** How the archive's transcript stands to the one that was here, if both exist. */
  relation?: Relation;
}

/** `newer`: the one here is its start. `other`: it is shorter, or the two have gone separate ways. */
type Relation = 'newer' | 'same' | 'other';

/**
 * Nothing changes unless the whole archive is sound. `open` gives it from its start each time. `project` is the real
 * path of the session's project here.
 */
export async function importSession(
  context: Context,
  open: () => AsyncIterable<Buffer>,
  project: string,
): Promise<Imported> {
  const found = await readIndex(open(), context.config);
  const { index } = found;
  assertIsOneSession(index);
  const { id, skipped = [], pending = [], deleted = [] } = index;
  const sessionStore = storeOf(context, id);
  let outcome: Pick<Imported, 'conflicts' | 'replaced' | 'before' | 'relation'> = { conflicts: [], replaced: [] };
  const manifest = (await amend(sessionStore, context.config, async (base) => {
    const { files, conversation, relation } = await readArchive(context, found, open(), base);
    const tree = asLocal(context, files).map((entry) => ({ ...entry, state: undefined }));
    const offer = { entries: tree, deleted, skipped, pending };
    const { entries, omissions, conflicts, replaced } = await adopt(base, offer, 'newer');
    outcome = { conflicts, replaced, before: base.manifest?.number, relation };
    const about = importedMetadata(context, index, base.manifest, project, conversation.length > 0);
    return {
      entries: supersede(entries, conversation),
      fields: { cause: 'import', about, pinned: withPin(base.manifest), ...omissions },
    };
    // A refusal may have left the session's folder empty.
  }).finally(() => bestEffort(() => removeEmptyFolder(sessionStore.dir)))) as Manifest;
  if (index.extras.length === 0)
    return { id, manifest, skipped, pending, failed: [], transcript: 'absent', ...outcome };

  const history = new History(sessionStore);
  const { entries } = await history.listing(manifest, 'attached');
  const placed = await placeConversation(context, id, { history, manifest, entries }, project);
  if (context.config.keepConversations === false) await forgetConversation(context, id);
  const isTaken = outcome.relation !== 'other' && wasPutBack(placed);
  const transcript = isTaken ? 'imported' : placed.transcript === 'absent' ? 'absent' : 'kept';
  return { id, manifest, skipped, pending, failed: placed.failed, transcript, ...outcome };
}

function assertIsOneSession({ id, entries, extras }: ArchiveIndex): void {
  if (!isSessionId(id) || id !== id.toLowerCase()) throw new BadArchiveError('its session id is not a UUID');
  const stray =
    extras.find(({ name }) => !listedPathOf(name, id))?.name ??
    entries.find(({ path }) => isAttached(path) && !isAtOrUnder(path, JOB))?.path;
  if (stray) throw new BadArchiveError(`${stray} is no part of the session's conversation`);
}

/** Stores the archive's files, and returns them with the entries of its conversation that are to be current here. */
async function readArchive(context: Context, found: Found, source: AsyncIterable<Buffer>, base: Base) {
  const { id, extras } = found.index;
  const theirs = extras.find(({ name }) => listedPathOf(name, id) === TRANSCRIPT);
  const ours = theirs && (await localTranscript(context, id, base));
  const { entries: files, chunksOf } = await readContents(source, found, base.draft, (name, data) => {
    if (name === theirs?.name) ours?.add(data);
  });
  const mtime = clock.now() * 1000;
  const all = [...chunksOf].map(([{ name, size }, chunks]): Entry => {
    return { path: listedPathOf(name, id) as string, type: 'file', mode: 0o600, mtime, size, chunks, seen: [] };
  });
  const fault = faultOfListing(all, context.config);
  if (fault) throw new BadArchiveError(fault);
  if (!theirs || !ours) return { files, conversation: theirs ? all : [] };
  const relation: Relation = !ours.hasPassed() ? 'other' : theirs.size > ours.size ? 'newer' : 'same';
  const saved = new Set(
    base.entries.filter((entry) => isCurrent(entry) && isAttached(entry.path)).map(({ path }) => path),
  );
  const conversation = { newer: all, same: all.filter(({ path }) => !saved.has(path)), other: [] }[relation];
  return { files, conversation, relation };
}

/** The transcript that this machine has: the live one, or else the saved one. */
async function localTranscript(context: Context, id: string, { history, manifest, entries }: Base) {
  const live = findTranscript(context.configDir, id);
  if (live) return prefixTest(fs.createReadStream(live));
  const saved = transcriptIn(entries);
  const isUsable = saved && hasSavedConversation(context, manifest) && (await history.isIntact(saved));
  return isUsable ? prefixTest(history.content(saved)) : undefined;
}

function importedMetadata(
  { configDir }: Context,
  index: ArchiveIndex,
  manifest: Manifest | undefined,
  project: string,
  takesConversation: boolean,
): SessionMetadata {
  const ours = metadataOf(manifest);
  const { title = ours.title, titleRank = ours.titleRank, plan = ours.plan } = metadataOf(index);
  const metadata = { ...ours, title, titleRank, project, slug: slugOf(project) };
  if (!takesConversation) return metadata;
  const transcript = findTranscript(configDir, index.id) ?? transcriptPath(configDir, metadata.slug, index.id);
  return { ...metadata, plan, transcript, transcriptTime: clock.now(), transcriptBytes: 0 };
}
