// What the wrapper does for `--resume`, `-c` and `--session-id` before claude starts.
import { CrError } from '../base/errors.ts';
import { tidy } from '../base/units.ts';
import type { Args } from '../claude/args.ts';
import { resumeTarget, sessionsTitled } from '../claude/lineage.ts';
import { idInPath, isSessionId } from '../claude/paths.ts';
import { listTranscripts } from '../claude/transcripts.ts';
import { type Context, liveFolderFor } from '../session/context.ts';
import { findSession, UnknownSessionError } from '../session/lookup.ts';
import { enterSession } from './enter-session.ts';
import type { Run } from './journal.ts';
import type { Reporter } from './reporter.ts';

/** Anything shorter is more likely a word to search for in claude's picker. */
const SHORTEST_ID = 4;

/**
 * The id to give claude in place of a `--resume` value that it would not find and cr can.
 * The error for a value that fits several sessions is returned, since it alone stops the launch.
 */
export function idForClaude(context: Context, { resume, continue: isContinue }: Args): string | CrError | undefined {
  if (!resume || isContinue || resume.endsWith('.jsonl') || idInPath(`/${resume}`) === resume.toLowerCase())
    return undefined;
  const query = tidy(resume);
  const isIdStart = /^[0-9a-f-]+$/.test(query);
  if (isIdStart && query.length < SHORTEST_ID) return undefined;
  if (sessionsTitled(resume, context.configDir, context.slug).length > 0) return undefined;
  const unsaved = isIdStart ? listTranscripts(context.configDir).filter(({ id }) => id.startsWith(query)) : [];
  try {
    return findSession(context, resume, {
      latestBy: 'any',
      unsaved: new Map(unsaved.map(({ id, mtime }) => [id, mtime])),
    }).id;
  } catch (error) {
    if (error instanceof UnknownSessionError) return undefined;
    if (error instanceof CrError) return error;
    throw error;
  }
}

/** Restores the session that the arguments name, where that can be told before claude starts. */
export async function enterNamedSession(context: Context, run: Run, args: Args, reporter: Reporter): Promise<void> {
  const target = resumeTarget(args, context.configDir, context.slug);
  const given = isSessionId(args.sessionId) ? args.sessionId.toLowerCase() : undefined;
  // A fork gets a new id, which only claude knows unless it is given.
  const id = args.fork ? given : (target ?? given);
  if (!id) return;
  const folder = liveFolderFor(context, id);
  const fork = args.fork ? 'waiting' : undefined;
  const visit = { id, home: folder, cwd: context.cwd, source: 'arguments', fork } as const;
  await enterSession(context, run, visit, args, reporter.progress('Restoring'));
}
