// Warnings for a claude that kept its files where cr does not look.
import fs from 'node:fs';
import path from 'node:path';
import { lstatIfPresent } from '../../base/files.ts';
import { isInside, isSamePlace } from '../../base/places.ts';
import { SCRATCHPAD, tempRootOf, transcriptFolderName } from '../../claude/paths.ts';
import { movesFolders, OLDEST_CLAUDE } from '../../claude/program.ts';
import { listTranscripts } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { storeOf } from '../../store/session-store.ts';
import { type Hosting, statusOf } from './hosting.ts';
import { othersSessions } from './session-finder.ts';
import type { SessionWorker } from './session-worker.ts';

const SAME_FOLDERS = 'give cr the same TMPDIR, CLAUDE_CODE_TMPDIR and CLAUDE_CONFIG_DIR';

/** This run was saved, since a hook reported the move. Other commands would look in the wrong place. */
export function movedFolders({ run }: Hosting, expected: Context): string[] {
  const { folder, configDir } = run.read().visits.findLast(({ source }) => source === 'hook') ?? {};
  const moves = [
    folder &&
      fs.existsSync(folder) &&
      !expected.roots.some((root) => isSamePlace(root, tempRootOf(folder))) &&
      `scratchpad in ${path.join(folder, SCRATCHPAD)}, not under ${expected.root}`,
    configDir &&
      !isSamePlace(configDir, expected.configDir) &&
      `conversation in ${configDir}, not ${expected.configDir}`,
  ].filter(Boolean);
  return moves.length > 0
    ? [`Claude Code kept this session's ${moves.join(', and its ')}; so that cr's commands find them, ${SAME_FOLDERS}`]
    : [];
}

/** Without hooks, claude can use a folder or a session that cr knows nothing of. */
export async function missedFiles(hosting: Hosting, workers: SessionWorker[]): Promise<string[]> {
  const { context, run, args, briefing, ending } = hosting;
  const { visits } = run.read();
  if (!briefing || visits.some(({ source }) => source === 'hook')) return [];
  const missed = (await Promise.all(workers.map((worker) => missedFolders(context, worker))))
    .flat()
    .map(
      (folder) =>
        `Claude Code kept this session's files in ${folder}, not under ${context.root}, so they were not saved`,
    );
  const isUnseen = visits.every(({ source }) => source === 'arguments') && !workers.some((one) => one.hasCommitted);
  if (!isUnseen || !args.opensSession) return missed.map((problem) => `${problem}; ${SAME_FOLDERS}`);
  if (statusOf(ending) === 0 && movesFolders(briefing.program))
    missed.push(`nothing was saved, since ${briefing.program} gives claude its own folders and no hook ran`);
  if (missed.length > 0) return missed.map((problem) => `${problem}; ${SAME_FOLDERS}`);
  const needs = `cr needs Claude Code ${OLDEST_CLAUDE} or later, and \`cr save --all\` saves what is there`;
  return visits.length === 0 && hasUnreportedSession(hosting)
    ? [`this run was not saved, since claude never said which session it had open; ${needs}`]
    : [];
}

async function missedFolders(context: Context, { id, manifest }: SessionWorker): Promise<string[]> {
  return (await import('../../claude/lineage.ts'))
    .foldersLastNamed(context.configDir, id)
    .filter((folder) => fs.existsSync(folder) && !context.roots.some((root) => isInside(folder, root)))
    .filter((folder) => !manifest?.homes.some(({ dir }) => isSamePlace(dir, folder)));
}

function hasUnreportedSession(hosting: Hosting): boolean {
  const { context, startedAt } = hosting;
  const isSavedSince = (id: string): boolean => (lstatIfPresent(storeOf(context, id).dir)?.mtimeMs ?? 0) >= startedAt;
  return listTranscripts(context.configDir, [transcriptFolderName(context.env, context.slug)]).some(
    ({ id, mtime }) => mtime >= startedAt && !isSavedSince(id) && !othersSessions(hosting).has(id),
  );
}
