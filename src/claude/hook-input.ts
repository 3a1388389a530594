import path from 'node:path';
import { textOf, tryParseObject } from '../base/jsonc.ts';
import { type Env, folderAbove, isSessionId, SCRATCHPAD } from './paths.ts';

export interface HookInput {
  event: 'SessionStart' | 'UserPromptSubmit';
  id: string;
  cwd: string | undefined;
  /** The session folder, when claude says where it is. */
  home: string | undefined;
  isFork: boolean;
  claudePid: number | undefined;
}

/** Throws, with the reason, for input that must be ignored. */
export function parseHookInput(text: string, env: Env): HookInput {
  const input = tryParseObject(text.trim());
  if (!input) throw new Error('it is not a JSON object');
  const event = input.hook_event_name;
  if (event !== 'SessionStart' && event !== 'UserPromptSubmit')
    throw new Error('it is not for an event that cr handles');
  if (!isSessionId(input.session_id)) throw new Error('its session_id is not a UUID');
  const id = input.session_id.toLowerCase();
  const announced = folderAbove(input.scratchpad_dir, id, SCRATCHPAD);
  if (input.scratchpad_dir && !announced) throw new Error(`its scratchpad_dir does not end in ${id}/${SCRATCHPAD}`);
  const cwd = textOf(input.cwd);
  return {
    event,
    id,
    cwd: cwd && path.isAbsolute(cwd) ? cwd : undefined,
    // A run without a scratchpad still gives its folder away through this variable.
    home: announced ?? folderAbove(env.CLAUDE_CODE_CHILD_NOTES_DIR, id, 'started'),
    isFork: input.source === 'fork',
    claudePid: /^[1-9]\d*$/.test(env.CLAUDE_PID ?? '') ? Number(env.CLAUDE_PID) : undefined,
  };
}

export const hookOutput = (event: HookInput['event'], forAgent: string, forUser: string): string =>
  JSON.stringify({ systemMessage: forUser, hookSpecificOutput: { hookEventName: event, additionalContext: forAgent } });
