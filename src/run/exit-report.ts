// What the wrapper says once claude has ended: what was saved, all that was not, and how to go on.
import fs from 'node:fs';
import path from 'node:path';
import { isSerious } from '../base/errors.ts';
import { isInside, isSamePlace } from '../base/places.ts';
import { count, shortId } from '../base/text.ts';
import { formatSize, localTime } from '../base/units.ts';
import { foldersLastNamed, resumeTarget } from '../claude/lineage.ts';
import { SCRATCHPAD, tempRootOf } from '../claude/paths.ts';
import { movesFolders } from '../claude/program.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { type Context, runsDirOf } from '../session/context.ts';
import { describeLastGood } from '../session/failures.ts';
import type { SessionSaver } from './checkpoints/session-saver.ts';
import { type Ending, isCutOff } from './child.ts';
import { clearOldPlugins, installedHooks } from './hooks/command.ts';
import { clearEndedRuns, type RunView } from './journal.ts';
import type { Launch, Reporter } from './launch.ts';

interface EndedRun {
  context: Context;
  /** Where cr expected things to be, before any hook said otherwise. */
  expected: Context;
  launch: Launch;
  ending: Ending;
  view: RunView;
  savers: SessionSaver[];
}

export async function reportExit(ended: EndedRun, reporter: Reporter): Promise<void> {
  const { context, view, savers } = ended;
  const warnings = [
    ...view.warnings,
    ...savers.flatMap(warningsOf),
    ...(context.savesNothing ? [] : [...movedFolders(ended), ...missedFolders(ended)]),
    ...(await tidyAfterRun(context, savers, isCutOff(ended.ending))),
  ];
  for (const warning of warnings) reporter.warn(warning);
  // Without hooks, nobody has told the user of the restore yet.
  for (const { id, forUser } of view.untold)
    if (forUser && id === view.visits.at(-1)?.id) reporter.tell(forUser.replace(/^cr: /, ''));

  const filesOnly = resumedInVain(ended);
  if (filesOnly) reporter.say(`only the files of that session are left; ${startAfresh(filesOnly)} with them`);
  else for (const line of exitLine(ended)) reporter.tell(line);
}

/** Returns warnings. After a signal, the machine may be going down, and thinning a large session takes seconds. */
export async function tidyAfterRun(context: Context, savers: SessionSaver[], wasCutOff: boolean): Promise<string[]> {
  if (context.savesNothing || wasCutOff) return [];
  const hasCommitted = savers.some(({ committed }) => committed > 0);
  if (hasCommitted) {
    clearEndedRuns(runsDirOf(context));
    clearOldPlugins(context.state);
  }
  return (await import('../session/tidy-up.ts')).tidyStore(context, hasCommitted);
}

export function warningsOf({ id, result, trouble, problems }: SessionSaver): string[] {
  const warnings = [
    ...problems,
    ...(result?.skipped ?? []).map(({ path, reason }) => (path === '.' ? reason : `not saved: ${path}: ${reason}`)),
  ];
  if (!trouble) return warnings;
  const lastGood = describeLastGood(trouble.lastGood);
  if (result)
    return [
      ...warnings,
      `checkpoints failed from ${localTime(trouble.from)} to ${localTime(trouble.to)}: ${trouble.reason}; the exit save worked`,
    ];
  return [
    `session ${id} was NOT saved: ${trouble.reason}; ${lastGood}. Fix that and run \`cr save ${shortId(id)}\` before a reboot`,
  ];
}

const SAME_FOLDERS = 'give cr the same TMPDIR, CLAUDE_CODE_TMPDIR and CLAUDE_CONFIG_DIR';

/** This run was saved, since a hook reported the move. Other commands would look in the wrong place. */
function movedFolders({ expected, view }: EndedRun): string[] {
  const { folder, configDir } = view.visits.findLast(({ source }) => source === 'hook') ?? {};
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

/** Without hooks, claude can use a folder that cr knows nothing of. */
function missedFolders({ context, launch, ending, view, savers }: EndedRun): string[] {
  if (view.visits.some(({ source }) => source === 'hook')) return [];
  const missed = savers.flatMap(({ id, manifest }) =>
    foldersLastNamed(context.configDir, id)
      .filter((folder) => fs.existsSync(folder) && !context.roots.some((root) => isInside(folder, root)))
      .filter((folder) => !manifest?.homes.some(({ dir }) => isSamePlace(dir, folder)))
      .map(
        (folder) =>
          `Claude Code kept this session's files in ${folder}, not under ${context.root}, so they were not saved`,
      ),
  );
  const isUnseen =
    view.visits.every(({ source }) => source === 'arguments') && savers.every(({ committed }) => !committed);
  if (isUnseen && launch.args.opensSession && 'code' in ending && ending.code === 0 && movesFolders(launch.program))
    missed.push(`nothing was saved, since ${launch.program} gives claude its own folders and no hook ran`);
  return missed.map((problem) => `${problem}; ${SAME_FOLDERS}`);
}

/** The session that claude was asked to resume and could not, if its files are saved. */
function resumedInVain({ context, launch, ending, savers }: EndedRun): string | undefined {
  if (!('code' in ending) || ending.code === 0 || !launch.args.resume) return undefined;
  const id = resumeTarget(launch.args, context.configDir, context.slug);
  const hasFiles = savers.some((saver) => saver.id === id && saver.manifest?.files);
  return id && hasFiles && !findTranscript(context.configDir, id) ? id : undefined;
}

const startAfresh = (id: string): string => `\`cr --session-id ${id}\` starts a new conversation`;

function exitLine({ context, launch, view: { visits }, savers }: EndedRun): string[] {
  const saved = savers.filter(({ result }) => result?.manifest?.files);
  // Another agent's folder may be among those saved, so an id is offered only if it is known or the only one.
  const ours =
    saved.find(({ id }) => visits.some((visit) => visit.id === id)) ??
    (visits.length === 0 && saved.length === 1 ? saved[0] : undefined);
  if (!ours?.manifest)
    return saved.length > 0 && visits.length === 0 ? [`saved ${count(saved.length, 'session')}; see cr snapshots`] : [];

  const { files, bytes } = ours.manifest;
  const missing = ours.result?.skipped.filter(isSerious).length;
  const hasConversation = findTranscript(context.configDir, ours.id) !== undefined;
  const caveats = [
    missing && `, ${missing} left out`,
    ours.trouble && ', after failed checkpoints',
    // Claude has just printed a hint of its own, which starts with `claude --resume`.
    hasConversation &&
      !launch.isAliased &&
      installedHooks(context).length === 0 &&
      ', which plain claude will not bring back',
  ];
  // Unless claude itself has reported the session, its conversation may lie where cr does not look.
  const isLost = !hasConversation && visits.some(({ id, source }) => id === ours.id && source !== 'arguments');
  const next = isLost ? `${startAfresh(ours.id)} there` : `cr --resume ${ours.id}`;
  return [`saved ${count(files, 'file')} (${formatSize(bytes)})${caveats.filter(Boolean).join('')}; ${next}`];
}
