// Finds a saved session by what a person calls it: an id, the start of one, a title, `latest`, `this` or a pasted path.

import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, messageOf } from '../base/errors.ts';
import { namesIn, readableNamesIn } from '../base/files.ts';
import { fold } from '../base/names.ts';
import { shortId, shownWord } from '../base/text.ts';
import { formatAge, MINUTE, tidy } from '../base/units.ts';
import { metadataOf, readMetadata, type SessionMetadata } from '../claude/metadata.ts';
import { idInPath, isSessionId, sameSlug, slugOfFolder } from '../claude/paths.ts';
import { findAllLiveFolders, looksLikeLiveFolder, withLiveFoldersListed } from '../claude/temp-folders.ts';
import { listTranscripts, withTranscriptsListed } from '../claude/transcripts.ts';
import { type Manifest, readHead } from '../store/manifest.ts';
import { hasHadFiles, recency } from '../store/recency.ts';
import { allSessionStores, type SessionStore, storeOf } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { conversationState, isOfThisProfile } from './conversation/conversation.ts';
import { titlesOf } from './titles.ts';

export interface Session {
  id: string;
  title: string | undefined;
  /** When its files were last saved. For one without saved files, when it was last used. */
  time: number;
  /** The newest that can be read. */
  manifest?: Manifest;
  problems: string[];
}

export interface Lookup {
  /** Sessions that count although the store may lack them, each with the time when it was last used. */
  unsaved?: Map<string, number>;
  /** Whether `latest` goes by the temp folder's files, which is the default, or by the conversation too. */
  latestBy?: 'files' | 'any';
}

export interface SessionFilter {
  /** Of the project. */
  slug?: string;
  since?: number;
}

export class UnknownSessionError extends CrError {}

export const savedSessionStores = (context: Context): SessionStore[] =>
  allSessionStores(context.store).filter(({ id }) => isSessionId(id));

/** Newest first. A session whose snapshots cannot be read is listed too, with the reason. */
export const savedSessions = (context: Context, by: Lookup['latestBy'] = 'files'): Session[] =>
  savedSessionStores(context)
    .map(describeSaved)
    .filter(({ manifest, problems }) => manifest || problems.length > 0)
    .sort((a, b) => rankOf(b, by) - rankOf(a, by));

/** When its files or its conversation last gained something. */
export const lastWorkOf = ({ time, manifest }: Session): number =>
  Math.max(time, metadataOf(manifest).transcriptTime ?? 0);

export function passes(session: Session, { slug, since = 0 }: SessionFilter): boolean {
  const { manifest } = session;
  const metadata = metadataOf(manifest);
  const slugs = [metadata.slug ?? '', ...(manifest?.homes ?? []).map(({ dir }) => slugOfFolder(dir))];
  return (!slug || slugs.some((own) => sameSlug(own, slug))) && lastWorkOf(session) >= since;
}

/** For work on many sessions: temp folders and transcripts are listed once, and not searched for again for each. */
export const withSessionsListed = <T>(context: Context, work: () => Promise<T>): Promise<T> =>
  withLiveFoldersListed(context.roots, () => withTranscriptsListed(context.configDir, work));

/** Throws UnknownSessionError if no session has that name, and a CrError that lists them if several do. */
export function findSession(context: Context, typed: string, lookup: Lookup = {}): SessionStore {
  const { unsaved = new Map<string, number>(), latestBy } = lookup;
  const query = fold(tidy(typed));
  const given = query === 'this' ? ownSession(context) : idInPath(`/${typed.trim()}`);
  if (given && (unsaved.has(given) || storeOf(context, given).exists())) return storeOf(context, given);
  if (given && query === 'this')
    throw new UnknownSessionError(`this session, ${shortId(given)}, is not saved yet`, [
      '`cr save this` saves it now.',
    ]);
  // The usual short id needs no titles, and so no manifests.
  const ids = /^[0-9a-f]{8}/.test(query) ? [...savedSessionStores(context).map(({ id }) => id), ...unsaved.keys()] : [];
  const [only, another] = new Set(ids.filter((id) => id.startsWith(query)));
  if (only && !another) return storeOf(context, only);

  const saved = savedSessions(context, latestBy);
  const latest = query === 'latest' && latestOf(saved, lookup);
  if (latest) return storeOf(context, latest);

  const all = withUnsaved(context, saved, unsaved);
  const matches = all.filter((session) => query && (session.id.startsWith(query) || titleOf(session) === query));
  const [match] = matches;
  if (!match && query === 'this')
    throw new UnknownSessionError(
      '"this" names a session only from inside it: in a command that its agent runs, or in its temp folder',
      suggestions(all, ''),
    );
  if (!match) {
    const problem = `no ${unsaved.size > 0 ? '' : 'saved '}session matches "${typed}"`;
    const elsewhere = context.config.remote ? [REMOTE_HINT] : [];
    throw new UnknownSessionError(problem, [...fileHint(typed), ...suggestions(all, query), ...elsewhere]);
  }
  if (matches.length === 1) return storeOf(context, match.id);
  throw new CrError(`"${typed}" matches ${matches.length} sessions`, [
    ...candidates(matches),
    'Give one of these ids.',
  ]);
}

/** The session that this command is run from: by its agent, or from inside its temp folder. */
export function ownSession({ env, cwd }: Context): string | undefined {
  const given = env.CLAUDE_CODE_SESSION_ID?.trim();
  if (isSessionId(given)) return given.toLowerCase();
  for (let dir = cwd; dir !== path.dirname(dir); dir = path.dirname(dir)) {
    const id = path.basename(dir).toLowerCase();
    if (isSessionId(id) && looksLikeLiveFolder(dir, id)) return id;
  }
  return undefined;
}

/** For `--resume latest`. The newest snapshot may be of a folder with no conversation, or of another account's. */
export const latestConversation = (context: Context): string | undefined =>
  savedSessions(context)
    .flatMap(({ id, manifest }) => (manifest ? { id, manifest, rank: conversationRank(manifest) } : []))
    .sort((a, b) => b.rank - a.rank)
    .find(({ id, manifest }) => {
      const state = conversationState(context, id, manifest);
      return state === 'live' || (state === 'saved' && isOfThisProfile(context, manifest));
    })?.id;

/** For `Lookup.unsaved`: every session that claude has a temp folder or a conversation of, with its files' last use. */
export function unsavedSessions(context: Context): Map<string, number> {
  const times = new Map(listTranscripts(context.configDir).map(({ id }) => [id, 0]));
  for (const [id, folders] of findAllLiveFolders(context.roots)) times.set(id, lastUsed(folders));
  return times;
}

/** 0 for the empty folders that claude leaves behind, so that `latest` never means one of them. */
export function lastUsed(folders: string[]): number {
  const parts = folders.flatMap((folder) => readableNamesIn(folder).map((name) => `${folder}/${name}`));
  return Math.max(0, ...parts.map((dir) => bestEffort(() => namesIn(dir).length && fs.lstatSync(dir).mtimeMs) ?? 0));
}

export const savedMetadata = (context: Context, id: string): SessionMetadata =>
  metadataOf(describeSaved(storeOf(context, id)).manifest);

export function describeSaved(sessionStore: SessionStore): Session {
  try {
    const { manifest, problems } = readHead(sessionStore);
    const { title, transcriptTime } = metadataOf(manifest);
    const time = (hasHadFiles(manifest) ? undefined : transcriptTime) ?? manifest?.savedAt ?? 0;
    return { id: sessionStore.id, title, time, manifest, problems };
  } catch (error) {
    return { id: sessionStore.id, title: undefined, time: 0, problems: [messageOf(error)] };
  }
}

/** For a question about erasing it, where an id alone is easy to mistake. */
export function withTitle(sessionStore: SessionStore): string {
  const { title } = describeSaved(sessionStore);
  return shortId(sessionStore.id) + (title ? ` "${title}"` : '');
}

function rankOf({ manifest }: Session, by: Lookup['latestBy']): number {
  const ofFiles = recency(manifest, 'files');
  return manifest && by === 'any' ? Math.max(ofFiles, conversationRank(manifest)) : ofFiles;
}

/** An old conversation does not become the latest by being saved, or salvaged from, today. */
export function conversationRank(manifest: Manifest): number {
  const { transcriptTime = manifest.time } = metadataOf(manifest);
  return manifest.time - transcriptTime > MINUTE ? transcriptTime : recency(manifest, 'any');
}

function latestOf([newest]: Session[], { unsaved = new Map(), latestBy }: Lookup): string | undefined {
  let [latest, highest] = [newest?.id, newest ? rankOf(newest, latestBy) : -1];
  for (const [id, time] of unsaved) if (time > highest) [latest, highest] = [id, time];
  return latest;
}

const titleOf = ({ title = '' }: Session): string => fold(tidy(title));

function withUnsaved(context: Context, saved: Session[], unsaved: Map<string, number>): Session[] {
  const sessions = new Map(saved.map((session) => [session.id, session]));
  const transcripts = new Map(
    unsaved.size > 0
      ? listTranscripts(context.configDir)
          .map(({ id, file }) => [id, file] as const)
          .reverse()
      : [],
  );
  for (const [id, time] of unsaved) {
    const known = sessions.get(id);
    const { title } = readMetadata(transcripts.get(id), id, metadataOf(known?.manifest));
    sessions.set(id, { id, title, time: Math.max(time, known?.time ?? 0), problems: [] });
  }
  return [...sessions.values()].sort((a, b) => b.time - a.time);
}

export const REMOTE_HINT =
  '`cr snapshots --remote` lists the sessions on the remote, and `cr snapshots pull ID` fetches one.';

function fileHint(typed: string): string[] {
  const name = idInPath(`/${typed}`)
    ? undefined
    : /[^\\/]*\.\w{1,8}$|[^\\/]*\*[^\\/]*$|(?<=[\\/])[^\\/]+$/.exec(typed)?.[0];
  return name ? [`If that is a file, \`cr snapshots find ${shownWord(name)}\` looks for it.`] : [];
}

function suggestions(all: Session[], query: string): string[] {
  if (all.length === 0)
    return ['Nothing is saved yet. `cr save --all` saves the sessions that are in the temp folder now.'];
  const similar = all.filter((session) => query && titleOf(session).includes(query));
  return [
    similar.length > 0 ? 'With a similar title:' : 'The newest are:',
    ...candidates(similar.length > 0 ? similar : all.slice(0, 5)),
    '`cr snapshots` lists all that are saved.',
  ];
}

const MOST_CANDIDATES = 20;

function candidates(sessions: Session[]): string[] {
  const shown = sessions.slice(0, MOST_CANDIDATES);
  const titles = titlesOf(shown, 28);
  const lines = shown.map(({ id, time }, i) =>
    `  ${id}  ${(time ? formatAge(time) : '').padEnd(8)} ${titles[i]}`.trimEnd(),
  );
  return sessions.length > MOST_CANDIDATES ? [...lines, `  and ${sessions.length - MOST_CANDIDATES} more`] : lines;
}
