// Commits another machine's snapshot to this store, as one snapshot: either as the current version, or beside it.

import { isAtOrUnder } from '../../base/names.ts';
import { isConversationPath } from '../../claude/conversation.ts';
import { metadataOf } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import { isExpired, transcriptIn } from '../../session/conversation/conversation.ts';
import { beginsWith } from '../../session/conversation/prefix.ts';
import { wasForgotten } from '../../session/erase/notes.ts';
import { asLocal } from '../../session/transfer/import.ts';
import { supersede, withdraw } from '../../snapshot/save/commit/reconcile.ts';
import { asOtherSide } from '../../snapshot/save/commit/versions.ts';
import { amend, type Base, withPin } from '../../store/amend.ts';
import type { Fields } from '../../store/draft.ts';
import { currentByPath, type Entry, isCurrent, isSpare, sameContent } from '../../store/entry.ts';
import { readHead } from '../../store/manifest.ts';
import { type SessionStore, storeOf } from '../../store/session-store.ts';
import type { Copy } from '../layout.ts';
import { readRecord, versionNow, writeRecord } from '../records.ts';
import { contentOf, covers, isWork, type Standing, standingOf, type Version } from '../version.ts';
import type { Fetched } from './fetch.ts';

export interface Entered {
  outcome: 'pulled' | 'diverged' | 'current';
  snapshot: number | undefined;
  /** The pinned snapshot with our work, if `force` overruled it, and our transcript, if that lost too. */
  overruled?: { snapshot: number; transcript?: Entry };
  /** Why their conversation was not taken. */
  leftOut?: 'has expired' | 'was forgotten';
}

interface Terms {
  force?: boolean;
  isAsked?: boolean;
  /** Which of the paths that they no longer list their agent deleted. */
  deletedAmong(paths: string[]): Promise<string[]>;
}

export async function enter(context: Context, copy: Copy, fetched: Fetched, terms: Terms): Promise<Entered> {
  const sessionStore = storeOf(context, copy.id);
  const record = readRecord(sessionStore);
  let entered: Entered = { outcome: 'current', snapshot: undefined };
  if (terms.force) await dropDisplaced(context, sessionStore);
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
    const offered = asLocal(context, fetched.entries);
    const leftOut = transcriptIn(offered) && reasonToLeaveOut(context, copy.id, base, fetched, terms);
    const theirs = offered.filter(({ path }) => !leftOut || !isConversationPath(path));
    if (!manifest && leftOut && !theirs.some(isWork)) {
      entered = { outcome: 'current', snapshot: undefined, leftOut };
      return undefined;
    }
    const isDiverged = standing === 'diverged';
    if (isDiverged && !terms.force) {
      entered = { outcome: 'diverged', snapshot: draft.number, leftOut };
      return setAside(base, theirs, fetched);
    }
    const transcript = transcriptIn(theirs) && transcriptIn(base.entries);
    const overruled = isDiverged && manifest ? { snapshot: manifest.number, transcript } : undefined;
    entered = { outcome: 'pulled', snapshot: draft.number, overruled, leftOut };
    // A switch takes away all that only we have, which could otherwise be a journal beside their database.
    const entries = await follow(base, theirs, fetched, isDiverged ? async (paths) => paths : terms.deletedAmong);
    record.arriving = { ...copy.version, content: contentOf(entries) };
    sessionStore.create();
    writeRecord(sessionStore, record);
    return {
      entries,
      fields: { ...fieldsFor(context, base, fetched, theirs), ...(isDiverged && { pinned: withPin(manifest) }) },
    };
  });

  const { clock } = copy.version;
  const { outcome, snapshot } = entered;
  if (snapshot === undefined) return entered;
  const earlier = record.setAside.filter((other) => !covers(clock, other.clock));
  if (outcome === 'pulled') Object.assign(record, { version: record.arriving, arriving: undefined });
  writeRecord(sessionStore, {
    ...record,
    setAside: outcome === 'diverged' ? [...earlier, { clock, snapshot }] : earlier,
  });
  return entered;
}

/** A snapshot that holds work set aside shows that when it is asked for, so ours needs one of its own to be pinned in. */
async function dropDisplaced({ config }: Context, sessionStore: SessionStore): Promise<void> {
  if (readHead(sessionStore).manifest?.parts.some(({ summary }) => summary?.displaced))
    await amend(sessionStore, config, async ({ entries }) => ({
      entries,
      fields: { cause: 'pull', saved: 'nothing' },
    }));
}

function reasonToLeaveOut(
  context: Context,
  id: string,
  base: Base,
  fetched: Fetched,
  { isAsked }: Terms,
): Entered['leftOut'] {
  const { transcriptTime } = metadataOf(fetched.manifest);
  const about = { ...metadataOf(base.manifest), transcriptTime };
  if (isExpired(context, { ...fetched.manifest, about })) return 'has expired';
  return !isAsked && !transcriptIn(base.entries) && wasForgotten(context, id, 'conversation')
    ? 'was forgotten'
    : undefined;
}

/** Whatever the clocks say, ours is older only if their transcript continues it. */
async function standingHere(
  ours: Version | undefined,
  theirs: Version,
  base: Base,
  fetched: Fetched,
): Promise<Standing> {
  const standing = standingOf(ours, theirs);
  const [start, whole] = [transcriptIn(base.entries), transcriptIn(fetched.entries)];
  // Copies that never met, as after the loss of a store, have no clocks to compare. Then theirs must have all of ours.
  const haveMet = Object.keys(ours?.clock ?? {}).some((writer) => writer in theirs.clock);
  const hasAll = (): boolean => {
    const theirFiles = currentByPath(fetched.entries);
    const isThere = (entry: Entry): boolean =>
      theirFiles.has(entry.path) && sameContent(entry, theirFiles.get(entry.path) as Entry);
    return (!start || !!whole) && base.entries.filter(isWork).every(isThere);
  };
  if (standing !== 'older' && (standing !== 'diverged' || haveMet || !hasAll())) return standing;
  if (!start || !whole || sameContent(start, whole) || !(await base.history.isIntact(start))) return 'older';
  return (await beginsWith(fetched.content(whole), base.history.content(start))) ? 'older' : 'diverged';
}

async function follow(
  base: Base,
  theirs: Entry[],
  fetched: Fetched,
  deletedAmong: Terms['deletedAmong'],
): Promise<Entry[]> {
  const changed = await storeChanged(base, theirs, fetched);
  const listed = currentByPath(theirs);
  const { skipped, pending = [] } = fetched.manifest;
  const unread = [...skipped.map(({ path }) => path), ...pending];
  const hasConversation = transcriptIn(theirs) !== undefined;
  // What the other machine could not save, or does not keep, it did not delete.
  const isMissing = (path: string): boolean =>
    !listed.has(path) &&
    (hasConversation || !isConversationPath(path)) &&
    !unread.some((top) => isAtOrUnder(path, top));
  const deleted = new Set(await deletedAmong([...currentByPath(base.entries).keys()].filter(isMissing)));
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
    entries: base.entries.concat(asOtherSide(base.entries.filter(isCurrent), currentByPath(theirs), differing)),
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
function fieldsFor({ cwd, slug }: Context, { manifest }: Base, fetched: Fetched, theirs: Entry[]): Fields {
  const { title, titleRank, uses, lastRun } = metadataOf(fetched.manifest);
  const { plan, transcriptTime } = metadataOf(transcriptIn(theirs) ? fetched.manifest : manifest);
  const about = { project: cwd, slug, ...metadataOf(manifest), title, titleRank, uses, lastRun, plan, transcriptTime };
  const { savedAt, skipped } = fetched.manifest;
  return { cause: 'pull', about, savedAt: Math.min(savedAt, Date.now()), skipped };
}
