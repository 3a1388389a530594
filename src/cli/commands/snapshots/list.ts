import os from 'node:os';
import path from 'node:path';
import { EXIT } from '../../../base/errors.ts';
import { realPath } from '../../../base/files.ts';
import { isInside } from '../../../base/folders.ts';
import { shortId } from '../../../base/text.ts';
import { formatAge, formatSize, isoTime, localTime } from '../../../base/units.ts';
import { metadataOf } from '../../../claude/metadata.ts';
import { sameSlug, slugOf, slugOfFolder } from '../../../claude/paths.ts';
import type { Context } from '../../../session/context.ts';
import { readFailures } from '../../../session/failures.ts';
import { type Session, savedSessions } from '../../../session/lookup.ts';
import { type LiveState, liveFolder, liveState } from '../../../session/status.ts';
import { SessionStore } from '../../../store/session-store.ts';
import { omissionsJson, printJson, say, warn } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: 'ID' },
  { title: 'TITLE', cut: 'end' },
  { title: 'PROJECT', cut: 'start' },
  { title: 'SAVED', alignRight: true },
  { title: 'FILES', alignRight: true },
  { title: 'SIZE', alignRight: true },
  { title: 'FOLDER', colour: (state) => (state === 'intact' ? 'green' : 'yellow') },
];

export async function list(context: Context, options: { project?: string; json?: boolean }): Promise<number> {
  const slug = options.project === undefined ? undefined : slugOf(realPath(path.resolve(options.project)));
  const all = savedSessions(context);
  const sessions = all.filter(
    (session) => slug === undefined || slugsOf(session).some((other) => sameSlug(other, slug)),
  );
  const failures = readFailures(context);
  const states = new Map<string, LiveState>();
  for (const { id, manifest } of sessions) if (manifest) states.set(id, await liveState(context, id, manifest));

  if (options.json) {
    const rows = sessions.map(({ id, title, manifest, problems }) => {
      const failure = failures.get(id);
      return {
        id,
        title,
        project: metadataOf(manifest).project,
        savedAt: manifest && isoTime(manifest.savedAt),
        snapshot: manifest?.number,
        files: manifest?.files,
        bytes: manifest?.bytes,
        folder: manifest && liveFolder(context, id, manifest),
        live: states.get(id),
        skipped: omissionsJson(manifest?.skipped ?? []),
        failing: failure && { since: isoTime(failure.since), reason: failure.reason },
        problems,
      };
    });
    printJson({ sessions: rows });
  } else if (sessions.length > 0) {
    await printTable(
      COLUMNS,
      sessions.map((session) => rowOf(session, states.get(session.id))),
    );
  } else if (all.length > 0) {
    say('No session of that project is saved. `cr snapshots` lists those of all projects.');
  } else {
    say(
      'No sessions are saved yet.',
      '  cr                     runs claude and saves its session',
      '  cr save --all          saves the sessions that are in the temp folder now',
      '  cr snapshots salvage   rebuilds lost files from transcripts',
    );
  }

  for (const { id, problems, manifest } of sessions) {
    for (const problem of problems) warn(`${shortId(id)}: ${problem}`);
    if (new SessionStore(context.store, id).damage())
      warn(`${shortId(id)}: damage was found in it; \`cr snapshots verify ${shortId(id)}\` names the files`);
    const skipped = manifest?.skipped.filter(({ harmless }) => !harmless) ?? [];
    if (skipped.length > 0)
      warn(
        `${shortId(id)}: its last save left out ${skipped[0]?.path}${skipped.length > 1 ? ' and more' : ''}: ${skipped[0]?.reason}`,
      );
  }
  for (const [id, { since, reason }] of failures) {
    const lastGood = all.find((session) => session.id === id)?.time;
    warn(
      `${shortId(id)}: saves have been failing since ${localTime(since)}: ${reason}; ${lastGood ? `the last good save was at ${localTime(lastGood)}` : 'it has no good save'}`,
    );
  }
  return EXIT.done;
}

const slugsOf = ({ manifest }: Session): string[] => [
  metadataOf(manifest).slug ?? '',
  ...(manifest?.homes ?? []).map(({ dir }) => slugOfFolder(dir)),
];

function rowOf({ id, title, manifest }: Session, state = ''): string[] {
  if (!manifest) return [shortId(id), '(unreadable)', '', '', '', '', ''];
  const { project, slug = '' } = metadataOf(manifest);
  const shown =
    project && isInside(project, os.homedir())
      ? path.join('~', path.relative(os.homedir(), project))
      : (project ?? slug);
  return [
    shortId(id),
    title ?? '(untitled)',
    shown,
    formatAge(manifest.savedAt),
    String(manifest.files),
    formatSize(manifest.bytes),
    state,
  ];
}
