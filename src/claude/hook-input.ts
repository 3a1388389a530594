import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError } from '../base/errors.ts';
import { isObject, type JsonObject, textOf, tryParseObject } from '../base/jsonc.ts';
import { type Env, folderAbove, isSessionId, SCRATCHPAD, UUID } from './paths.ts';

export interface SessionEvent {
  event: 'SessionStart' | 'UserPromptSubmit';
  id: string;
  cwd: string | undefined;
  /** The session folder, when claude says where it is. */
  folder: string | undefined;
  isFork: boolean;
  claudePid: number | undefined;
}

export type HookInput = SessionEvent | { event: 'PreToolUse'; toolInput: JsonObject };

/** Throws, with the reason, for input that must be ignored. */
export function parseHookInput(text: string, env: Env): HookInput {
  const input = tryParseObject(text.trim());
  if (!input) throw new CrError('it is not a JSON object');
  const event = input.hook_event_name;
  if (event === 'PreToolUse' && isObject(input.tool_input)) return { event, toolInput: input.tool_input };
  if (event !== 'SessionStart' && event !== 'UserPromptSubmit')
    throw new CrError('it is not for an event that cr handles');
  if (!isSessionId(input.session_id)) throw new CrError('its session_id is not a UUID');
  const id = input.session_id.toLowerCase();
  const announced = folderAbove(input.scratchpad_dir, id, SCRATCHPAD);
  if (input.scratchpad_dir && !announced) throw new CrError(`its scratchpad_dir does not end in ${id}/${SCRATCHPAD}`);
  const cwd = textOf(input.cwd);
  return {
    event,
    id,
    cwd: cwd && path.isAbsolute(cwd) ? cwd : undefined,
    // A run without a scratchpad still gives its folder away through this variable.
    folder: announced ?? folderAbove(env.CLAUDE_CODE_CHILD_NOTES_DIR, id, 'started'),
    isFork: input.source === 'fork',
    claudePid: enclosingClaude(env),
  };
}

/** Claude names itself to its hooks and to the commands that it runs. */
export const enclosingClaude = (env: Env): number | undefined =>
  /^[1-9]\d*$/.test(env.CLAUDE_PID ?? '') ? Number(env.CLAUDE_PID) : undefined;

export const hookOutput = (event: SessionEvent['event'], forAgent: string, forUser: string): string =>
  JSON.stringify({
    systemMessage: forUser || undefined,
    hookSpecificOutput: forAgent ? { hookEventName: event, additionalContext: forAgent } : undefined,
  });

const SUBAGENT_TRANSCRIPT = new RegExp(`/projects/[^/]+/${UUID}/subagents/(?:.+/)?agent-(\\w+)\\.jsonl$`);

/**
 * Read refuses a subagent's link that appeared after claude started, as a restored one may have. This output sends the
 * read to that subagent's transcript, where claude's permission rules then apply. It is empty for any other file.
 */
export function redirectedRead(toolInput: JsonObject): string {
  const link = textOf(toolInput.file_path) ?? '';
  const target = link.includes('\0') ? undefined : bestEffort(() => fs.readlinkSync(link));
  const agent =
    target && path.isAbsolute(target) && SUBAGENT_TRANSCRIPT.exec(path.resolve(target).replaceAll(path.sep, '/'))?.[1];
  if (!agent || path.basename(link) !== `${agent}.output`) return '';
  const updatedInput = { ...toolInput, file_path: target };
  return JSON.stringify({ hookSpecificOutput: { hookEventName: 'PreToolUse', updatedInput } });
}
