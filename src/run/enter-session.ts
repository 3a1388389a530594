import { holderOf } from '../base/claim.ts';
import { messageOf } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { lstatIfPresent, realPath } from '../base/files.ts';
import { printable } from '../base/text.ts';
import type { Args } from '../claude/args.ts';
import { SIDE_FOLDER } from '../claude/conversation.ts';
import { lineageOf, parentInTranscript, parentOfJob, resumeTarget } from '../claude/lineage.ts';
import { metadataOf } from '../claude/metadata.ts';
import { SCRATCHPAD, slugOf } from '../claude/paths.ts';
import { liveSessions } from '../claude/pid-files.ts';
import { isTrustedFolder } from '../claude/temp-folders.ts';
import { findTranscript } from '../claude/transcripts.ts';
import type { Context } from '../session/context.ts';
import type { RestoreReport } from '../session/restore/report.ts';
import { markWatched, takeTurn, watchedSessions } from '../session/running.ts';
import { hasItsMarker, plantMarker } from '../snapshot/marker.ts';
import { type LiveFolder, readHead } from '../store/manifest.ts';
import { hasHadFiles } from '../store/recency.ts';
import { storeOf } from '../store/session-store.ts';
import type { Run, Visit } from './journal.ts';
import { failureNote, leftoversNote, restoreNote, restoreWarnings, salvageHint, salvageNote } from './notes.ts';

/** Where the files of a session that claude has just opened come from. */
interface Origin {
  /** Set if the session starts as a copy of this one. */
  parent?: string;
  ancestors: string[];
}

/**
 * Gets a session's folder ready and records the visit, whichever source reports it first. `args` are claude's.
 * A restore that fails becomes a warning, and a note for the agent.
 */
export function enterSession(
  context: Context,
  run: Run,
  visit: Visit,
  args: Args,
  onProgress?: Progress,
): Promise<void> {
  // Two hooks and the loop may all report one session at once, and the agent must be told once.
  return takeTurn(context, run.name, async () => {
    const { id, folder } = visit;
    const { visits } = run.read();
    const last = visits.at(-1);
    const earlier = visits.findLast((other) => other.id === id);
    const isReady = last?.id === id && last.folder === folder;
    let { fork = visit.fork, ancestors }: Partial<Visit> = earlier ?? {};
    try {
      const isWaiting = fork === 'waiting';
      const origin = isWaiting ? forkOrigin(context, visit, visits, args) : isReady ? undefined : pastOf(context, id);
      if (origin && !earlier && !isWaiting && visit.source === 'hook') await pullForOpenSession(context, run, id);
      const justLive = origin && justLiveSessions(context, run, visits, id);
      if (justLive && visit.source === 'arguments' && hasRunUnwatched(context, id)) justLive.add(id);
      // Before the restore, so that `cr save --free` cannot take the files again.
      for (const used of [id, ...(origin?.ancestors ?? [])]) markWatched(context, used);
      if (origin && justLive) {
        if (origin.parent) fork = 'copied';
        ancestors = origin.ancestors;
        tell(run, visit, args, await restoreFrom(context, visit, origin, justLive, onProgress), origin.parent);
      }
      // Planted before the agent writes anything, the marker is older than every file, and so vouches for them all.
      if (!context.savesNothing && !hasSavedFiles(context, id) && isTrustedFolder(folder)) plantMarker(folder);
    } catch (error) {
      const note = failureNote(id, messageOf(error));
      run.warn(`session ${id} was not restored: ${messageOf(error)}`);
      run.add('note', visit.source === 'arguments' ? { ...note, forUser: '' } : note);
    }
    if (!isReady || last.source !== visit.source || last.fork !== fork) run.add('visit', { ...visit, fork, ancestors });
  });
}

/** The wrapper pulls a session that the arguments name. This one was picked in claude, or has no wrapper. */
async function pullForOpenSession(context: Context, run: Run, id: string): Promise<void> {
  if (!context.config.remote) return;
  const { warnings } = await (await import('../remote/before-use.ts')).pullBeforeUse(context, id, { isOpen: true });
  for (const warning of warnings) run.add('note', { id, forAgent: '', forUser: `cr: ${printable(warning)}` });
}

const hasSavedFiles = (context: Context, id: string): boolean => hasHadFiles(readHead(storeOf(context, id)).manifest);

/** Undefined while nothing names the parent yet. */
function forkOrigin({ configDir }: Context, { id, cwd }: Visit, visits: Visit[], args: Args): Origin | undefined {
  const isFirst = args.fork && visits.every((other) => other.id === id);
  const parent =
    parentOfJob(configDir, id) ??
    parentInTranscript(configDir, id, true) ??
    (isFirst ? resumeTarget(args, configDir, slugOf(realPath(cwd)), id) : undefined);
  return parent ? { parent, ancestors: [...lineageOf(configDir, parent).ancestors, parent] } : undefined;
}

/** Undefined for a new session. Claude reports a copied transcript as a plain resume, but its rows name the parent. */
function pastOf(context: Context, id: string): Origin | undefined {
  if (!storeOf(context, id).exists() && !findTranscript(context.configDir, id)) return undefined;
  const { ancestors, hasOwnScratchpad } = lineageOf(context.configDir, id);
  const isFreshCopy = ancestors.length > 0 && !hasOwnScratchpad && !hasSavedFiles(context, id);
  return { ancestors, parent: isFreshCopy ? ancestors.at(-1) : undefined };
}

/** The sessions that ran moments ago, here or in another claude. What their agent last deleted must not be put back. */
function justLiveSessions(context: Context, run: Run, visits: Visit[], entered: string): Set<string> {
  const current = visits.at(-1)?.id;
  const left = visits.filter(({ id, source }) => source !== 'arguments' && (id !== entered || id !== current));
  const elsewhere = liveSessions(context.configDir).filter(({ id }) => id !== entered);
  return new Set([...watchedSessions(context, holderOf(run.hostFile)), ...[...left, ...elsewhere].map(({ id }) => id)]);
}

/** Plain claude has had the session since its last save, and no cleaner has. What is missing, its agent deleted. */
function hasRunUnwatched(context: Context, id: string): boolean {
  const { manifest } = readHead(storeOf(context, id));
  const { lastRun, transcriptBytes = Number.POSITIVE_INFINITY } = metadataOf(manifest);
  const transcript = findTranscript(context.configDir, id);
  const hasGrown = transcript && (lstatIfPresent(transcript)?.size ?? 0) > transcriptBytes;
  // Claude makes an empty scratchpad in place of one that was removed whole, which leaves the marker.
  const isRemade = ({ dir }: LiveFolder): boolean =>
    (lstatIfPresent(`${dir}/${SCRATCHPAD}`)?.birthtimeMs ?? 0) > (manifest?.time ?? 0);
  return Boolean(
    hasGrown && lastRun !== 'open' && manifest?.homes.some(hasItsMarker) && !manifest.homes.some(isRemade),
  );
}

async function restoreFrom(
  context: Context,
  { id, folder, source }: Visit,
  { parent, ancestors }: Origin,
  justLive: Set<string>,
  onProgress: Progress | undefined,
): Promise<RestoreReport> {
  const { restoreSession } = await import('../session/restore/restore.ts');
  const { restoreFork } = await import('../session/restore/fork.ts');
  // Where hooks run, one of them lets claude read a subagent's link that was made after it started.
  const options = { hasStarted: source === 'pid file', onProgress };
  const report = await (parent
    ? restoreFork(context, parent, id, folder, { ...options, wasJustLive: justLive.has(parent) })
    : restoreSession(context, id, folder, { ...options, wasJustLive: justLive.has(id) }));
  for (const ancestor of ancestors.filter((other) => other !== parent)) {
    const { elsewhere, failed, problems, savedAt } = await restoreSession(context, ancestor, undefined, {
      ...options,
      wasJustLive: justLive.has(ancestor),
    });
    report.elsewhere += elsewhere;
    report.failed = report.failed.concat(failed);
    report.problems.push(...problems);
    report.savedAt ??= savedAt;
  }
  // The rows that a fork copied name large tool results in its ancestors' side folders.
  for (const ancestor of ancestors) {
    const { restoreConversation } = await import('../session/conversation/restore.ts');
    const { failed } = await restoreConversation(context, ancestor, context.cwd, { under: SIDE_FOLDER });
    report.failed = report.failed.concat(failed);
  }
  return report;
}

function tell(run: Run, { id, folder, source }: Visit, args: Args, report: RestoreReport, parent?: string): void {
  const note = restoreNote(report, id, folder, parent);
  if (note) run.add('note', note);
  else if (source === 'arguments' && args.sessionId && !parent && report.manifest?.files)
    run.add('note', leftoversNote(id, folder, report.manifest.files));
  for (const warning of restoreWarnings(report)) run.warn(warning);
  if (report.salvageable === 0) return;
  // The user hears of it once: from the wrapper before the launch and under `-p`, and otherwise in claude.
  const salvage = salvageNote(id, report.salvageable);
  const isForWrapper = source === 'arguments' || args.print;
  if (isForWrapper) run.warn(salvageHint(id, report.salvageable));
  run.add('note', isForWrapper ? { ...salvage, forUser: '' } : salvage);
}
