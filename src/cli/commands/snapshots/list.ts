import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { EXIT, isSerious } from '../../../base/errors.ts';
import { isInside } from '../../../base/places.ts';
import { count, shortId, shownWord, someIds } from '../../../base/text.ts';
import { formatAge, formatSize, isoTime, localTime } from '../../../base/units.ts';
import { metadataOf } from '../../../claude/metadata.ts';
import type { Context } from '../../../session/context.ts';
import { describeLastGood, type Failure, readFailures } from '../../../session/failures.ts';
import { lastWorkOf, passes, type Session, savedSessions, withSessionsListed } from '../../../session/lookup.ts';
import { outcomeOf, type RunState, signalIn, statusIn } from '../../../session/return/run-state.ts';
import { liveFolder, neverSaved, type Status, statusReader } from '../../../session/status.ts';
import { hasUnfinishedForget } from '../../../store/forget.ts';
import { storeOf } from '../../../store/session-store.ts';
import { rejectFlags, sessionFilter } from '../../arguments/session.ts';
import { stateTest } from '../../arguments/state.ts';
import { omissionsJson, print, printJson, say, warn } from '../../output.ts';
import { sayLag } from '../../remote-steps.ts';
import { resumeLine, warnOfOmittedFlags } from '../../resume-command.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: 'ID' },
  { title: 'TITLE', cut: 'title' },
  { title: 'PROJECT', cut: 'path' },
  {
    title: 'STATE',
    colour: (state) => (state === 'running' ? 'green' : state === 'ended' || state === '-' ? undefined : 'red'),
  },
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
  state?: string;
  commands?: boolean;
  remote?: boolean;
  json?: boolean;
}

export async function list(context: Context, options: Options): Promise<number> {
  const filter = sessionFilter(options);
  if (options.remote) rejectFlags(options, ['--state', '--commands'], 'does not go with --remote');
  if (options.json)
    rejectFlags(options, ['--commands'], 'does not go with --json, where each session has its `command`');
  if (options.remote) return (await import('./list-remote.ts')).listOnRemote(context, filter, options.json);
  const all = savedSessions(context, 'any');
  const hasState = stateTest(context, options.state);
  const statusOf = statusReader(context);
  const sessions: Described[] = [];
  const unsaved = await withSessionsListed(context, async () => {
    for (const session of all.filter((one) => passes(one, filter) && hasState(one)))
      sessions.push({ ...session, ...(await statusOf(session.id, session.manifest)) });
    return neverSaved(context, all, filter);
  });
  const failures = readFailures(context);

  if (options.json)
    printJson({ sessions: sessions.map((session) => sessionJson(context, session, failures)), neverSaved: unsaved });
  else if (sessions.length > 0 && options.commands) printCommands(context, sessions);
  else if (sessions.length > 0) await printTable(COLUMNS, sessions.map(cellsOf));
  else if (all.length > 0) sayNoneMatches(options);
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
  if (!options.json && !options.commands) sayWhatNext(sessions, options);
  await sayLag(context);
  return EXIT.done;
}

function sayNoneMatches({ project }: Options): void {
  say('No saved session matches. Plain `cr snapshots` lists them all.');
  if (project && !fs.existsSync(project))
    say(`--project takes a folder's path, and there is no ${path.resolve(project)}`);
}

function printCommands(context: Context, sessions: Described[]): void {
  print(...sessions.map(({ id, manifest }) => resumeLine(context, id, manifest)));
  for (const session of sessions) {
    for (const caveat of caveatsOfResume(session)) warn(`${shortId(session.id)}: ${caveat}`);
    warnOfOmittedFlags(session.id, session.manifest);
  }
}

/** Why its line may not carry it on as it was. */
function* caveatsOfResume({ state, conversation, manifest }: Described): Generator<string> {
  const { project } = metadataOf(manifest);
  if (state === 'running') yield 'it is still running';
  if (conversation === 'none') yield 'it has no conversation; --session-id in place of --resume begins one';
  if (project && !fs.existsSync(project)) yield `its project ${project} is gone; resume it where that is now`;
}

/** The advice keeps the list's filters, or it would start sessions that the user has not seen. */
function sayWhatNext(sessions: Described[], { project, since }: Options): void {
  const stopped = sessions.filter((session) => ['failed', 'cut-off'].includes(outcomeOf(session) ?? ''));
  if (stopped.length === 0) return;
  const state = [...new Set(stopped.map(outcomeOf))].sort().reverse().join();
  const filters = Object.entries({ project, since, state })
    .map(([name, value]) => (value === undefined ? '' : ` --${name} ${shownWord(value)}`))
    .join('');
  say('To see where one stopped: `cr snapshots show ID`');
  say(`To carry them on: \`cr snapshots${filters} --commands\``);
  if (stopped.some(lacksFiles)) say(`To get only the files back: \`cr restore --all${filters}\``);
}

const lacksFiles = (session: Described): boolean => !['intact', '-'].includes(folderCell(session));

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
  const { id, title, manifest, state, exit, conversation, live, unsaved, problems } = session;
  const failure = failures.get(id);
  return {
    id,
    title,
    project: metadataOf(manifest).project,
    state,
    exit: exit && { status: statusIn(exit), signal: signalIn(exit) },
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
    command: resumeLine(context, id, manifest),
  };
}

function stateCell(run: RunState): string {
  if (outcomeOf(run) === 'failed') return `failed ${statusIn(run.exit)}`;
  return signalIn(run.exit) ?? run.state ?? '-';
}

function cellsOf(session: Described): string[] {
  const { id, title, manifest, conversation } = session;
  if (!manifest) return [shortId(id), '(unreadable)'];
  const { project, slug = '' } = metadataOf(manifest);
  const isAtHome = project && isInside(project, os.homedir());
  return [
    shortId(id),
    title ?? '(untitled)',
    isAtHome ? path.join('~', path.relative(os.homedir(), project)) : (project ?? slug),
    stateCell(session),
    formatAge(lastWorkOf(session)),
    String(manifest.files),
    formatSize(manifest.bytes),
    conversation === 'live' ? 'in claude' : conversation,
    folderCell(session),
  ];
}

function folderCell({ live, unsaved, manifest }: Described): string {
  if (unsaved.length > 0) return 'unsaved';
  return live && manifest?.files ? live : '-';
}
