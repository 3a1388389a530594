import os from 'node:os';
import path from 'node:path';
import { EXIT, isSerious } from '../../../base/errors.ts';
import { isInside } from '../../../base/places.ts';
import { count, shortId, someIds } from '../../../base/text.ts';
import { formatAge, formatSize, isoTime, localTime } from '../../../base/units.ts';
import { metadataOf } from '../../../claude/metadata.ts';
import type { Context } from '../../../session/context.ts';
import { describeLastGood, type Failure, readFailures } from '../../../session/failures.ts';
import { passes, type Session, savedSessions, withSessionsListed } from '../../../session/lookup.ts';
import { liveFolder, neverSaved, type Status, statusReader } from '../../../session/status.ts';
import { hasUnfinishedForget } from '../../../store/forget.ts';
import { storeOf } from '../../../store/session-store.ts';
import { sessionFilter } from '../../arguments/session.ts';
import { omissionsJson, printJson, say, warn } from '../../output.ts';
import { sayLag } from '../../remote-steps.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: 'ID' },
  { title: 'TITLE', cut: 'title' },
  { title: 'PROJECT', cut: 'path' },
  { title: 'STATE', colour: (state) => (state === 'cut off' ? 'red' : state === 'running' ? 'green' : undefined) },
  { title: 'SAVED', alignRight: true },
  { title: 'FILES', alignRight: true, needsColumns: 100 },
  { title: 'SIZE', alignRight: true },
  { title: 'CONVERSATION', needsColumns: 120 },
  { title: 'FOLDER', colour: (state) => (state === 'intact' ? 'green' : state === '-' ? undefined : 'yellow') },
];

export type Described = Session & Status;

interface Options {
  project?: string;
  since?: string;
  remote?: boolean;
  json?: boolean;
}

export async function list(context: Context, options: Options): Promise<number> {
  const filter = sessionFilter(options);
  if (options.remote) return (await import('./list-remote.ts')).listOnRemote(context, filter, options.json);
  const all = savedSessions(context, 'any');
  const statusOf = statusReader(context);
  const sessions: Described[] = [];
  const unsaved = await withSessionsListed(context, async () => {
    for (const session of all.filter((one) => passes(one, filter)))
      sessions.push({ ...session, ...(await statusOf(session.id, session.manifest)) });
    return neverSaved(context, all, filter);
  });
  const failures = readFailures(context);

  if (options.json)
    printJson({ sessions: sessions.map((session) => sessionJson(context, session, failures)), neverSaved: unsaved });
  else if (sessions.length > 0) await printTable(COLUMNS, sessions.map(cellsOf));
  else if (all.length > 0) say('No saved session matches. Plain `cr snapshots` lists them all.');
  else
    say(
      'No sessions are saved yet.',
      '  cr                     runs claude and saves its session',
      '  cr save --all          saves the sessions that are in the temp folder now',
      '  cr snapshots salvage   rebuilds lost files from transcripts',
      ...(context.config.remote ? ['  cr snapshots --remote  lists the sessions on the remote'] : []),
    );

  for (const session of sessions) warnOfFaults(context, session);
  for (const [id, failure] of failures) warnOfFailure(id, failure, all.find((session) => session.id === id)?.time);
  const changed = sessions.filter((session) => session.unsaved.length > 0).map(({ id }) => id);
  const atRisk = [named(changed, 'with unsaved changes'), named(unsaved, 'never saved')].filter(Boolean);
  if (atRisk.length > 0) warn(`${atRisk.join(', and ')}; run \`cr save --all\``);
  if (!options.json && sessions.some(({ state, live }) => state === 'cut off' && live && live !== 'intact'))
    say('`cr snapshots show ID` sums one up. `cr restore --all` brings the files back.');
  await sayLag(context);
  return EXIT.done;
}

const named = (ids: string[], what: string): string | false =>
  ids.length > 0 && `${count(ids.length, 'session')} ${what} (${someIds(ids, 5)})`;

export function warnOfFaults(context: Context, { id, problems, manifest }: Session): void {
  for (const problem of problems) warn(`${shortId(id)}: ${problem}`);
  const sessionStore = storeOf(context, id);
  if (hasUnfinishedForget(sessionStore))
    warn(`${shortId(id)}: a \`cr snapshots forget\` has not finished; run it again`);
  if (sessionStore.damage())
    warn(`${shortId(id)}: damage was found in it; \`cr snapshots verify ${shortId(id)}\` names the files`);
  const [skip, another] = manifest?.skipped.filter(isSerious) ?? [];
  if (skip) warn(`${shortId(id)}: its last save left out ${skip.path}${another ? ' and more' : ''}: ${skip.reason}`);
}

export function warnOfFailure(id: string, { since, reason }: Failure, lastGood: number | undefined): void {
  warn(`${shortId(id)}: saves have been failing since ${localTime(since)}: ${reason}; ${describeLastGood(lastGood)}`);
}

export function sessionJson(context: Context, session: Described, failures: Map<string, Failure>) {
  const { id, title, manifest, state, conversation, live, unsaved, problems } = session;
  const failure = failures.get(id);
  return {
    id,
    title,
    project: metadataOf(manifest).project,
    state,
    conversation,
    savedAt: manifest && isoTime(manifest.savedAt),
    snapshot: manifest?.number,
    files: manifest?.files,
    bytes: manifest?.bytes,
    folder: manifest && liveFolder(context, id, manifest),
    live,
    unsaved: unsaved.length,
    skipped: omissionsJson(manifest?.skipped ?? []),
    failing: failure && { since: isoTime(failure.since), reason: failure.reason },
    problems,
  };
}

function cellsOf({ id, title, time, manifest, state, conversation, live, unsaved }: Described): string[] {
  if (!manifest) return [shortId(id), '(unreadable)'];
  const { project, slug = '' } = metadataOf(manifest);
  const isAtHome = project && isInside(project, os.homedir());
  return [
    shortId(id),
    title ?? '(untitled)',
    isAtHome ? path.join('~', path.relative(os.homedir(), project)) : (project ?? slug),
    state ?? '-',
    formatAge(time),
    String(manifest.files),
    formatSize(manifest.bytes),
    conversation === 'live' ? 'in claude' : conversation,
    unsaved.length > 0 ? 'unsaved' : (live ?? '-'),
  ];
}
