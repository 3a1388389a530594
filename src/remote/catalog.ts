// Which sessions the remote has.

import { CrError } from '../base/errors.ts';
import { groupBy } from '../base/lists.ts';
import { fold } from '../base/names.ts';
import { tidy } from '../base/units.ts';
import { isSessionId } from '../claude/paths.ts';
import type { Context } from '../session/context.ts';
import { wasForgotten } from '../session/erase/notes.ts';
import { openNewest } from '../store/history.ts';
import { type SessionStore, storeOf } from '../store/session-store.ts';
import { type Copy, listFolders, readCopies } from './layout.ts';
import { type Remote, remoteOf } from './rclone/remote.ts';
import { readRecord, versionNow } from './records.ts';
import { withStaging } from './staging.ts';
import { contentOf, covers, type Standing, standingOf, type Version } from './version.ts';

export interface RemoteSession {
  id: string;
  title?: string;
  /** As it is on the machine that pushed it. */
  project?: string;
  savedAt: number;
  files: number;
  bytes: number;
  conversation: boolean;
  /** Whose copy is described, and all that have one. */
  machine: string;
  machines: string[];
  here: Standing | 'forgotten';
}

/** Newest first. Damaged and foreign files are named in `problems`. */
export async function listRemote(context: Context, problems: string[] = []): Promise<RemoteSession[]> {
  const remote = remoteOf(context);
  remote.assertMounted();
  const { copies: folders, foreign } = await listFolders(remote);
  problems.push(...foreign.map(describeForeign));
  const all = await withStaging(context.store, (dir) => readCopies(remote, folders.values(), dir, problems));

  const sessions: RemoteSession[] = [];
  for (const [id, copies] of groupBy(all, (copy) => copy.id)) {
    const [{ title, project, files, bytes, machine, version }] = copies;
    const ours = await localVersion(storeOf(context, id));
    const isRival = ({ version: other }: Copy): boolean =>
      !covers(version.clock, other.clock) && standingOf(ours, other) === 'diverged';
    const standing = copies.some(isRival) ? 'diverged' : standingOf(ours, version);
    sessions.push({
      ...{ id, title, project, savedAt: version.changedAt, files, bytes, machine },
      conversation: version.content.conversation !== undefined,
      machines: [...new Set(copies.map((copy) => copy.machine))],
      here: !ours && wasForgotten(context, id, 'session') ? 'forgotten' : standing,
    });
  }
  return sessions.sort((a, b) => b.savedAt - a.savedAt);
}

export const describeForeign = (file: string): string => `${file} is not one of cr's files, and is left alone`;

async function localVersion(sessionStore: SessionStore): Promise<Version | undefined> {
  const { manifest, entries } = await openNewest(sessionStore, [], 'all');
  return manifest && versionNow(readRecord(sessionStore), manifest, contentOf(entries));
}

export const isStartOfId = (typed: string): boolean => /^[0-9a-f][0-9a-f-]{3,35}$/i.test(typed);

/** The id that begins with `start`. It takes one listing, and for a whole id none. */
export async function completeId(remote: Remote, start: string): Promise<string | undefined> {
  const lower = start.toLowerCase();
  if (isSessionId(start)) return lower;
  const ids = (await remote.folders('sessions')).filter((id) => isSessionId(id) && id.startsWith(lower));
  return onlyOne(ids, lower);
}

/** By an id, the start of one, a title or `latest`. */
export async function findOnRemote(context: Context, remote: Remote, typed: string): Promise<string> {
  const query = fold(tidy(typed));
  const byId = isStartOfId(query) ? await completeId(remote, query) : undefined;
  if (byId) return byId;
  const all = await listRemote(context);
  const matches =
    query === 'latest' ? all.slice(0, 1) : all.filter(({ title }) => title && fold(tidy(title)) === query);
  const id = onlyOne(
    matches.map(({ id }) => id),
    typed,
  );
  if (id) return id;
  throw new CrError(`no session on ${remote.name} matches "${typed}"`, [
    '`cr snapshots --remote` lists what is there.',
  ]);
}

function onlyOne(ids: string[], typed: string): string | undefined {
  if (ids.length > 1)
    throw new CrError(`"${typed}" matches ${ids.length} sessions on the remote: ${ids.slice(0, 5).join(', ')}`, [
      'Give a whole id.',
    ]);
  return ids[0];
}
