// What makes up a conversation, and where its parts lie. Their paths in a listing name no slug and no config folder,
// so that they hold on any machine.
import path from 'node:path';
import { isAtOrUnder } from '../base/names.ts';
import { type Env, UUID } from './paths.ts';
import { findTranscript, followed, sideFolderOf, spellingIn } from './transcripts.ts';

export const CONVERSATION = '.cr-conversation';
export const TRANSCRIPT = `${CONVERSATION}/transcript.jsonl`;
export const SIDE_FOLDER = `${CONVERSATION}/side`;
export const JOB = '.cr-job';
/** The part of a session's temp folder that holds the output of its tasks. */
export const TASKS = 'tasks';

/** Claude's clean-up takes a conversation after this many days, unless `cleanupPeriodDays` is set. */
export const DEFAULT_CLEANUP_DAYS = 30;

/** A file or folder of claude's, and the path that it has in a listing. */
export interface Mount {
  path: string;
  file: string;
  isFile?: true;
  /** Claude never deletes from it, except by its clean-up. */
  keepsAbsent?: true;
}

export const isConversationPath = (listed: string): boolean => isAtOrUnder(listed, CONVERSATION);

/** The transcript comes last. `plan` is the name that the transcript gives to its plan. */
export function conversationMounts(configDir: string, id: string, transcript: string, plan?: string): Mount[] {
  const inConfig = (folder: string, name: string): string => path.join(configDir, folder, name);
  const spelled = spellingIn(transcript, id);
  return [
    { path: SIDE_FOLDER, file: sideFolderOf(transcript), keepsAbsent: true },
    { path: `${CONVERSATION}/file-history`, file: inConfig('file-history', spelled), keepsAbsent: true },
    { path: `${CONVERSATION}/session-env`, file: inConfig('session-env', spelled) },
    { path: `${CONVERSATION}/tasks`, file: inConfig('tasks', spelled) },
    ...(plan
      ? [{ path: `${CONVERSATION}/plan.md`, file: inConfig('plans', `${plan}.md`), isFile: true as const }]
      : []),
    { path: TRANSCRIPT, file: followed(transcript), isFile: true },
  ];
}

/** In an export, the transcript and its side folder have the names that claude gives them. */
export const exportedNameOf = (listed: string, id: string): string =>
  listed === TRANSCRIPT ? `${id}.jsonl` : listed.replace(`${SIDE_FOLDER}/`, `${id}/`).replace(`${CONVERSATION}/`, '');

/** The reverse. Undefined for a name that is no part of the conversation of session `id`. */
export function listedPathOf(exported: string, id: string): string | undefined {
  if (exported === `${id}.jsonl`) return TRANSCRIPT;
  if (exported.startsWith(`${id}/`)) return SIDE_FOLDER + exported.slice(id.length);
  return /^((file-history|session-env|tasks)\/|plan\.md$)/.test(exported) ? `${CONVERSATION}/${exported}` : undefined;
}

export const jobFolder = (configDir: string, id: string): string => path.join(configDir, 'jobs', id.slice(0, 8));

/** Where a background session is told to keep its temporary files. */
export const jobMount = (configDir: string, id: string): Mount => ({
  path: JOB,
  file: path.join(jobFolder(configDir, id), 'tmp'),
});

/** Claude only appends to these, so a shorter copy with the same start has nothing of its own. */
export const isAppendOnly = (listed: string): boolean => listed.endsWith('.jsonl');

export const skipsHistory = (env: Env): boolean =>
  /^(1|true|yes|on)$/i.test(env.CLAUDE_CODE_SKIP_PROMPT_HISTORY?.trim() ?? '');

/** A subagent's output is a link to its transcript, in the side folder of the conversation that started it. */
export const isSubagentOutput = (listed: string): boolean => /^tasks\/a[^/]*\.output$/.test(listed);

const IN_SIDE_FOLDER = new RegExp(`[\\\\/]projects[\\\\/][^\\\\/]+[\\\\/](${UUID})[\\\\/](.+)$`);

/** Where a path into a conversation's side folder leads today. Undefined for any other path, or if that is not here. */
export function localTarget(configDir: string, target: string): string | undefined {
  const [, id, inside = ''] = IN_SIDE_FOLDER.exec(target) ?? [];
  const names = inside.split(/[\\/]/);
  const transcript = id && !names.includes('..') ? findTranscript(configDir, id) : undefined;
  return transcript && path.join(sideFolderOf(transcript), ...names);
}
