// What the wrapper does for `--resume`, `-c` and `--session-id` before claude starts.

import fs from 'node:fs';
import { CrError, describeUnrestored, messageOf } from '../base/errors.ts';
import { isInside } from '../base/places.ts';
import { shortId } from '../base/text.ts';
import { tidy } from '../base/units.ts';
import { type Args, readArgs, withResumeValue } from '../claude/args.ts';
import { resumeTarget, sessionsTitled } from '../claude/lineage.ts';
import { metadataOf } from '../claude/metadata.ts';
import { isSessionId } from '../claude/paths.ts';
import { movesFolders } from '../claude/program.ts';
import { managedSettings } from '../claude/settings.ts';
import { findTranscript, listTranscripts, spellingIn, transcriptSpelled } from '../claude/transcripts.ts';
import { type Context, liveFolderFor } from '../session/context.ts';
import { conversationState, profileOf } from '../session/conversation/conversation.ts';
import {
  conversationRank,
  describeSaved,
  findSession,
  REMOTE_HINT,
  savedMetadata,
  savedSessions,
  UnknownSessionError,
} from '../session/lookup.ts';
import { storeOf } from '../store/session-store.ts';
import { enterSession } from './enter-session.ts';
import type { Run } from './journal.ts';
import type { Launch, Reporter } from './launch.ts';

/** Anything shorter is more likely a word to search for in claude's picker. */
const SHORTEST_ID = 4;

/**
 * Gives claude the id for a `--resume` value that it would not find and cr can, and brings that session from the remote.
 * The error for a value that fits several sessions is returned, since it alone stops the launch.
 */
export async function settleName(context: Context, launch: Launch, reporter: Reporter): Promise<CrError | undefined> {
  const typed = launch.args.continue ? '' : tidy(launch.args.resume ?? '');
  await pull(context, typed, reporter);
  try {
    const id = idForClaude(context, launch.args);
    if (id) launch.words = withResumeValue(launch.words, id);
    launch.args = readArgs(launch.words);
  } catch (error) {
    if (!(error instanceof CrError)) throw error;
    if (!(error instanceof UnknownSessionError)) return error;
    if (context.config.remote && typed === 'latest') reporter.say(`no session is saved here. ${REMOTE_HINT}`);
  }
  const target = context.config.remote && resumeTarget(launch.args, context.configDir, context.slug);
  if (target && !(typed.length >= SHORTEST_ID && target.startsWith(typed))) await pull(context, target, reporter);
  return undefined;
}

async function pull(context: Context, name: string, reporter: Reporter): Promise<void> {
  if (!context.config.remote || !name) return;
  const { pullBeforeUse } = await import('../remote/before-use.ts');
  const { notices, warnings } = await pullBeforeUse(context, name, { onProgress: reporter.progress('Pulling') });
  for (const notice of notices) reporter.tell(notice);
  for (const warning of warnings) reporter.warn(warning);
}

function idForClaude(context: Context, { resume, continue: isContinue }: Args): string | undefined {
  if (!resume || isContinue) return undefined;
  const { configDir, slug } = context;
  const query = tidy(resume);
  const isWholeId = isSessionId(query);
  if (query.endsWith('.jsonl')) return undefined;
  if (isWholeId ? transcriptSpelled(configDir, resume) : sessionsTitled(resume, configDir, slug)[0]) return undefined;
  const id = isWholeId ? query : idNamed(context, resume);
  const transcript = id && (findTranscript(configDir, id) ?? savedMetadata(context, id).transcript);
  return isWholeId && !transcript && !storeOf(context, query).exists() ? undefined : id && spellingIn(transcript, id);
}

function idNamed(context: Context, typed: string): string | undefined {
  const query = tidy(typed);
  const isIdStart = /^[0-9a-f-]+$/.test(query);
  if (isIdStart && query.length < SHORTEST_ID) {
    const [only, another] = savedSessions(context).filter(({ title = '' }) => tidy(title) === query);
    return another ? undefined : only?.id;
  }
  const unsaved = isIdStart ? listTranscripts(context.configDir).filter(({ id }) => id.startsWith(query)) : [];
  return (
    (query === 'latest' ? latestConversation(context) : undefined) ??
    findSession(context, typed, { unsaved: new Map(unsaved.map(({ id, mtime }) => [id, mtime])) }).id
  );
}

/** The newest snapshot may be of a folder that has no conversation, as the task output of `-p -c` is. */
const latestConversation = (context: Context): string | undefined =>
  savedSessions(context)
    .flatMap(({ id, manifest }) => (manifest ? { id, manifest, rank: conversationRank(manifest) } : []))
    .sort((a, b) => b.rank - a.rank)
    .find(({ id, manifest }) => conversationState(context, id, manifest) !== 'none')?.id;

/** Restores the session that the arguments name, where that can be told before claude starts. */
export async function enterNamedSession(context: Context, run: Run, launch: Launch, reporter: Reporter): Promise<void> {
  const { args } = launch;
  const target = resumeTarget(args, context.configDir, context.slug);
  if (target)
    await bringConversation(context, target, launch, reporter).catch((error) =>
      reporter.warn(`the conversation of ${shortId(target)} was not restored: ${messageOf(error)}`),
    );
  if (target && !args.fork && !args.print) await noteDivergence(context, run, target);
  const given = isSessionId(args.sessionId) ? args.sessionId.toLowerCase() : undefined;
  // A fork gets a new id, which only claude knows unless it is given.
  const id = args.fork ? given : (target ?? given);
  if (!id) return;
  const folder = liveFolderFor(context, id);
  const fork = args.fork ? 'waiting' : undefined;
  const visit = { id, folder, cwd: context.cwd, source: 'arguments', fork } as const;
  await enterSession(context, run, visit, args, reporter.progress('Restoring'));
}

/** Claude's screen is about to cover the pull's warning. */
async function noteDivergence(context: Context, run: Run, id: string): Promise<void> {
  if (!context.config.remote) return;
  const sessionStore = storeOf(context, id);
  if ((await import('../remote/status.ts')).setAsideIn(sessionStore) !== sessionStore.numbers().highest) return;
  const forUser = `cr: another machine has other work on this session; \`cr snapshots show ${shortId(id)}\` says how to get it`;
  run.add('note', { id, forAgent: '', forUser });
}

/** Claude looks for the conversation before any hook runs. */
async function bringConversation(context: Context, id: string, launch: Launch, reporter: Reporter): Promise<void> {
  const { manifest } = describeSaved(storeOf(context, id));
  if (!manifest) return;
  // A launcher will give claude the same profile as it did last time.
  if (movesFolders(launch.program)) {
    context.configDir = profileOf(context, manifest);
    context.managed = managedSettings(context.configDir);
  }
  const { project = context.cwd } = metadataOf(manifest);
  if (!isInside(project, context.cwd) && !isInside(context.cwd, project) && fs.existsSync(project))
    reporter.tell(`${shortId(id)} began in ${project}, and goes on here in ${context.cwd}`);
  const { restoreConversation } = await import('../session/conversation/restore.ts');
  const onProgress = reporter.progress('Restoring');
  const { transcript, failed } = await restoreConversation(context, id, context.cwd, { onProgress });
  if (transcript === 'restored') reporter.tell(`restored the conversation of ${shortId(id)}`);
  if (transcript === 'advanced') reporter.tell(`brought the conversation of ${shortId(id)} up to date`);
  for (const omission of failed) reporter.warn(describeUnrestored(omission));
}
