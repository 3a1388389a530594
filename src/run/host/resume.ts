// What is done for `--resume`, `-c` and `--session-id` before claude starts.

import fs from 'node:fs';
import { CrError, describeUnrestored, messageOf } from '../../base/errors.ts';
import { isInside } from '../../base/places.ts';
import { shortId } from '../../base/text.ts';
import { tidy } from '../../base/units.ts';
import { type Args, readArgs, withResumeForContinue, withResumeValue } from '../../claude/args.ts';
import { lineageOf, resumeTarget, sessionsTitled } from '../../claude/lineage.ts';
import { metadataOf } from '../../claude/metadata.ts';
import { isSessionId, transcriptFolderName } from '../../claude/paths.ts';
import { movesFolders } from '../../claude/program.ts';
import { managedSettings } from '../../claude/settings.ts';
import { findTranscript, listTranscripts, spellingIn, transcriptSpelled } from '../../claude/transcripts.ts';
import { type Context, liveFolderFor } from '../../session/context.ts';
import { profileOf } from '../../session/conversation/conversation.ts';
import {
  describeSaved,
  findSession,
  latestConversation,
  REMOTE_HINT,
  savedMetadata,
  savedSessions,
  UnknownSessionError,
} from '../../session/lookup.ts';
import { storeOf } from '../../store/session-store.ts';
import { capped } from '../notes.ts';
import { enterSession } from './enter-session.ts';
import type { Hosting } from './hosting.ts';

/** Anything shorter is more likely a word to search for in claude's picker. */
const SHORTEST_ID = 4;

/**
 * Brings back the session that the arguments name, and returns the words for claude. The error for a name that fits
 * several sessions is returned, since it alone stops the launch. `launched` fires if the wrapper has stopped waiting.
 */
export async function prepareResume(
  hosting: Hosting,
  typed: string[],
  launched: AbortSignal,
): Promise<string[] | CrError> {
  const { context, notifier } = hosting;
  let words = await withWayBack(hosting, typed);
  const name = readArgs(words).continue ? '' : tidy(readArgs(words).resume ?? '');
  await pull(hosting, name, launched);
  try {
    const id = idForClaude(context, readArgs(words));
    if (id) words = withResumeValue(words, id);
  } catch (error) {
    if (!(error instanceof CrError)) throw error;
    if (!(error instanceof UnknownSessionError)) return error;
  }
  if (context.config.remote && readArgs(words).resume === 'latest' && !latestConversation(context))
    notifier.print('remark', `no conversation is saved here. ${REMOTE_HINT}`);
  // Claude has the words as they were typed, and itself reports where they led.
  if (launched.aborted) return typed;

  hosting.args = readArgs(words);
  const target = resumeTarget(hosting.args, context.configDir, transcriptsOf(context));
  if (target && !(name.length >= SHORTEST_ID && target.startsWith(name))) await pull(hosting, target, launched);
  if (target && !launched.aborted)
    await bringConversation(hosting, target, launched).catch((error) =>
      notifier.warn(`the conversation of ${shortId(target)} was not restored: ${messageOf(error)}`),
    );
  await enterNamedSession(hosting, target);
  return words;
}

const transcriptsOf = ({ env, slug }: Context): string => transcriptFolderName(env, slug);

/** `-c` and the picker know only what claude still has. */
async function withWayBack({ context, notifier, args }: Hosting, words: string[]): Promise<string[]> {
  if (!args.continue && !args.picks) return words;
  const { id, notice } = await (await import('../../session/return/ways-back.ts')).wayBack(context, args);
  if (notice) notifier.print('remark', notice);
  return id ? withResumeForContinue(words, id) : words;
}

async function pull({ context, notifier, progress }: Hosting, name: string, signal: AbortSignal): Promise<void> {
  if (!context.config.remote || !name) return;
  const { askRemote } = await import('../../remote/ask.ts');
  const { news, notices } = await askRemote(context, name, { signal, onProgress: progress('Pulling') });
  for (const line of news) notifier.print('news', line);
  notifier.warn(...notices);
}

/** The id for a `--resume` value that claude would not find and cr can. */
function idForClaude(context: Context, { resume, continue: isContinue }: Args): string | undefined {
  if (!resume || isContinue) return undefined;
  const [configDir, slug] = [context.configDir, transcriptsOf(context)];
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
  if (query === 'latest') return latestConversation(context);
  const isIdStart = /^[0-9a-f-]+$/.test(query);
  if (isIdStart && query.length < SHORTEST_ID) {
    const [only, another] = savedSessions(context).filter(({ title = '' }) => tidy(title) === query);
    return another ? undefined : only?.id;
  }
  const unsaved = isIdStart ? listTranscripts(context.configDir).filter(({ id }) => id.startsWith(query)) : [];
  return findSession(context, typed, { unsaved: new Map(unsaved.map(({ id, mtime }) => [id, mtime])) }).id;
}

async function enterNamedSession(hosting: Hosting, target: string | undefined): Promise<void> {
  const { context, args } = hosting;
  const given = isSessionId(args.sessionId) ? args.sessionId.toLowerCase() : undefined;
  // A fork gets a new id, which only claude knows unless it is given.
  const id = args.fork ? given : (target ?? given);
  if (!id) return;
  const folder = liveFolderFor(context, id);
  const fork = args.fork ? 'waiting' : undefined;
  await enterSession(hosting, { id, folder, cwd: context.cwd, source: 'arguments', fork });
}

/** Claude looks for the conversation before any hook runs. */
async function bringConversation(hosting: Hosting, id: string, launched: AbortSignal): Promise<void> {
  const { context, notifier, briefing, progress } = hosting;
  const { manifest } = describeSaved(storeOf(context, id));
  if (!manifest) return;
  // A launcher will give claude the same profile as it did last time.
  if (briefing && movesFolders(briefing.program)) {
    context.configDir = profileOf(context, manifest);
    context.managed = managedSettings(context.configDir);
  }
  const { project = context.cwd } = metadataOf(manifest);
  if (!isInside(project, context.cwd) && !isInside(context.cwd, project) && fs.existsSync(project))
    notifier.print('news', `${shortId(id)} began in ${project}, and goes on here in ${context.cwd}`);
  const { restoreConversation } = await import('../../session/conversation/restore.ts');
  const onProgress = progress('Restoring');
  const { transcript, failed } = await restoreConversation(context, id, context.cwd, { onProgress });
  if (transcript === 'restored') notifier.print('news', `restored the conversation of ${shortId(id)}`);
  if (transcript === 'advanced') notifier.print('news', `brought the conversation of ${shortId(id)} up to date`);
  if (transcript === 'repaired')
    notifier.warn(`put back the saved conversation of ${shortId(id)}, since claude's own copy was damaged`);
  notifier.warn(...capped(failed.map(describeUnrestored)));
  // Only its transcript names the sessions that it was forked from.
  if (transcript !== 'restored') return;
  if (lineageOf(context.configDir, id).ancestors.length > 0) await pull(hosting, id, launched);
}
