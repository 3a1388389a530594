// If only the other side moved on, this store follows. If both did, ours stays current and theirs enters history.

import fs from 'node:fs';
import { bestEffort, DamageError, describeUnrestored, isExpected, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { lstatIfPresent, removeFile } from '../../base/files.ts';
import { shortId, shownWord } from '../../base/text.ts';
import { CONVERSATION } from '../../claude/conversation.ts';
import { findLiveFolders } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { restoreConversation } from '../../session/conversation/restore.ts';
import { clearNote, wasForgotten } from '../../session/erase/notes.ts';
import { runningSessions, takeTurn } from '../../session/running.ts';
import { saveSession } from '../../session/save.ts';
import { Scope } from '../../snapshot/scope.ts';
import type { Entry } from '../../store/entry.ts';
import { type SessionStore, storeOf } from '../../store/session-store.ts';
import { type Copy, type Folders, isSummaryName, listFolders, readCopies } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { RemoteError, UndecryptableError } from '../rclone/run.ts';
import { committedFiles, dueErasures, readRecord, writeRecord } from '../records.ts';
import { withStaging } from '../staging.ts';
import { covers } from '../version.ts';
import { deletedAmong } from './deletions.ts';
import { type Entered, enter } from './enter.ts';
import { fetchCopy } from './fetch.ts';

export interface PullOptions {
  /** The user named it to `pull`, so it comes even if it was forgotten here. */
  isAsked?: boolean;
  /** Where both sides changed, take theirs. */
  force?: boolean;
  /** Claude has already loaded its conversation. */
  isOpen?: boolean;
  /** The live files are about to be replaced, so they do not count as this side's change. The conversation does. */
  ignoresLive?: boolean;
  onProgress?: Progress;
}

export interface PullResult extends Pick<Entered, 'overruled' | 'leftOut'> {
  id: string;
  /** `missing`: no sound copy is there. `running` and `forgotten`: newer work is there, and was left. */
  outcome: 'pulled' | 'current' | 'diverged' | 'missing' | 'forgotten' | 'running';
  /** The snapshot here that holds that machine's work. */
  snapshot?: number;
  machine?: string;
  /** The divergence was found by an earlier pull. */
  isKnown?: boolean;
  problems: string[];
  foreign: string[];
}

const MAX_ATTEMPTS = 4;

export function pull(context: Context, remote: Remote, id: string, options: PullOptions = {}): Promise<PullResult> {
  remote.assertMounted();
  return withStaging(context.store, async (staging) => {
    let folders = await listFolders(remote, id);
    for (let attempt = 1; ; attempt++) {
      const result = await pullFrom(context, remote, id, folders, staging, options);
      if (result.problems.length === 0 || attempt === MAX_ATTEMPTS) return result;
      // What looks like damage may be a push that has removed files since they were listed.
      const before = listingOf(folders);
      folders = await listFolders(remote, id);
      if (listingOf(folders) === before) return result;
    }
  });
}

const listingOf = ({ copies }: Folders): string =>
  [...copies.values()]
    .flatMap(({ dir, sizes }) => [...sizes].map((file) => `${dir}/${file}`))
    .sort()
    .join();

async function pullFrom(
  context: Context,
  remote: Remote,
  id: string,
  folders: Folders,
  staging: string,
  options: PullOptions,
): Promise<PullResult> {
  const sessionStore = storeOf(context, id);
  const isHere = sessionStore.numbers().snapshots.length > 0;
  const known = isHere ? readRecord(sessionStore).summaries : [];
  const erased = dueErasures(context.store, remote).map(({ writer }) => writer);
  const there = [...folders.copies.values()].filter(({ writer }) => !erased.includes(writer));
  const others = there.filter(({ sizes }) =>
    [...sizes.keys()].some((name) => isSummaryName(name) && !known.includes(name)),
  );
  const outcome = isHere && there.length > 0 ? 'current' : 'missing';
  const result: PullResult = { id, outcome, problems: [], foreign: folders.foreign };

  const copies = await readCopies(remote, others, staging, result.problems);
  for (const copy of copies) {
    const { machine } = copy;
    const { version, setAside } = readRecord(sessionStore);
    const hasSnapshot = sessionStore.numbers().snapshots.length > 0;
    if (hasSnapshot && version && covers(version.clock, copy.version.clock)) continue;
    const aside = setAside.find(({ clock }) => covers(clock, copy.version.clock));
    const force = options.force && result.outcome !== 'pulled';
    if (hasSnapshot && aside && !force) {
      if (result.outcome === 'current')
        Object.assign(result, { outcome: 'diverged', snapshot: aside.snapshot, machine, isKnown: true });
      continue;
    }
    if (!hasSnapshot && !options.isAsked && wasForgotten(context, id, 'session'))
      return { ...result, outcome: 'forgotten', machine };
    if (options.isOpen || runningSessions(context).has(id)) return { ...result, outcome: 'running', machine };
    try {
      const builtOn = copies.filter((other) => other !== copy && covers(copy.version.clock, other.version.clock));
      const entered = await take(context, remote, [copy, ...builtOn], staging, { ...options, force });
      if (entered.outcome !== 'current' || result.outcome === 'missing')
        Object.assign(result, entered, { overruled: entered.overruled ?? result.overruled, machine, isKnown: false });
      if (entered.outcome !== 'pulled') continue;
      clearNote(context, id, 'session');
      if (options.isAsked) clearNote(context, id, 'conversation');
      result.problems.push(...(await advanceLiveConversation(context, id, entered.overruled?.transcript)));
    } catch (error) {
      if (error instanceof RemoteError || !isExpected(error)) throw error;
      result.problems.push(describeRefusal(remote, copy, error));
      if (!isHere) bestEffort(() => fs.rmdirSync(sessionStore.dir)); // only if the refusal left it empty
    }
  }
  return result;
}

/** Takes the first of `copies`, which builds on the others. */
async function take(
  context: Context,
  remote: Remote,
  copies: [Copy, ...Copy[]],
  staging: string,
  options: PullOptions,
) {
  const [copy] = copies;
  const { id } = copy;
  const sessionStore = storeOf(context, id);
  const fetched = await fetchCopy(context, remote, copy, staging, options.onProgress);
  // Work that was done here and never saved counts as this side's change.
  const isLive = findTranscript(context.configDir, id) || findLiveFolders(context.roots, id).length > 0;
  const scope = options.ignoresLive ? new Scope([CONVERSATION]) : undefined;
  if (isLive) await saveSession(context, id, { cause: 'checkpoint', scope });
  const commit = async () => {
    const isNew = sessionStore.numbers().snapshots.length === 0;
    const entered = await enter(context, copy, fetched, {
      ...options,
      deletedAmong: (paths) => deletedAmong(paths, remote, copies, staging),
    });
    if (isNew && entered.snapshot) markAsPushed(sessionStore, remote);
    return entered;
  };
  return takeTurn(context, `${id}.sync`, commit, remote.signal);
}

/** What has only been pulled need not go back until it is used. */
function markAsPushed(sessionStore: SessionStore, remote: Remote): void {
  const { newest, hash } = committedFiles(sessionStore);
  const pushed = { remote: remote.key, snapshot: newest, files: hash, manifests: {} };
  writeRecord(sessionStore, { ...readRecord(sessionStore), pushed });
}

/** Claude's picker opens a live transcript before cr hears of it, so one that stayed behind would fork. Returns problems. */
async function advanceLiveConversation(context: Context, id: string, overruled: Entry | undefined): Promise<string[]> {
  const transcript = findTranscript(context.configDir, id);
  if (!transcript) return [];
  // A restore never replaces one that differs. This one was saved a moment ago, in a snapshot that is pinned.
  if (overruled && lstatIfPresent(transcript)?.size === overruled.size) removeFile(transcript);
  const { failed } = await takeTurn(context, id, () => restoreConversation(context, id, context.cwd));
  return failed.map(describeUnrestored);
}

function describeRefusal(remote: Remote, { machine, dir }: Copy, error: unknown): string {
  const refusal = `the copy from ${machine} was not pulled: ${messageOf(error)}`;
  return error instanceof DamageError || error instanceof UndecryptableError
    ? `${refusal}. To mend it, run \`rclone purge ${shownWord(remote.shownPath(dir))}\`, and push that session again on that machine`
    : refusal;
}

/** What the user must be told of work that is not current after a pull. */
export function warningsFor({ id, outcome, machine, snapshot, overruled, leftOut }: PullResult): string[] {
  const short = shortId(id);
  return [
    outcome === 'diverged' &&
      `session ${short} changed both here and on ${machine}. This machine's work stays current, and the other's is snapshot ${snapshot}: \`cr restore ${short} --at ${snapshot} --to DIR\` copies out its files, and \`cr snapshots pull ${short} --force\` switches to it`,
    outcome === 'running' &&
      `${machine} has pushed other work on session ${short}, which is already open here; exit it, then run \`cr --resume ${id}\``,
    outcome === 'forgotten' &&
      `session ${short} was forgotten here, so the copy from ${machine} was left; \`cr snapshots pull ${short}\` fetches it`,
    overruled &&
      `this machine's work is kept as snapshot ${overruled.snapshot}: \`cr restore ${short} --at ${overruled.snapshot} --to DIR\` copies out its files${overruled.transcript ? `, and \`cr snapshots export ${short} --at ${overruled.snapshot} --with-transcript\` its conversation` : ''}`,
    leftOut && `the conversation of ${short} ${leftOut} here, so the one from ${machine} was left out`,
  ].filter((warning) => typeof warning === 'string');
}
