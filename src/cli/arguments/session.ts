import { CrError, messageOf, UsageError } from '../../base/errors.ts';
import { fold } from '../../base/names.ts';
import { shortId } from '../../base/text.ts';
import { formatAge, tidy } from '../../base/units.ts';
import { metadataOf, readMetadata } from '../../claude/metadata.ts';
import { idInPath, isSessionId } from '../../claude/paths.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { type Manifest, readHead } from '../../store/manifest.ts';
import { allSessionStores, SessionStore } from '../../store/session-store.ts';

export interface Session {
  id: string;
  title: string | undefined;
  time: number;
  /** The newest that can be read. */
  manifest?: Manifest;
  problems: string[];
}

export class UnknownSessionError extends CrError {}

/** For a question about erasing it, where an id alone is easy to mistake. */
export function withTitle(sessionStore: SessionStore): string {
  const { title } = describeSaved(sessionStore);
  return shortId(sessionStore.id) + (title ? ` "${title}"` : '');
}

export const savedSessionStores = (context: Context): SessionStore[] =>
  allSessionStores(context.store).filter(({ id }) => isSessionId(id));

/** Newest first. A session whose snapshots cannot be read is listed too, with the reason. */
export const savedSessions = (context: Context): Session[] =>
  savedSessionStores(context)
    .map(describeSaved)
    .filter(({ manifest, problems }) => manifest || problems.length > 0)
    .sort((a, b) => b.time - a.time);

/** `unsaved` offers sessions that are not in the store, each with the time when it was last used. */
export function resolveSession(context: Context, typed: string, unsaved = new Map<string, number>()): SessionStore {
  const query = fold(tidy(typed));
  const given = idInPath(`/${typed.trim()}`);
  const sessionStore = (id: string): SessionStore => new SessionStore(context.store, id);
  if (given && (unsaved.has(given) || sessionStore(given).exists())) return sessionStore(given);
  // The usual short id needs no titles, and so no manifests.
  const ids = /^[0-9a-f]{8}/.test(query)
    ? [...new Set([...savedSessionStores(context).map(({ id }) => id), ...unsaved.keys()])]
    : [];
  const [only, another] = ids.filter((id) => id.startsWith(query));
  if (only && !another) return sessionStore(only);

  const sessions = new Map(savedSessions(context).map((session) => [session.id, session]));
  for (const [id, time] of unsaved) {
    const known = sessions.get(id);
    const { title } = readMetadata(findTranscript(context.configDir, id), id, metadataOf(known?.manifest));
    sessions.set(id, { id, title, time: Math.max(time, known?.time ?? 0), problems: [] });
  }
  const all = [...sessions.values()].sort((a, b) => b.time - a.time);
  const titleOf = ({ title = '' }: Session): string => fold(tidy(title));
  const matches =
    query === 'latest'
      ? all.slice(0, 1)
      : all.filter((session) => query && (session.id.startsWith(query) || titleOf(session) === query));
  if (matches.length === 1) return sessionStore((matches[0] as Session).id);
  if (matches.length > 1)
    throw new CrError(`"${typed}" matches ${matches.length} sessions`, [
      ...candidates(matches),
      'Give one of these ids.',
    ]);
  const similar = all.filter((session) => query && titleOf(session).includes(query));
  const hints =
    all.length === 0
      ? ['Nothing is saved yet. `cr save --all` saves the sessions that are in the temp folder now.']
      : [
          similar.length > 0 ? 'With a similar title:' : 'The newest are:',
          ...candidates(similar.length > 0 ? similar : all.slice(0, 5)),
          '`cr snapshots` lists all that are saved.',
        ];
  throw new UnknownSessionError(`no ${unsaved.size > 0 ? '' : 'saved '}session matches "${typed}"`, hints);
}

export function rejectAllWithNames(all: boolean | undefined, names: string[]): void {
  if (all && names.length > 0) throw new UsageError('give sessions or --all, not both');
}

function describeSaved(sessionStore: SessionStore): Session {
  try {
    const { manifest, problems } = readHead(sessionStore);
    return { id: sessionStore.id, title: metadataOf(manifest).title, time: manifest?.savedAt ?? 0, manifest, problems };
  } catch (error) {
    return { id: sessionStore.id, title: undefined, time: 0, problems: [messageOf(error)] };
  }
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
