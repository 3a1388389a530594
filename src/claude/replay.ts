// Rebuilds files from the calls of claude's file tools in a transcript. What shell commands did leaves no such record.

import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import { isObject, type JsonObject } from '../base/jsonc.ts';
import { isContainedPath } from '../base/names.ts';
import { type Change, changeInCall, changeInResult, fileOfCall } from './file-edits.ts';
import { readLines } from './lines.ts';
import { blocksIn, parseRow, textsIn } from './metadata.ts';
import { SCRATCHPAD, UUID } from './paths.ts';
import { sideFolderOf } from './transcripts.ts';

export interface Replayed {
  /** By path in the session folder. */
  files: Map<string, { content: string; time: number }>;
  /** Files whose last edit could not be applied, with the reason. */
  unrebuilt: Map<string, string>;
  /** Broken or too long. */
  skippedLines: number;
}

type Step = Change & { time: number; isUnanswered?: true };

const IN_SCRATCHPAD = new RegExp(`/(${UUID})/(${SCRATCHPAD}/.+)$`, 's');

/** `isWanted` keeps memory to the files that will be used. */
export function replay(transcript: string, id: string, isWanted: (file: string) => boolean): Replayed {
  const replayed: Replayed = { files: new Map(), unrebuilt: new Map(), skippedLines: 0 };
  const steps = new Map<string, Step[]>();
  for (const source of [transcript, ...subagentTranscripts(transcript)]) {
    for (const step of stepsIn(source, () => replayed.skippedLines++)) {
      const slashed = step.file.startsWith('/') ? step.file : step.file.replaceAll('\\', '/');
      const [, owner, file] = IN_SCRATCHPAD.exec(slashed) ?? [];
      if (owner === id && file && isContainedPath(file) && isWanted(file))
        steps.set(file, sinceLastWhole([...(steps.get(file) ?? []), step]));
    }
  }
  for (const [file, history] of steps) {
    const content = history.reduce<string | undefined>((text, { apply }) => apply(text), undefined);
    if (content === undefined) replayed.unrebuilt.set(file, whyNot(history));
    else replayed.files.set(file, { content, time: history.at(-1)?.time || clock.now() });
  }
  return replayed;
}

const whyNot = (history: Step[]): string =>
  history.some(({ isUnanswered }) => isUnanswered)
    ? 'the transcript does not say whether an edit of it was made'
    : 'the transcript has an edit of it but not the text that was edited';

/** A call counts once its result says that it worked. One without a result leaves its file in doubt. */
function* stepsIn(transcript: string, onSkipped: () => void): Generator<Step> {
  const open = new Map<unknown, { call: JsonObject; file: string; time: number }>();
  let time = 0;
  for (const { bytes } of readLines(transcript)) {
    if (bytes && bytes.length < 3 && !bytes.toString().trim()) continue;
    const row = bytes && parseRow(bytes);
    if (!row) {
      onSkipped();
      continue;
    }
    time = Date.parse(String(row.timestamp)) || time;
    const recorded = isObject(row.toolUseResult) && changeInResult(row.toolUseResult);
    if (recorded) yield { ...recorded, time };
    for (const block of blocksIn(row)) {
      const file = block.type === 'tool_use' && fileOfCall(block);
      if (file) open.set(block.id, { call: block, file, time });
      const answered = block.type === 'tool_result' && open.get(block.tool_use_id);
      if (!answered) continue;
      open.delete(block.tool_use_id);
      if (recorded || block.is_error) continue;
      const answer = textsIn({ type: row.type, message: block }).join('');
      yield { ...changeInCall(answered.call, answered.file, answer), time };
    }
  }
  for (const { file, time } of open.values()) yield { file, time, apply: () => undefined, isUnanswered: true };
}

/** Subagents run beside the main agent, so the order is by time. */
function sinceLastWhole(steps: Step[]): Step[] {
  steps.sort((a, b) => a.time - b.time);
  const last = steps.findLastIndex(({ isWhole }) => isWhole);
  return steps.slice(Math.max(0, last));
}

function subagentTranscripts(transcript: string): string[] {
  const dir = path.join(sideFolderOf(transcript), 'subagents');
  const names = bestEffort(() => fs.readdirSync(dir, { recursive: true, encoding: 'utf8' })) ?? [];
  return names.filter((name) => name.endsWith('.jsonl')).map((name) => path.join(dir, name));
}
