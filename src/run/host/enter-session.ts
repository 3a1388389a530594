import { messageOf } from '../../base/errors.ts';
import { lstatIfPresent, realPath } from '../../base/files.ts';
import { SIDE_FOLDER } from '../../claude/conversation.ts';
import { lineageOf, parentInTranscript, parentOfJob, resumeTarget } from '../../claude/lineage.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { SCRATCHPAD, slugOf, transcriptFolderName } from '../../claude/paths.ts';
import { liveSessions } from '../../claude/pid-files.ts';
import { isTrustedFolder } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { clearFailure, markMissed } from '../../session/failures.ts';
import { missedWork } from '../../session/missed-work.ts';
import type { RestoreReport } from '../../session/restore/report.ts';
import { lockHolder, markWatched, watchedSessions } from '../../session/running.ts';
import { hasItsMarker, plantMarker } from '../../snapshot/marker.ts';
import { type LiveFolder, readHead } from '../../store/manifest.ts';
import { hasHadFiles } from '../../store/recency.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Visit } from '../journal.ts';
import { failureNotice, leftoversNotice, restoreNotices, salvageNotice, unsavedWorkNotice } from '../notes.ts';
import type { Hosting } from './hosting.ts';

/** Where the files of a session that claude has just opened come from. */
interface Origin {
  /** Set if the session starts as a copy of this one. */
  parent?: string;
  ancestors: string[];
}

/** Gets a session's folder ready and records the visit, whichever source reports it first. A failure becomes a notice. */
export async function enterSession(hosting: Hosting, visit: Visit): Promise<void> {
  const { context, run, notifier } = hosting;
  const { id, folder } = visit;
  const { visits } = run.read();
  const last = visits.at(-1);
  const isReady = last?.id === id && last.folder === folder;
  let { fork = visit.fork, ancestors }: Partial<Visit> = visits.findLast((other) => other.id === id) ?? {};
  try {
    const isWaiting = fork === 'waiting';
    const origin = isWaiting ? forkOrigin(hosting, visit, visits) : isReady ? undefined : pastOf(context, id);
    const justLive = origin && justLiveSessions(context, visits, visit);
    // Before the restore, so that `cr save --free` cannot take the files again.
    for (const used of [id, ...(origin?.ancestors ?? [])]) markWatched(context, used);
    if (last?.id !== id) tellOfMissedWork(hosting, visit, id);
    if (origin?.parent) tellOfMissedWork(hosting, visit, origin.parent);
    const loaded = origin && (isWaiting ? origin.parent : id);
    if (loaded && loaded !== last?.id && !wasPulled(hosting, visit)) await askAboutOpenSession(hosting, loaded);
    if (origin && justLive) {
      if (origin.parent) fork = 'copied';
      ancestors = origin.ancestors;
      const holder = lockHolder(context, id);
      if (holder) notifier.print('remark', `waiting, since ${holder}`);
      tell(hosting, visit, await restoreFrom(hosting, visit, origin, justLive), origin.parent);
    }
    // Planted before the agent writes anything, the marker is older than every file, and so vouches for them all.
    if (!context.savesNothing && !hasSavedFiles(context, id) && isTrustedFolder(folder)) plantMarker(folder);
  } catch (error) {
    notifier.tell(failureNotice(id, messageOf(error)));
  }
  if (!isReady || last.source !== visit.source || last.fork !== fork) run.add('visit', { ...visit, fork, ancestors });
}

/** The wrapper pulls the session that the arguments name before claude loads it, or forks it. */
function wasPulled({ briefing, args }: Hosting, { source, fork }: Visit): boolean {
  if (args.picks) return false;
  return source === 'arguments' || (briefing !== undefined && args.fork && fork === 'waiting');
}

async function askAboutOpenSession({ context, notifier }: Hosting, id: string): Promise<void> {
  if (!context.config.remote) return;
  const { news, notices } = await (await import('../../remote/ask.ts')).askRemote(context, id, { isOpen: true });
  for (const forUser of news) notifier.tell({ level: 'news', id, forUser });
  notifier.warn(...notices);
}

/** `of` is the session itself, or one whose files it goes on with. The session's own resume is told only once. */
function tellOfMissedWork({ context, notifier, startedAt }: Hosting, { id }: Visit, of: string): void {
  const failure = missedWork(context, of);
  if (!failure || failure.since >= startedAt) return;
  notifier.tell({ ...unsavedWorkNotice(of, failure), id });
  if (of === id) clearFailure(context, id);
  else markMissed(context, of);
}

const hasSavedFiles = (context: Context, id: string): boolean => hasHadFiles(readHead(storeOf(context, id)).manifest);

/** Undefined while nothing names the parent yet. */
function forkOrigin({ context, args }: Hosting, { id, cwd }: Visit, visits: Visit[]): Origin | undefined {
  const { configDir, env } = context;
  const isFirst = args.fork && visits.every((other) => other.id === id);
  const parent =
    parentOfJob(configDir, id) ??
    parentInTranscript(configDir, id, true) ??
    (isFirst ? resumeTarget(args, configDir, transcriptFolderName(env, slugOf(realPath(cwd))), id) : undefined);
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
function justLiveSessions(context: Context, visits: Visit[], { id, source }: Visit): Set<string> {
  const watched = watchedSessions(context);
  const isLeft = (visit: Visit): boolean =>
    visit.source !== 'arguments' && (visit.id !== id || id !== visits.at(-1)?.id);
  const left = visits.filter(isLeft).filter((visit) => watched.has(visit.id));
  const elsewhere = liveSessions(context.configDir).filter((live) => live.id !== id);
  const justLive = new Set([...watchedSessions(context, process.pid), ...[...left, ...elsewhere].map(({ id }) => id)]);
  if (source === 'arguments' && hasRunUnwatched(context, id)) justLive.add(id);
  return justLive;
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
  { context, progress }: Hosting,
  { id, folder, source }: Visit,
  { parent, ancestors }: Origin,
  justLive: Set<string>,
): Promise<RestoreReport> {
  const { restoreSession } = await import('../../session/restore/restore.ts');
  const { restoreFork } = await import('../../session/restore/fork.ts');
  // Where hooks run, one of them lets claude read a subagent's link that was made after it started.
  const options = { hasStarted: source === 'pid file', onProgress: progress('Restoring') };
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
    const { restoreConversation } = await import('../../session/conversation/restore.ts');
    const { failed } = await restoreConversation(context, ancestor, context.cwd, { under: SIDE_FOLDER });
    report.failed = report.failed.concat(failed);
  }
  return report;
}

function tell(
  { notifier, args }: Hosting,
  { id, folder, source }: Visit,
  report: RestoreReport,
  parent?: string,
): void {
  const notices = restoreNotices(report, id, folder, parent);
  notifier.tell(...notices);
  const isAgentTold = notices.some(({ forAgent }) => forAgent);
  if (!isAgentTold && source === 'arguments' && args.sessionId && !parent && report.manifest?.files)
    notifier.tell(leftoversNotice(id, folder, report.manifest.files));
  if (report.salvageable > 0) notifier.tell(salvageNotice(id, report.salvageable));
}
