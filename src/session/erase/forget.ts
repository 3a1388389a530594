// Erases a session, its conversation or some of its paths from the store, and finds what still holds the same bytes.

import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { onDisk } from '../../base/names.ts';
import { CONVERSATION, isConversationPath, JOB, jobMount } from '../../claude/conversation.ts';
import { replay } from '../../claude/replay.ts';
import { findLiveFolders } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { allVersions } from '../../snapshot/browse/compare.ts';
import { type Entry, isAttached } from '../../store/entry.ts';
import { forgetPaths } from '../../store/forget.ts';
import { History } from '../../store/history.ts';
import { hasAttached, readManifests } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { forgetConversation } from '../conversation/expiry.ts';
import { noteForgotten } from './notes.ts';
import { removeSession } from './remove.ts';

export interface Remains {
  /** Files and folders on disk, which a save would store again. */
  stillLive: string[];
  /** Saved paths with the same bytes. */
  copies: string[];
  /** Claude's own transcript, if the files could be rebuilt from it. */
  transcript?: string;
}

export function forgetSession(context: Context, sessionStore: SessionStore): Remains {
  const { id } = sessionStore;
  const conversation = holdsAnyConversation(sessionStore) ? liveConversation(context, id) : [];
  noteForgotten(context, id, 'session');
  removeSession(context, sessionStore);
  const stillLive = [...findLiveFolders(context.roots, id), ...conversation];
  return { stillLive, copies: [], transcript: transcriptHolding(context, id, () => true) };
}

export async function forgetOnlyConversation(context: Context, { id }: SessionStore): Promise<Remains> {
  noteForgotten(context, id, 'conversation');
  await forgetConversation(context, id);
  return { stillLive: liveConversation(context, id), copies: [] };
}

/** In any snapshot, expired or not. */
export const holdsAnyConversation = (sessionStore: SessionStore): boolean =>
  bestEffort(() => readManifests(sessionStore).some((manifest) => hasAttached(manifest, CONVERSATION))) ?? false;

/** Every version of what can be forgotten by its path: the temp folder's files and a background job's. */
export async function savedVersions(sessionStore: SessionStore): Promise<Entry[]> {
  const versions = await allVersions(new History(sessionStore), readManifests(sessionStore), 'all');
  return versions.filter(({ path }) => !isConversationPath(path));
}

export async function forgetFiles(
  context: Context,
  sessionStore: SessionStore,
  versions: Entry[],
  isForgotten: (path: string) => boolean,
): Promise<Remains> {
  const { id } = sessionStore;
  await forgetPaths(sessionStore, isForgotten);
  const forgotten = versions.filter(({ path }) => isForgotten(path));
  const chunks = new Set(forgotten.flatMap((entry) => entry.chunks));
  const copies = versions.filter(
    (entry) => !isForgotten(entry.path) && entry.chunks.some((chunk) => chunks.has(chunk)),
  );
  const folders = findLiveFolders(context.roots, id);
  const livePathsOf = (path: string): string[] =>
    isAttached(path)
      ? [jobMount(context.configDir, id).file + path.slice(JOB.length)]
      : folders.map((folder) => `${folder}/${path}`);
  return {
    stillLive: pathsOf(forgotten)
      .flatMap(livePathsOf)
      .filter((file) => lstatIfPresent(onDisk(file))?.isFile()),
    copies: pathsOf(copies),
    transcript: transcriptHolding(context, id, isForgotten),
  };
}

export const pathsOf = (versions: Entry[]): string[] => [...new Set(versions.map(({ path }) => path))].sort();

const liveConversation = (context: Context, id: string): string[] =>
  [findTranscript(context.configDir, id)].filter((file) => file !== undefined);

function transcriptHolding(context: Context, id: string, isForgotten: (path: string) => boolean): string | undefined {
  const transcript = findTranscript(context.configDir, id);
  return transcript && bestEffort(() => replay(transcript, id, isForgotten).files.size) ? transcript : undefined;
}
