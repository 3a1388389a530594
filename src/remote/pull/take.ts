// Takes one copy: fetches it, saves what is live here, commits it, and brings the live conversation forward.
import fs from 'node:fs';
import { describeUnrestored, ifExpected } from '../../base/errors.ts';
import { removeFile } from '../../base/files.ts';
import { CONVERSATION } from '../../claude/conversation.ts';
import { findLiveFolders } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { transcriptIn } from '../../session/conversation/conversation.ts';
import { beginsWith } from '../../session/conversation/prefix.ts';
import { restoreConversation } from '../../session/conversation/restore.ts';
import { clearNote } from '../../session/erase/notes.ts';
import { withLock } from '../../session/running.ts';
import { saveSession } from '../../session/save.ts';
import { Scope } from '../../snapshot/scope.ts';
import type { Base } from '../../store/amend.ts';
import { type Entry, sameContent } from '../../store/entry.ts';
import { type SessionStore, storeOf } from '../../store/session-store.ts';
import type { Remote } from '../rclone/remote.ts';
import { committedFiles, readRecord, withRecord, writeRecord } from '../records.ts';
import type { Ruling } from '../version.ts';
import { type Committed, commitCopy } from './commit.ts';
import type { Fetched } from './fetch.ts';

export interface TakeOptions {
  /** The user named it to `pull`, so it comes even if it was forgotten here. */
  isAsked?: boolean;
  /** Where both sides changed, take theirs. */
  force?: boolean;
  /** The live files are about to be replaced, so they do not count as this side's change. The conversation does. */
  ignoresLive?: boolean;
}

export const isTaken = ({ move }: Committed): boolean => move === 'follow' || move === 'switch';

/** What could not be put where claude finds it is added to `problems`. */
export async function take(
  context: Context,
  remote: Remote,
  fetched: Fetched,
  options: TakeOptions & { rulings: Ruling[] },
  problems: string[],
): Promise<Committed> {
  const { id } = fetched.copy;
  const live = findTranscript(context.configDir, id);
  // Work that was done here and never saved counts as this side's change.
  const scope = options.ignoresLive ? new Scope([CONVERSATION]) : undefined;
  if (live || findLiveFolders(context.roots, id).length > 0)
    await saveSession(context, id, { intent: { kind: 'catch up' }, slice: { scope } });

  let isLiveBehind = false;
  const beforeTaking = async (base: Base, transcript: Entry | undefined): Promise<void> => {
    const isInTheWay = live && transcript && (await standsInTheWay(live, base, transcript, fetched));
    remote.signal?.throwIfAborted();
    isLiveBehind = live !== undefined;
    // It goes first: left by a crash beside the new snapshot, it would pass for new work.
    if (isInTheWay) removeFile(live);
  };
  try {
    return await withRecord(context, id, remote, async () => {
      const sessionStore = storeOf(context, id);
      const isNew = sessionStore.numbers().snapshots.length === 0;
      const committed = await commitCopy(context, fetched, { ...options, beforeTaking });
      if (isTaken(committed) || committed.move === 'agree') noteSeen(sessionStore, remote, fetched, isNew);
      if (isTaken(committed)) clearNote(context, id, 'session');
      if (isTaken(committed) && options.isAsked) clearNote(context, id, 'conversation');
      return committed;
    });
  } finally {
    // Claude's picker opens a live transcript before cr hears of it, so one that stayed behind would fork.
    if (isLiveBehind) {
      const { failed } = await withLock(context, id, () => restoreConversation(context, id, context.cwd));
      problems.push(...failed.map(describeUnrestored));
    }
  }
}

/** A restore replaces a live transcript only with one that continues it. Any other may go if the store has all of it. */
async function standsInTheWay(live: string, base: Base, next: Entry, fetched: Fetched): Promise<boolean> {
  const saved = transcriptIn(base.entries);
  if (!saved || sameContent(saved, next)) return false;
  const begins = (whole: AsyncIterable<Buffer>) =>
    beginsWith(whole, fs.createReadStream(live)).catch(ifExpected(false));
  return !(await begins(fetched.content(next))) && begins(base.history.content(saved));
}

/** What has only been pulled need not go back until it is used. */
function noteSeen(sessionStore: SessionStore, remote: Remote, { copy }: Fetched, isNew: boolean): void {
  const record = { ...readRecord(sessionStore), seen: { remote: remote.key, clock: copy.version.clock } };
  const { newest, hash } = committedFiles(sessionStore);
  const pushed = { remote: remote.key, snapshot: newest, files: hash, manifests: {} };
  writeRecord(sessionStore, isNew ? { ...record, pushed } : record);
}
