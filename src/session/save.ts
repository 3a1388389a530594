import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.ts';
import { count, shortId, shownWord } from '../base/text.ts';
import { MINUTE } from '../base/units.ts';
import { isConversationPath } from '../claude/conversation.ts';
import { metadataOf, readMetadata, type SessionMetadata } from '../claude/metadata.ts';
import { isHashedSlug, SCRATCHPAD, sameSlug, slugOf, slugOfFolder, tempRootOf } from '../claude/paths.ts';
import { assertTrusted, isTrustedFolder } from '../claude/temp-folders.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { isUnchanged, type LiveEntry } from '../snapshot/live-entry.ts';
import type { Placed } from '../snapshot/restore/plan.ts';
import { readBase } from '../snapshot/save/open-base.ts';
import { recordPlaced } from '../snapshot/save/record-restore.ts';
import type { Activity, SaveRequest, SaveResult, Subject } from '../snapshot/save/request.ts';
import { save } from '../snapshot/save/save.ts';
import { surveyAll } from '../snapshot/save/survey.ts';
import { startsAtTop } from '../snapshot/scope.ts';
import type { History } from '../store/history.ts';
import type { Manifest } from '../store/manifest.ts';
import { storeOf } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { mountsOf } from './conversation/conversation.ts';
import { clearFailure, recordFailure } from './failures.ts';
import { knownFolders } from './known-folders.ts';
import { runningSessions } from './running.ts';
import { isThinningDue, makeRoom, thin } from './thinning.ts';

export type { SaveResult };

export interface SessionSave extends Omit<SaveRequest, 'locate' | 'config' | 'preferred'> {
  /** Folders that claude itself named, or that the caller has already found. */
  folders?: string[];
  cwd?: string;
  /** A claude has had the session open since its last save. A manual save finds that out for itself. */
  isAtWork?: boolean;
  /** The user vouches for the folder as it is, so what is absent was deleted. */
  isUsersWord?: boolean;
  lastRun?: SessionMetadata['lastRun'];
  /** The caller sees to thinning. */
  thinsLater?: boolean;
  memory?: SaveMemory;
}

/** What a run carries from one save to the next, also across those that commit nothing. Times are `performance.now()`. */
export interface SaveMemory {
  metadata?: SessionMetadata;
  /** When the transcript was last seen to grow. */
  grewAt?: number;
  /** When history was last found to have no room to give. */
  roomlessAt?: number;
}

/** A command can go on deleting for a while after the row that started it. */
const WORKING_FOR = MINUTE;

const NOTHING_SAVED: SaveResult = {
  ...{ manifest: undefined, committed: 0, addedBytes: 0, isLive: false, scanned: 0 },
  ...{ skipped: [], unfitted: [], problems: [], remade: [], deferred: [], unsettled: [], trees: [] },
};

/** Saves every live folder of a session, and its conversation, under its id. */
export async function saveSession(context: Context, id: string, options: SessionSave): Promise<SaveResult> {
  if (context.savesNothing) return NOTHING_SAVED;
  const sessionStore = storeOf(context, id);
  const { memory = {} } = options;
  const request: SaveRequest = {
    ...options,
    config: context.config,
    preferred: SCRATCHPAD,
    settlesDeletions: options.settlesDeletions || options.isUsersWord,
    locate: (parent) => subjectOf(context, id, parent, options, memory),
  };
  try {
    let result = await save(sessionStore, request);
    const mayHaveRoom = (): boolean => performance.now() - (memory.roomlessAt ?? -MINUTE) >= MINUTE / 2;
    while (result.unfitted.length > 0 && !options.signal?.aborted && mayHaveRoom()) {
      const warnings = await makeRoom(context, sessionStore, result.unfitted);
      if (warnings) result = together(result, await save(sessionStore, request), warnings);
      else memory.roomlessAt = performance.now();
    }
    if (startsAtTop(options)) clearFailure(context, id);
    if (!options.thinsLater && isThinningDue(result))
      result.problems.push(...(await thin(context, sessionStore, options.signal)));
    return result;
  } catch (error) {
    recordFailure(context, id, messageOf(error));
    throw error;
  }
}

const together = (first: SaveResult, second: SaveResult, warnings: string[]): SaveResult => ({
  ...second,
  committed: first.committed + second.committed,
  remade: first.remade,
  problems: [...new Set([...first.problems, ...warnings, ...second.problems])],
});

/** Records what has vanished and reads nothing. If the marker has gone, that revokes the deletions just before. */
export function noteAbsences(context: Context, id: string, options: Partial<SessionSave> = {}): Promise<SaveResult> {
  return saveSession(context, id, { cause: 'checkpoint', defers: () => true, thinsLater: true, ...options });
}

export async function recordRestore(
  context: Context,
  id: string,
  dir: string,
  placed: Placed[],
  history?: History,
): Promise<void> {
  if (context.savesNothing) return;
  // The transcript's progress stays as it was, since it tells the next save whether the session has been at work.
  const aboutAfter = (parent: Manifest | undefined): SessionMetadata =>
    withPlace(parent ? metadataOf(parent) : readMetadata(findTranscript(context.configDir, id), id, {}), parent, [dir]);
  await recordPlaced(storeOf(context, id), dir, placed, { config: context.config, aboutAfter, history });
}

/** What is in the live folders and not in the newest snapshot. It writes nothing. */
export async function unsavedChanges(context: Context, id: string, dirs: string[]): Promise<LiveEntry[]> {
  const surveys = await surveyAll(readBase(storeOf(context, id)), { dirs }, { config: context.config });
  return surveys.flatMap(({ changes, folder }) =>
    changes.filter(({ live, held }) => !held?.writing || !isUnchanged(live, held, folder.id)).map(({ live }) => live),
  );
}

function subjectOf(
  context: Context,
  id: string,
  parent: Manifest | undefined,
  options: SessionSave,
  memory: SaveMemory,
): Subject {
  const { folders = [], cwd } = options;
  for (const folder of folders) assertTrusted(tempRootOf(folder));
  const dirs = [...new Set([...folders, ...knownFolders(context, id, parent)])].filter(isTrustedFolder);
  const saved = metadataOf(parent);
  const known = { ...saved, ...memory.metadata };
  const transcript = findTranscript(context.configDir, id);
  const read = readMetadata(transcript, id, known);
  if ((read.transcriptBytes ?? 0) > (known.transcriptBytes ?? 0)) memory.grewAt = performance.now();
  memory.metadata = read;
  const about = { ...withPlace(read, parent, dirs, cwd), lastRun: options.lastRun ?? saved.lastRun };
  const hasGrown = memory.grewAt !== undefined && performance.now() - memory.grewAt < WORKING_FOR;
  // Rows that are never recorded would make the session look at work for ever.
  const facts = ({ title, project, slug, uses, lastRun, transcriptBytes }: SessionMetadata): string =>
    JSON.stringify([title, project, slug, uses, lastRun, options.cause !== 'checkpoint' && transcriptBytes]);
  return {
    dirs,
    mounts: mountsOf(context, id, about).map((mount) => ({ ...mount, isWhole: isConversationPath(mount.path) })),
    about,
    hasNewFacts: facts(about) !== facts(saved),
    activity(): Activity {
      const isManual = options.cause === 'manual';
      const isOpen = options.isAtWork || (isManual && runningSessions(context).has(id));
      if (isOpen ? hasGrown || !transcript : isManual && hasGrown) return 'working';
      return options.isUsersWord ? 'vouched' : isOpen ? 'open' : 'idle';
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
