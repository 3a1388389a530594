// Which sessions the remote has.

import { CrError } from '../base/errors.ts';
import { groupBy } from '../base/lists.ts';
import { fold } from '../base/names.ts';
import { shortId } from '../base/text.ts';
import { tidy } from '../base/units.ts';
import { isSessionId } from '../claude/paths.ts';
import type { Context } from '../session/context.ts';
import { wasForgotten } from '../session/erase/notes.ts';
import { findSession, savedSessionStores } from '../session/lookup.ts';
import { type SessionStore, storeOf } from '../store/session-store.ts';
import { awaitedIn, type Copy, type Holdings, listFolders, readSummaries } from './layout.ts';
import { newestVersion } from './local-version.ts';
import { type Remote, remoteOf } from './rclone/remote.ts';
import { RemoteError } from './rclone/run.ts';
import { dueErasures, readRecord, seenOn } from './records.ts';
import { withStaging } from './staging.ts';
import { accountsFor, type Standing, standingOf } from './version.ts';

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
  here: Exclude<Standing, 'overruled'> | 'forgotten';
}

/** Newest first. What cannot be read, is still arriving or is foreign is named in `problems`. */
export async function listRemote(context: Context, problems: string[] = []): Promise<RemoteSession[]> {
  const sessions: RemoteSession[] = [];
  for (const [id, holdings] of await allHoldings(context, remoteOf(context), problems)) {
    const { copies, rulings } = holdings;
    const ours = await newestVersion(storeOf(context, id));
    const { writer } = readRecord(storeOf(context, id));
    for (const folder of awaitedIn(holdings, ours?.clock))
      if (folder.writer !== writer) problems.push(folder.fault ?? describeArriving(folder));
    if (!copies[0]) continue;
    const { title, project, files, bytes, machine, version } = copies[0];
    const isRival = ({ version: other }: Copy): boolean =>
      !accountsFor(version.clock, other.clock, rulings) && standingOf(ours, other, rulings) === 'diverged';
    const standing = copies.some(isRival) ? 'diverged' : standingOf(ours, version, rulings);
    const isForgotten = !ours && wasForgotten(context, id, 'session');
    sessions.push({
      ...{ id, title, project, savedAt: version.changedAt, files, bytes, machine },
      conversation: version.content.conversation !== undefined,
      machines: [...new Set(copies.map((copy) => copy.machine))],
      here: isForgotten ? 'forgotten' : standing === 'overruled' ? 'older' : standing,
    });
  }
  return sessions.sort((a, b) => b.savedAt - a.savedAt);
}

/** By session. Foreign files are named in `problems`. */
async function allHoldings(context: Context, remote: Remote, problems: string[]): Promise<Map<string, Holdings>> {
  const { copies, foreign } = await listFolders(remote);
  if (copies.size === 0) await assertNotEmptied(context, remote);
  problems.push(...foreign.map(describeForeign));
  return withStaging(context.store, async (staging) => {
    const holdingsIn = await readSummaries(remote, [...copies.values()], staging);
    const sessions = [...groupBy(copies.values(), ({ id }) => id)];
    return new Map(
      sessions.map(([id, folders]) => [id, holdingsIn(folders, readRecord(storeOf(context, id)).rulings)]),
    );
  });
}

/** The mount point of an unplugged drive looks like an empty remote, also through crypt. */
export async function assertNotEmptied(context: Context, remote: Remote): Promise<void> {
  if ((await remote.folders('')).includes('sessions')) return;
  const wasThere = (sessionStore: SessionStore): boolean => seenOn(remote, readRecord(sessionStore)) !== undefined;
  if (savedSessionStores(context).some(wasThere) || dueErasures(context.store, remote).some(({ wasSeen }) => wasSeen))
    throw new RemoteError(`the remote ${remote.name} has lost all that was there, as if its drive were not mounted`, [
      'Mount it, or run `cr snapshots push --all` to fill it again.',
    ]);
}

export const describeForeign = (file: string): string => `${file} is not one of cr's files, and is left alone`;

export const describeArriving = ({ id, machine = 'another machine' }: { id: string; machine?: string }): string =>
  `a copy of session ${shortId(id)} from ${machine} is still arriving on the remote`;

export const isStartOfId = (typed: string): boolean => /^[0-9a-f][0-9a-f-]{3,35}$/i.test(typed);

/** The id that begins with `start`. It takes one listing, and for a whole id none. */
export async function completeId(remote: Remote, start: string): Promise<string | undefined> {
  const lower = start.toLowerCase();
  if (isSessionId(start)) return lower;
  const ids = (await remote.folders('sessions')).filter((id) => isSessionId(id) && id.startsWith(lower));
  return onlyOne(ids, lower);
}

/** By an id, the start of one, a title, `latest` or `this`. */
export async function findOnRemote(context: Context, typed: string): Promise<string> {
  const remote = remoteOf(context);
  const query = fold(tidy(typed));
  if (query === 'this') return findSession(context, query).id;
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
