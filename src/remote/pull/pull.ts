// If only the other side moved on, this store follows. If both did, ours stays current and theirs enters history.
import fs from 'node:fs';
import { bestEffort, DamageError, isExpected, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { lstatIfPresent, removeFile } from '../../base/files.ts';
import { shortId, shownWord } from '../../base/text.ts';
import { findLiveFolders } from '../../claude/folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { runningSessions, takeTurn } from '../../session/running.ts';
import { saveSession } from '../../session/save.ts';
import type { Entry } from '../../store/entry.ts';
import { SessionStore } from '../../store/session-store.ts';
import { type Copy, type Folders, isSummaryName, listFolders, readCopies } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { RemoteError, UndecryptableError } from '../rclone/run.ts';
import { committedFiles, dueErasures, forgottenNotes, readRecord, writeRecord } from '../records.ts';
import { withStaging } from '../staging.ts';
import { covers } from '../version.ts';
import { enter } from './enter.ts';
import { fetchCopy } from './fetch.ts';

export interface PullOptions {
  /** The user named it to `pull`, so it comes even if it was forgotten here. */
  isAsked?: boolean;
  /** Where both sides changed, take theirs. */
  force?: boolean;
  /** Claude has already loaded its conversation. */
  isOpen?: boolean;
  onProgress?: Progress;
}

export interface PullResult {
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
      const before = namesIn(folders);
      folders = await listFolders(remote, id);
      if (namesIn(folders) === before) return result;
    }
  });
}

const namesIn = ({ copies }: Folders): string =>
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
  const sessionStore = new SessionStore(context.store, id);
  const isHere = sessionStore.numbers().snapshots.length > 0;
  const known = isHere ? readRecord(sessionStore).summaries : [];
  const erased = dueErasures(context.store, remote).map(({ writer }) => writer);
  const there = [...folders.copies.values()].filter(({ writer }) => !erased.includes(writer));
  const others = there.filter(({ sizes }) =>
    [...sizes.keys()].some((name) => isSummaryName(name) && !known.includes(name)),
  );
  const outcome = isHere && there.length > 0 ? 'current' : 'missing';
  const result: PullResult = { id, outcome, problems: [], foreign: folders.foreign };
  const notes = forgottenNotes(context.store).filter((note) => note.id === id);

  for (const copy of await readCopies(remote, others, staging, result.problems)) {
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
    if (notes.length > 0 && !options.isAsked) return { ...result, outcome: 'forgotten', machine };
    if (options.isOpen || runningSessions(context).has(id)) return { ...result, outcome: 'running', machine };
    try {
      const { outcome, snapshot } = await take(context, remote, copy, staging, { ...options, force });
      if (outcome !== 'current' || result.outcome === 'missing')
        Object.assign(result, { outcome, snapshot, machine, isKnown: false });
      // One that still has an erasure to carry out stays.
      for (const { file } of notes) if (lstatIfPresent(file)?.size === 0) removeFile(file);
    } catch (error) {
      if (error instanceof RemoteError || !isExpected(error)) throw error;
      result.problems.push(describeRefusal(remote, copy, error));
      if (!isHere) bestEffort(() => fs.rmdirSync(sessionStore.dir)); // only if the refusal left it empty
    }
  }
  return result;
}

async function take(context: Context, remote: Remote, copy: Copy, staging: string, options: PullOptions) {
  const { id } = copy;
  const sessionStore = new SessionStore(context.store, id);
  const fetched = await fetchCopy(context, remote, copy, staging, options.onProgress);
  // Work that was done here and never saved counts as this side's change.
  if (findTranscript(context.configDir, id) || findLiveFolders(context.roots, id).length > 0)
    await saveSession(context, id, { cause: 'checkpoint' });
  const commit = async () => {
    const isNew = sessionStore.numbers().snapshots.length === 0;
    const entered = await enter(context, copy, fetched, options.force);
    if (isNew) markAsPushed(sessionStore, remote);
    if (entered.overruled) removeLiveTranscript(context, id, entered.overruled);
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

/** A restore never replaces a conversation that differs. This one was saved a moment ago, in a snapshot that is pinned. */
function removeLiveTranscript({ configDir }: Context, id: string, saved: Entry): void {
  const transcript = findTranscript(configDir, id);
  if (transcript && lstatIfPresent(transcript)?.size === saved.size) removeFile(transcript);
}

function describeRefusal(remote: Remote, { machine, dir }: Copy, error: unknown): string {
  const refusal = `the copy from ${machine} was not pulled: ${messageOf(error)}`;
  return error instanceof DamageError || error instanceof UndecryptableError
    ? `${refusal}. To mend it, run \`rclone purge ${shownWord(remote.shownPath(dir))}\`, and push that session again on that machine`
    : refusal;
}

/** What the user must be told of an outcome that left newer work untaken. */
export function warningFor({ id, outcome, machine, snapshot }: PullResult): string | undefined {
  const short = shortId(id);
  if (outcome === 'diverged')
    return `session ${short} changed both here and on ${machine}. This machine's work stays current, and the other's is snapshot ${snapshot}: \`cr restore ${short} --at ${snapshot} --to DIR\` copies out its files, and \`cr snapshots pull ${short} --force\` switches to it`;
  if (outcome === 'running')
    return `${machine} has pushed other work on session ${short}, which is already open here; exit it, then run \`cr --resume ${id}\``;
  if (outcome === 'forgotten')
    return `session ${short} was forgotten here, so the copy from ${machine} was left; \`cr snapshots pull ${short}\` fetches it`;
  return undefined;
}
