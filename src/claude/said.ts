// What was said and done in a conversation, read from the rows of its transcript.

import { isObject, type JsonObject, textOf } from '../base/jsonc.ts';
import { LineSplitter } from './lines.ts';
import { blocksIn, parseRow, textsIn } from './metadata.ts';
import { isTurn } from './turns.ts';

export interface Remark {
  by: 'user' | 'agent';
  text: string;
}

/** The prompt or the reply in a row. Tool calls, their results and what claude itself adds are neither. */
export function remarkIn(row: JsonObject): Remark | undefined {
  const { type, attachment } = row;
  if (row.isMeta || row.isSidechain) return undefined;
  // A prompt that is typed while the agent works is stored apart.
  if (isObject(attachment) && attachment.type === 'queued_command')
    return remarkIn({ type: 'user', message: { content: attachment.prompt } });
  const texts = textsIn(row).filter((text) => !/^<(system-reminder|task-notification|local-command-\w+)>/.test(text));
  const text = texts.join('\n').trim();
  return text ? { by: type === 'user' ? 'user' : 'agent', text } : undefined;
}

/** Interactive `-c` passes over the sessions that `-p`, the SDK or `--bg` began. `row` is the first with an entry point. */
export const beganInteractive = (row: JsonObject): boolean =>
  !textOf(row.entrypoint)?.startsWith('sdk-') && row.sessionKind === undefined;

/** Where a conversation stands. */
export interface LastWords {
  /** The last thing that the main agent said. */
  reply?: string;
  /** What claude stopped at, if no turn came after it. */
  error?: string;
  /** The step that was under way. Unset if the agent had finished its turn. */
  doing?: string;
}

/** `tail` is the end of a transcript, and may begin within a row. */
export function lastWordsIn(tail: Buffer): LastWords {
  const last: LastWords = {};
  const calls = new Map<unknown, string>();
  for (const { bytes } of new LineSplitter().push(tail)) {
    const row = bytes && parseRow(bytes);
    if (!row || row.isSidechain) continue;
    const error = errorIn(row);
    if (error) last.error = error;
    else if (isTurn(bytes) && !isInterruption(row)) Object.assign(last, { error: undefined }, afterTurn(row, calls));
  }
  return last;
}

function errorIn(row: JsonObject): string | undefined {
  const { attachment } = row;
  if (row.isApiErrorMessage) return textsIn(row).join('\n').trim();
  if (isObject(attachment) && attachment.type === 'max_turns_reached')
    return `Reached max turns (${attachment.maxTurns})`;
  return undefined;
}

const INTERRUPTION = /^\[Request interrupted|^This command was cut off: it was killed while Claude Code/m;

/** When it is stopped, claude writes this as a prompt or as a result, so the step before it is the one that was under way. */
const isInterruption = (row: JsonObject): boolean =>
  [...textsIn(row), textOf(row.toolUseResult) ?? ''].some((text) => INTERRUPTION.test(text));

/** `calls` are the tool calls that have no result yet, by their ids. */
function afterTurn(row: JsonObject, calls: Map<unknown, string>): LastWords {
  const remark = remarkIn(row);
  if (remark?.by === 'user') {
    calls.clear();
    return { doing: `answering "${remark.text}"` };
  }
  let answered: string | undefined;
  for (const block of blocksIn(row)) {
    if (block.type === 'tool_use') calls.set(block.id, describeCall(block));
    if (block.type !== 'tool_result') continue;
    answered = calls.get(block.tool_use_id);
    calls.delete(block.tool_use_id);
  }
  const [running] = calls.values();
  const reply = remark && { reply: remark.text };
  if (running) return { ...reply, doing: `running ${running}` };
  if (remark) return { ...reply, doing: undefined };
  return answered ? { doing: `waiting for the model, after ${answered}` } : {};
}

function describeCall({ name, input }: JsonObject): string {
  const fields = isObject(input) ? [input.command, input.file_path, input.description, ...Object.values(input)] : [];
  return [name, fields.find(textOf)].filter(Boolean).join(': ');
}
