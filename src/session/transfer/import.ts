// Takes in a session from another machine: its files into the store, and its conversation into claude's folder too.

import fs from 'node:fs';
import { bestEffort, type Omission } from '../../base/errors.ts';
import { removeEmptyFolder } from '../../base/files.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { isConversationPath, JOB, listedPathOf, TRANSCRIPT } from '../../claude/conversation.ts';
import { metadataOf, type SessionMetadata } from '../../claude/metadata.ts';
import { isSessionId, slugOf } from '../../claude/paths.ts';
import { findTranscript, transcriptPath } from '../../claude/transcripts.ts';
import { BadArchiveError } from '../../snapshot/archive/decompress.ts';
import { faultOfListing, readContents, readIndex } from '../../snapshot/archive/import.ts';
import type { ArchiveIndex } from '../../snapshot/archive/index-file.ts';
import { mergeNewer } from '../../snapshot/archive/merge.ts';
import { withUsableModes } from '../../snapshot/restore/modes.ts';
import { supersede } from '../../snapshot/save/commit/reconcile.ts';
import { amend, type Base, withPin } from '../../store/amend.ts';
import { type Entry, isAttached, isCurrent } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { type Manifest, MOST_OMISSIONS } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { hasSavedConversation, transcriptIn } from '../conversation/conversation.ts';
import { forgetConversation } from '../conversation/expiry.ts';
import { prefixTest } from '../conversation/prefix.ts';
import { placeConversation } from '../conversation/restore.ts';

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
  /** Files of the conversation that could not be put where claude finds them. */
  failed: Omission[];
  transcript: 'imported' | 'kept' | 'absent';
  /** How the archive's transcript stands to the one that was here, if both exist. */
  relation?: Relation;
}

/** `newer`: the one here is its start. `other`: it is shorter, or the two have gone separate ways. */
type Relation = 'newer' | 'same' | 'other';

/** Entries from another machine, as this one may store them. Like tar for an ordinary user, it grants no set-id bits. */
export function asLocal({ config }: Context, entries: Entry[]): Entry[] {
  const mayEnter = ({ path }: Entry): boolean =>
    isConversationPath(path) ? config.keepConversations !== false : !isAttached(path) || isAtOrUnder(path, JOB);
  return withUsableModes(entries.filter(mayEnter)).map((entry) => ({
    ...entry,
    mode: entry.type === 'dir' ? entry.mode : entry.mode & 0o1777,
    seen: [],
    doubt: undefined,
  }));
}

/**
 * Nothing changes unless the whole archive is sound. `open` gives it from its start each time. `project` is the real
 * path of the session's project here.
 */
export async function importSession(
  context: Context,
  open: () => AsyncIterable<Buffer>,
  project: string,
): Promise<Imported> {
  const index = await readIndex(open(), context.config);
  assertIsOneSession(index);
  const { id, skipped = [] } = index;
  const sessionStore = storeOf(context, id);
  let outcome: Pick<Imported, 'conflicts' | 'replaced' | 'before' | 'relation'> = { conflicts: [], replaced: [] };
  const manifest = (await amend(sessionStore, context.config, async (base) => {
    const { conversation, relation } = await readArchive(context, index, open(), base);
    const tree = asLocal(context, index.entries).map((entry) => ({ ...entry, state: undefined }));
    const { entries, conflicts, replaced } = mergeNewer(base.entries, tree, index.deleted);
    outcome = { conflicts, replaced, before: base.manifest?.number, relation };
    const about = importedMetadata(context, index, base.manifest, project, conversation.length > 0);
    return {
      entries: supersede(entries, conversation),
      fields: { cause: 'import', about, pinned: withPin(base.manifest), skipped: joined(base.manifest, skipped) },
    };
    // A refusal may have left the session's folder empty.
  }).finally(() => bestEffort(() => removeEmptyFolder(sessionStore.dir)))) as Manifest;
  if (index.extras.length === 0) return { id, manifest, skipped, failed: [], transcript: 'absent', ...outcome };

  const history = new History(sessionStore);
  const entries = (await history.listing(manifest, 'attached')).entries.filter(isCurrent);
  const placed = await placeConversation(context, id, { history, manifest, entries }, project);
  if (context.config.keepConversations === false) await forgetConversation(context, id);
  const isTaken = outcome.relation !== 'other' && ['restored', 'advanced'].includes(placed.transcript);
  const transcript = isTaken ? 'imported' : placed.transcript === 'absent' ? 'absent' : 'kept';
  return { id, manifest, skipped, failed: placed.failed, transcript, ...outcome };
}

function assertIsOneSession({ id, entries, extras }: ArchiveIndex): void {
  if (!isSessionId(id) || id !== id.toLowerCase()) throw new BadArchiveError('its session id is not a UUID');
  const stray =
    extras.find(({ name }) => !listedPathOf(name, id))?.name ??
    entries.find(({ path }) => isAttached(path) && !isAtOrUnder(path, JOB))?.path;
  if (stray) throw new BadArchiveError(`${stray} is no part of the session's conversation`);
}

/** Stores the archive's files, and returns the entries of its conversation that are to be current here. */
async function readArchive(context: Context, index: ArchiveIndex, source: AsyncIterable<Buffer>, base: Base) {
  const { id, extras } = index;
  const theirs = extras.find(({ name }) => listedPathOf(name, id) === TRANSCRIPT);
  const ours = theirs && (await localTranscript(context, id, base));
  const chunksOf = await readContents(source, index, base.draft, (name, data) => {
    if (name === theirs?.name) ours?.add(data);
  });
  const mtime = Date.now() * 1000;
  const all = [...chunksOf].map(([{ name, size }, chunks]): Entry => {
    return { path: listedPathOf(name, id) as string, type: 'file', mode: 0o600, mtime, size, chunks, seen: [] };
  });
  const fault = faultOfListing(all, context.config);
  if (fault) throw new BadArchiveError(fault);
  if (!theirs || !ours) return { conversation: theirs ? all : [] };
  const relation: Relation = !ours.hasPassed() ? 'other' : theirs.size > ours.size ? 'newer' : 'same';
  const saved = new Set(
    base.entries.filter((entry) => isCurrent(entry) && isAttached(entry.path)).map(({ path }) => path),
  );
  const conversation = { newer: all, same: all.filter(({ path }) => !saved.has(path)), other: [] }[relation];
  return { conversation, relation };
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
  return { ...metadata, plan, transcript, transcriptTime: Date.now(), transcriptBytes: 0 };
}

/** So that a restore names them too. */
const joined = (manifest: Manifest | undefined, skipped: Omission[]): Omission[] =>
  [...new Map([...(manifest?.skipped ?? []), ...skipped].map((skip) => [skip.path, skip])).values()].slice(
    0,
    MOST_OMISSIONS,
  );
