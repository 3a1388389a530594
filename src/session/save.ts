import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { isAtOrUnder } from '../base/names.ts';
import { count, shortId, shownWord } from '../base/text.ts';
import { MINUTE } from '../base/units.ts';
import { isConversationPath, TASKS } from '../claude/conversation.ts';
import { metadataOf, type RunFacts, readMetadata, type SessionMetadata, withRun } from '../claude/metadata.ts';
import { isHashedSlug, SCRATCHPAD, sameSlug, slugOf, slugOfFolder, tempRootOf } from '../claude/paths.ts';
import { assertTrusted, findLiveFolders, isTrustedFolder } from '../claude/temp-folders.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { isUnchanged, type LiveEntry } from '../snapshot/live-entry.ts';
import type { RestoreResult } from '../snapshot/restore/restore.ts';
import { Batches } from '../snapshot/save/commit/batches.ts';
import type { Activity } from '../snapshot/save/judge.ts';
import { readBase } from '../snapshot/save/open-base.ts';
import { recordPlaced } from '../snapshot/save/record-restore.ts';
import {
  type Control,
  type Intent,
  rulesOf,
  type SaveRequest,
  type SaveResult,
  type Session,
  type Slice,
  type Subject,
} from '../snapshot/save/request.ts';
import { save } from '../snapshot/save/save.ts';
import { surveyAll } from '../snapshot/save/survey.ts';
import { startsAtTop } from '../snapshot/scope.ts';
import { retryIfOvertaken } from '../store/draft.ts';
import type { History } from '../store/history.ts';
import { folderAt, type Manifest } from '../store/manifest.ts';
import { storeOf } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { currentTranscript, mountsOf } from './conversation/conversation.ts';
import { recordFailure } from './failures.ts';
import { knownFolders } from './known-folders.ts';
import { endFailure } from './missed-work.ts';
import { followRename } from './return/renamed.ts';
import { runningSessions } from './running.ts';
import { dropTaskOutput } from './task-output.ts';
import { isThinningDue, makeRoom, thin } from './thinning.ts';

export type { Intent, SaveResult, Slice };

export interface SessionSaveRequest extends SaveRequest {
  control?: Control & { memory?: SaveMemory };
  /** What the caller knows of the session: folders that claude itself named, where it runs, and how its run stands. */
  hints?: { folders?: string[]; cwd?: string; runFacts?: RunFacts };
}

/** Records what has vanished and reads nothing. If the marker has gone, that revokes the deletions just before. */
export const ABSENCES_ONLY: Slice = { defers: () => true };

/** What a run carries from one save to the next, also across those that commit nothing. Times are `clock.steady()`. */
export interface SaveMemory {
  metadata?: SessionMetadata;
  /** When the transcript was last seen to grow. */
  grewAt?: number;
  /** When history was last found to have no room to give, and when task output was last asked for some. */
  roomlessAt?: number;
  askedOutputAt?: number;
}

/** A command can go on deleting for a while after the row that started it. */
const WORKING_FOR = MINUTE;

const NOTHING_SAVED: SaveResult = {
  ...{ manifest: undefined, committed: 0, addedBytes: 0, isLive: false, scanned: 0 },
  ...{ skipped: [], unfitted: [], problems: [], remade: [], deferred: [], unsettled: [], trees: [] },
};

/** Saves every live folder of a session, and its conversation, under its id. */
export async function saveSession(context: Context, id: string, request: SessionSaveRequest): Promise<SaveResult> {
  if (context.savesNothing) return NOTHING_SAVED;
  const { intent, slice = {}, control = {} } = request;
  const isInRun = rulesOf(intent).run !== undefined;
  try {
    const result = await saveMakingRoom(context, id, request);
    if (startsAtTop(slice)) endFailure(context, id, isInRun);
    // A run has its own time for thinning, and whoever takes only part of the changes is in a hurry.
    const thinsNow = !isInRun && !slice.defers;
    if (thinsNow && isThinningDue(result))
      result.problems.push(...(await thin(context, storeOf(context, id), control.signal)));
    return result;
  } catch (error) {
    recordFailure(context, id, messageOf(error), isInRun || findLiveFolders(context.roots, id).length > 0);
    throw error;
  }
}

/** What does not fit gets the room of history, and then that of task output. */
async function saveMakingRoom(context: Context, id: string, request: SessionSaveRequest): Promise<SaveResult> {
  const sessionStore = storeOf(context, id);
  const { memory = {}, signal } = request.control ?? {};
  const subject: Subject = {
    config: context.config,
    order: { first: SCRATCHPAD, last: TASKS },
    locate: (parent) => locate(context, id, parent, request, memory),
  };
  let result = await save(sessionStore, subject, request);
  const saveAgainIf = async (warnings: string[] | undefined): Promise<boolean> => {
    if (warnings) result = together(result, await save(sessionStore, subject, request), warnings);
    return warnings !== undefined;
  };
  const isDue = (since = -MINUTE): boolean =>
    result.unfitted.length > 0 && !signal?.aborted && clock.steady() - since >= MINUTE / 2;
  while (isDue(memory.roomlessAt)) {
    const sizes = result.unfitted.map(({ size }) => size);
    if (!(await saveAgainIf(await makeRoom(context, sessionStore, sizes)))) memory.roomlessAt = clock.steady();
  }
  const crowdedOut = result.unfitted.filter(({ path }) => !isAtOrUnder(path, TASKS)).map(({ size }) => size);
  if (crowdedOut.length > 0 && isDue(memory.askedOutputAt)) {
    memory.askedOutputAt = clock.steady();
    await saveAgainIf(await dropTaskOutput(context, crowdedOut));
  }
  return result;
}

const together = (first: SaveResult, second: SaveResult, warnings: string[]): SaveResult => ({
  ...second,
  committed: first.committed + second.committed,
  remade: first.remade,
  problems: [...new Set([...first.problems, ...warnings, ...second.problems])],
});

/** Says that `cr` is about to empty a live folder, so that what goes from it is no wipe. */
export async function recordFreed(context: Context, id: string, dir: string): Promise<void> {
  const sessionStore = storeOf(context, id);
  await retryIfOvertaken(async () => {
    const base = readBase(sessionStore);
    const before = folderAt(base.head.manifest, dir);
    if (!before || before.freed) return;
    const update = { before, isNew: false, after: { freed: true, doubt: undefined } } as const;
    const batches = new Batches(base, [update], { cause: 'manual', config: context.config });
    await batches.commit().finally(() => batches.abandon());
  });
}

export async function recordRestore(
  context: Context,
  id: string,
  dir: string,
  { placed, units }: RestoreResult,
  history: History,
): Promise<void> {
  if (context.savesNothing) return;
  // The transcript's progress stays as it was, since it tells the next save whether the session has been at work.
  const aboutAfter = (parent: Manifest | undefined): SessionMetadata =>
    withPlace(parent ? metadataOf(parent) : readMetadata(findTranscript(context.configDir, id), id, {}), parent, [dir]);
  await recordPlaced(storeOf(context, id), dir, placed, { config: context.config, aboutAfter, history, units });
}

/** What is in the live folders and not in the newest snapshot. It writes nothing. */
export async function unsavedChanges(context: Context, id: string, dirs: string[]): Promise<LiveEntry[]> {
  const surveys = await surveyAll(readBase(storeOf(context, id)), { dirs }, { config: context.config });
  return surveys.flatMap(({ changes, folder }) =>
    changes.filter((live) => !live.held?.writing || !isUnchanged(live, live.held, folder.id)),
  );
}

function locate(
  context: Context,
  id: string,
  parent: Manifest | undefined,
  { intent, hints = {} }: SessionSaveRequest,
  memory: SaveMemory,
): Session {
  const { folders = [], cwd, runFacts } = hints;
  for (const folder of folders) assertTrusted(tempRootOf(folder));
  const dirs = [...new Set([...folders, ...knownFolders(context, id, parent)])].filter(isTrustedFolder);
  const saved = metadataOf(parent);
  const known = { ...saved, ...memory.metadata };
  const transcript = currentTranscript(context, id, known);
  const read = readMetadata(transcript, id, known);
  if ((read.transcriptBytes ?? 0) > (known.transcriptBytes ?? 0)) memory.grewAt = clock.steady();
  memory.metadata = read;
  const placed = withRun(withPlace(read, parent, dirs, cwd), saved);
  const about = withRun(runFacts ? followRename(placed, cwd) : placed, runFacts);
  const hasGrown = memory.grewAt !== undefined && clock.steady() - memory.grewAt < WORKING_FOR;
  // Rows that are never recorded would make the session look at work for ever.
  const recordsRows = intent.kind === 'manual' || intent.kind === 'exit';
  const facts = ({ title, project, slug, uses, lastRun, exit, launch, transcriptBytes }: SessionMetadata): string =>
    JSON.stringify([title, project, slug, uses, lastRun, exit, launch, recordsRows && transcriptBytes]);
  return {
    dirs,
    mounts: mountsOf(context, id, about).map((mount) => ({ ...mount, isWhole: isConversationPath(mount.path) })),
    about,
    hasNewFacts: facts(about) !== facts(saved),
    activity(): Activity {
      // With no transcript to show it, an open session is taken to be acting.
      const whileOpen = hasGrown || !transcript ? 'working' : 'open';
      if (intent.kind === 'catch up') return intent.wasAtWork ? whileOpen : 'idle';
      if (intent.kind !== 'manual') return whileOpen;
      const isOpen = runningSessions(context).has(id);
      if (isOpen ? whileOpen === 'working' : hasGrown) return 'working';
      if (intent.isVouched) return 'vouched';
      return isOpen ? 'open' : 'idle';
    },
  };
}

/** A session keeps the project and the slug that it was first saved under. */
function withPlace(
  metadata: SessionMetadata,
  parent: Manifest | undefined,
  dirs: string[],
  cwd?: string,
): SessionMetadata {
  const saved = metadataOf(parent);
  const project = saved.project ?? metadata.project ?? cwd;
  if (saved.slug) return { ...metadata, project, slug: saved.slug };
  const own = dirs.find((dir) => fs.existsSync(path.join(dir, SCRATCHPAD))) ?? dirs.find((dir) => fs.existsSync(dir));
  const [ofFolder, ofProject] = [own && slugOfFolder(own), project && slugOf(project)];
  const isOpaque = !ofFolder || (isHashedSlug(ofFolder) && ofProject && sameSlug(ofFolder, ofProject));
  return { ...metadata, project, slug: (isOpaque ? ofProject : ofFolder) || undefined };
}

export function describeRemade(id: string, [path = '', ...others]: string[]): string {
  const subject = others.length > 0 ? `${path} and ${count(others.length, 'other file')} are` : `${path} is`;
  return `${subject} smaller than before the temp folder was wiped; \`cr snapshots log ${shortId(id)} ${shownWord(path)}\` shows the earlier version`;
}
