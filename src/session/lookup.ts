// Finds a saved session by what a person calls it: an id, the start of one, a title, `latest`, or a pasted path.
import { CrError, messageOf } from '../base/errors.ts';
import { fold } from '../base/names.ts';
import { shortId } from '../base/text.ts';
import { formatAge, tidy } from '../base/units.ts';
import { metadataOf, readMetadata } from '../claude/metadata.ts';
import { idInPath, isSessionId } from '../claude/paths.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { type Manifest, readHead } from '../store/manifest.ts';
import { allSessionStores, SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';

export interface Session {
  id: string;
  title: string | undefined;
  /** When it was last saved, or last used if it is not saved. */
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

export class UnknownSessionError extends CrError {}

export const savedSessionStores = (context: Context): SessionStore[] =>
  allSessionStores(context.store).filter(({ id }) => isSessionId(id));

/** Newest first. A session whose snapshots cannot be read is listed too, with the reason. */
export const savedSessions = (context: Context): Session[] =>
  savedSessionStores(context)
    .map(describeSaved)
    .filter(({ manifest, problems }) => manifest || problems.length > 0)
    .sort((a, b) => b.time - a.time);

/** Throws UnknownSessionError if no session has that name, and a CrError that lists them if several do. */
export function findSession(context: Context, typed: string, { unsaved = new Map() }: Lookup = {}): SessionStore {
  const query = fold(tidy(typed));
  const given = idInPath(`/${typed.trim()}`);
  const storeOf = (id: string): SessionStore => new SessionStore(context.store, id);
  if (given && (unsaved.has(given) || storeOf(given).exists())) return storeOf(given);
  // The usual short id needs no titles, and so no manifests.
  const ids = /^[0-9a-f]{8}/.test(query) ? [...savedSessionStores(context).map(({ id }) => id), ...unsaved.keys()] : [];
  const [only, another] = new Set(ids.filter((id) => id.startsWith(query)));
  if (only && !another) return storeOf(only);

  const all = withUnsaved(context, savedSessions(context), unsaved);
  const matches =
    query === 'latest'
      ? all.slice(0, 1)
      : all.filter((session) => query && (session.id.startsWith(query) || titleOf(session) === query));
  const [match] = matches;
  if (!match) {
    const problem = `no ${unsaved.size > 0 ? '' : 'saved '}session matches "${typed}"`;
    throw new UnknownSessionError(problem, suggestions(all, query));
  }
  if (matches.length === 1) return storeOf(match.id);
  throw new CrError(`"${typed}" matches ${matches.length} sessions`, [
    ...candidates(matches),
    'Give one of these ids.',
  ]);
}

export function describeSaved(sessionStore: SessionStore): Session {
  try {
    const { manifest, problems } = readHead(sessionStore);
    return { id: sessionStore.id, title: metadataOf(manifest).title, time: manifest?.savedAt ?? 0, manifest, problems };
  } catch (error) {
    return { id: sessionStore.id, title: undefined, time: 0, problems: [messageOf(error)] };
  }
}

/** For a question about erasing it, where an id alone is easy to mistake. */
export function withTitle(sessionStore: SessionStore): string {
  const { title } = describeSaved(sessionStore);
  return shortId(sessionStore.id) + (title ? ` "${title}"` : '');
}

const titleOf = ({ title = '' }: Session): string => fold(tidy(title));

function withUnsaved(context: Context, saved: Session[], unsaved: Map<string, number>): Session[] {
  const sessions = new Map(saved.map((session) => [session.id, session]));
  for (const [id, time] of unsaved) {
    const known = sessions.get(id);
    const { title } = readMetadata(findTranscript(context.configDir, id), id, metadataOf(known?.manifest));
    sessions.set(id, { id, title, time: Math.max(time, known?.time ?? 0), problems: [] });
  }
  return [...sessions.values()].sort((a, b) => b.time - a.time);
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
  const lines = sessions
    .slice(0, MOST_CANDIDATES)
    .map(({ id, title = '', time }) =>
      `  ${id}  ${(time ? formatAge(time) : '').padEnd(8)} ${title.slice(0, 28)}`.trimEnd(),
    );
  return sessions.length > MOST_CANDIDATES ? [...lines, `  and ${sessions.length - MOST_CANDIDATES} more`] : lines;
}
