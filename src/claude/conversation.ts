// What makes up a conversation, and where its parts lie. Their paths in a listing name no slug and no config folder,
// so that they hold on any machine.
import path from 'node:path';
import { isObject, textOf } from '../base/jsonc.ts';
import { isAtOrUnder } from '../base/names.ts';
import { parseRow } from './metadata.ts';
import type { Env } from './paths.ts';
import { sideFolderOf } from './transcripts.ts';

export const CONVERSATION = '.cr-conversation';
export const TRANSCRIPT = `${CONVERSATION}/transcript.jsonl`;
export const SIDE_FOLDER = `${CONVERSATION}/side`;
export const JOB = '.cr-job';

/** Claude's clean-up takes a conversation after this many days, unless `cleanupPeriodDays` is set. */
export const DEFAULT_CLEANUP_DAYS = 30;

/** A file or folder of claude's, and the path that it has in a listing. */
export interface Mount {
  path: string;
  file: string;
  /** Claude never deletes from it, except by its clean-up. */
  keepsAbsent?: true;
}

export const isConversationPath = (listed: string): boolean => isAtOrUnder(listed, CONVERSATION);

/** The transcript comes last. `plan` is the name that the transcript gives to its plan. */
export function conversationMounts(configDir: string, id: string, transcript: string, plan?: string): Mount[] {
  const inConfig = (folder: string, name: string): string => path.join(configDir, folder, name);
  return [
    { path: SIDE_FOLDER, file: sideFolderOf(transcript), keepsAbsent: true },
    { path: `${CONVERSATION}/file-history`, file: inConfig('file-history', id), keepsAbsent: true },
    { path: `${CONVERSATION}/session-env`, file: inConfig('session-env', id) },
    { path: `${CONVERSATION}/tasks`, file: inConfig('tasks', id) },
    ...(plan ? [{ path: `${CONVERSATION}/plan.md`, file: inConfig('plans', `${plan}.md`) }] : []),
    { path: TRANSCRIPT, file: transcript },
  ];
}

/** Where a background session is told to keep its temporary files. */
export const jobMount = (configDir: string, id: string): Mount => ({
  path: JOB,
  file: path.join(configDir, 'jobs', id.slice(0, 8), 'tmp'),
});

export const skipsHistory = (env: Env): boolean =>
  /^(1|true|yes|on)$/i.test(env.CLAUDE_CODE_SKIP_PROMPT_HISTORY?.trim() ?? '');

/** A subagent's output is a link to its transcript, in the side folder of the conversation that started it. */
export const isSubagentOutput = (listed: string): boolean => /^tasks\/a[^/]*\.output$/.test(listed);

/** Where a link into the side folder of session `id` must point, given where its transcript is now. */
export function retargeted(target: string, id: string, transcript: string): string {
  const inside = new RegExp(`[\\\\/]projects[\\\\/][^\\\\/]+[\\\\/]${id}[\\\\/](.+)$`).exec(target)?.[1];
  return inside ? path.join(sideFolderOf(transcript), ...inside.split(/[\\/]/)) : target;
}

/** The last thing that the main agent said in `tail`, which is the end of a transcript and may begin within a row. */
export function lastReplyIn(tail: Buffer): string | undefined {
  for (let end = tail.length; end > 0; ) {
    const start = tail.lastIndexOf(0x0a, end - 1) + 1;
    const line = tail.subarray(start, end);
    end = start - 1;
    const row = line.includes('"assistant"') ? parseRow(line) : undefined;
    if (row?.type !== 'assistant' || row.isSidechain || !isObject(row.message)) continue;
    const texts = [row.message.content].flat().map((block) => textOf(isObject(block) ? block.text : block) ?? '');
    const reply = texts.join('\n').trim();
    if (reply) return reply;
  }
  return undefined;
}
