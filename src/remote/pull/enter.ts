// Commits another machine's snapshot to this store, as one snapshot: either as the current version, or beside it.
import crypto from 'node:crypto';
import { isAtOrUnder } from '../../base/names.ts';
import { isConversationPath } from '../../claude/conversation.ts';
import { metadataOf } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import { asLocal } from '../../session/transfer/import.ts';
import { supersede, withdraw } from '../../snapshot/save/commit/reconcile.ts';
import { amend, type Base, withPin } from '../../store/amend.ts';
import type { Fields } from '../../store/draft.ts';
import { type Entry, isCurrent, isSpare, sameContent } from '../../store/entry.ts';
import { SessionStore } from '../../store/session-store.ts';
import type { Copy } from '../layout.ts';
import { readRecord, versionNow, writeRecord } from '../records.ts';
import { contentOf, covers, isWork, type Standing, standingOf, transcriptIn, type Version } from '../version.ts';
import type { Fetched } from './fetch.ts';

export interface Entered {
  outcome: 'pulled' | 'diverged' | 'current';
  snapshot: number | undefined;
  /** Our transcript, if `force` made a different one current. */
  overruled?: Entry;
}

export async function enter(context: Context, copy: Copy, fetched: Fetched, force = false): Promise<Entered> {
  const sessionStore = new SessionStore(context.store, copy.id);
  const record = readRecord(sessionStore);
  let entered: Entered = { outcome: 'current', snapshot: undefined };
  await amend(sessionStore, context.config, async (base) => {
    const { manifest, draft } = base;
    const content = contentOf(base.entries);
    const ours = manifest && versionNow(record, manifest, content);
    const standing = await standingHere(ours, copy.version, base, fetched);
    if (standing === 'same' || standing === 'newer') {
      entered = { outcome: 'current', snapshot: manifest?.number };
      record.version = standing === 'same' ? { ...copy.version, content } : record.version;
      return undefined;
    }
    const theirs = asLocal(context, fetched.entries);
    const isDiverged = standing === 'diverged';
    if (isDiverged && !force) {
      entered = { outcome: 'diverged', snapshot: draft.number };
      return setAside(base, theirs, fetched);
    }
    const overruled = isDiverged && transcriptIn(theirs) ? transcriptIn(base.entries) : undefined;
    entered = { outcome: 'pulled', snapshot: draft.number, overruled };
    const entries = await follow(base, theirs, fetched);
    record.arriving = { ...copy.version, content: contentOf(entries) };
    sessionStore.create();
    writeRecord(sessionStore, record);
    return {
      entries,
      fields: { ...fieldsFor(context, base, fetched), ...(isDiverged && { pinned: withPin(manifest) }) },
    };
  });

  const { clock } = copy.version;
  const { outcome, snapshot = 0 } = entered;
  const earlier = record.setAside.filter((other) => !covers(clock, other.clock));
  if (outcome === 'pulled') Object.assign(record, { version: record.arriving, arriving: undefined });
  writeRecord(sessionStore, {
    ...record,
    setAside: outcome === 'diverged' ? [...earlier, { clock, snapshot }] : earlier,
  });
  return entered;
}

/** Copies that never met, as after the loss of a store, have no clocks to compare. Then ours is older if theirs has all of it. */
async function standingHere(
  ours: Version | undefined,
  theirs: Version,
  base: Base,
  fetched: Fetched,
): Promise<Standing> {
  const standing = standingOf(ours, theirs);
  const haveMet = Object.keys(ours?.clock ?? {}).some((writer) => writer in theirs.clock);
  if (standing !== 'diverged' || haveMet) return standing;
  const theirFiles = currentByPath(fetched.entries);
  const isThere = (entry: Entry): boolean =>
    theirFiles.has(entry.path) && sameContent(entry, theirFiles.get(entry.path) as Entry);
  if (!base.entries.filter(isWork).every(isThere)) return standing;
  const [start, whole] = [transcriptIn(base.entries), transcriptIn(fetched.entries)];
  if (!start) return 'older';
  if (!whole) return standing;
  const hashes = [base.history.content(start), fetched.content(whole)].map((source) => hashOfStart(source, start.size));
  return new Set(await Promise.all(hashes)).size === 1 ? 'older' : standing;
}

async function hashOfStart(source: AsyncIterable<Buffer>, bytes: number): Promise<string> {
  const hash = crypto.createHash('sha256');
  let left = bytes;
  for await (const data of source) {
    hash.update(data.subarray(0, left));
    left -= data.length;
    if (left <= 0) break;
  }
  return hash.digest('hex');
}

async function follow(base: Base, theirs: Entry[], fetched: Fetched): Promise<Entry[]> {
  const changed = await storeChanged(base, theirs, fetched);
  const listed = currentByPath(theirs);
  const { skipped, pending = [] } = fetched.manifest;
  const unread = [...skipped.map(({ path }) => path), ...pending];
  const hasConversation = transcriptIn(theirs) !== undefined;
  // What the other machine could not save, or does not keep, it did not delete.
  const wasDeleted = (path: string): boolean =>
    !listed.has(path) &&
    (hasConversation || !isConversationPath(path)) &&
    !unread.some((top) => isAtOrUnder(path, top));
  const deleted = new Set([...currentByPath(base.entries).keys()].filter(wasDeleted));
  const rest = withdraw(
    base.entries.filter((entry) => !isSpare(entry)),
    deleted,
    Date.now(),
  );
  return [...supersede(rest, changed.filter(isCurrent)), ...changed.filter(isSpare)];
}

/** A snapshot shows its displaced entries when it is asked for by number, and the next one drops them. */
async function setAside(base: Base, theirs: Entry[], fetched: Fetched): Promise<{ entries: Entry[]; fields: Fields }> {
  const differing = await storeChanged(base, theirs.filter(isCurrent), fetched);
  return {
    entries: [...base.entries, ...differing.map((entry): Entry => ({ ...entry, state: 'displaced' }))],
    fields: { cause: 'pull', saved: 'nothing', pinned: withPin(base.manifest, base.draft.number) },
  };
}

/** Returns those of `theirs` that are not already current here. */
async function storeChanged({ draft, entries }: Base, theirs: Entry[], fetched: Fetched): Promise<Entry[]> {
  const current = currentByPath(entries);
  const isHere = (entry: Entry): boolean => {
    const ours = isCurrent(entry) && current.get(entry.path);
    return !!ours && sameContent(ours, entry) && ours.mode === entry.mode && entry.chunks.every((id) => draft.has(id));
  };
  const changed = theirs.filter((entry) => !isHere(entry));
  const stored: Entry[] = [];
  for (const entry of fetched.history.data.inStoredOrder(changed, ({ chunks }) => chunks[0]))
    stored.push({ ...entry, chunks: await draft.addContent(fetched.content(entry)) });
  return stored;
}

/** Of the other machine's metadata, nothing that names a place is taken. */
function fieldsFor({ cwd, slug }: Context, { manifest }: Base, fetched: Fetched): Fields {
  const { title, titleRank, uses, lastRun, plan, transcriptTime } = metadataOf(fetched.manifest);
  const about = { project: cwd, slug, ...metadataOf(manifest), title, titleRank, uses, lastRun, plan, transcriptTime };
  const { savedAt, skipped } = fetched.manifest;
  return { cause: 'pull', about, savedAt: Math.min(savedAt, Date.now()), skipped };
}

const currentByPath = (entries: Entry[]): Map<string, Entry> =>
  new Map(entries.filter(isCurrent).map((entry) => [entry.path, entry]));
