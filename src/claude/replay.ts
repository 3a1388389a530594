// Rebuilds files from the Write and Edit results in a transcript. What shell commands did leaves no such record.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { isObject, type JsonObject } from '../base/jsonc.ts';
import { isContainedPath } from '../base/names.ts';
import { parseRow } from './metadata.ts';
import { SCRATCHPAD, UUID } from './paths.ts';
import { readLines, sideFolderOf } from './transcripts.ts';

export interface Replayed {
  /** By path in the session folder. */
  files: Map<string, { content: string; time: number }>;
  /** Files whose last edit could not be applied, with the reason. */
  unrebuilt: Map<string, string>;
  /** Broken or too long. */
  skippedLines: number;
}

interface Step {
  file: string;
  time: number;
  result: JsonObject;
}

const IN_SCRATCHPAD = new RegExp(`/(${UUID})/(${SCRATCHPAD}/.+)$`, 's');

/** `isWanted` keeps memory to the files that will be used. */
export function replay(transcript: string, id: string, isWanted: (file: string) => boolean): Replayed {
  const replayed: Replayed = { files: new Map(), unrebuilt: new Map(), skippedLines: 0 };
  const steps = new Map<string, Step[]>();
  for (const source of [transcript, ...subagentTranscripts(transcript)]) {
    let time = 0;
    for (const { bytes } of readLines(source)) {
      if (bytes && bytes.length < 3 && !bytes.toString().trim()) continue;
      const row = bytes && parseRow(bytes);
      if (!row) replayed.skippedLines++;
      time = Date.parse(String(row?.timestamp)) || time;
      const result = row?.toolUseResult;
      if (!isObject(result) || typeof result.filePath !== 'string' || !(isWrite(result) || isEdit(result))) continue;
      const [, owner, file] =
        IN_SCRATCHPAD.exec(result.filePath.startsWith('/') ? result.filePath : result.filePath.replaceAll('\\', '/')) ??
        [];
      if (owner === id && file && isContainedPath(file) && isWanted(file))
        steps.set(file, sinceLastWrite([...(steps.get(file) ?? []), { file, time, result }]));
    }
  }
  for (const [file, history] of steps) {
    let content: string | undefined;
    for (const { result } of history) content = isWrite(result) ? (result.content as string) : edited(content, result);
    if (content === undefined)
      replayed.unrebuilt.set(file, 'the transcript has an edit of it but not the text that was edited');
    else replayed.files.set(file, { content, time: history.at(-1)?.time || Date.now() });
  }
  return replayed;
}

const isWrite = (result: JsonObject): boolean =>
  (result.type === 'create' || result.type === 'update') && typeof result.content === 'string';

const isEdit = (result: JsonObject): boolean =>
  typeof result.oldString === 'string' && typeof result.newString === 'string';

/** Subagents run beside the main agent, so the order is by time. */
function sinceLastWrite(steps: Step[]): Step[] {
  steps.sort((a, b) => a.time - b.time);
  return steps.slice(
    Math.max(
      0,
      steps.findLastIndex(({ result }) => isWrite(result)),
    ),
  );
}

/** `originalFile` includes what a shell did in between, but Edit reads CRLF as LF and writes it back as CRLF. */
function edited(previous: string | undefined, result: JsonObject): string | undefined {
  const before = (typeof result.originalFile === 'string' ? result.originalFile : previous)?.replaceAll('\r\n', '\n');
  const [oldString, newString] = [result.oldString as string, result.newString as string];
  if (oldString === '') return newString;
  if (!before?.includes(oldString)) return undefined;
  // Deleting the text of a whole line takes its newline too.
  const takesNewline = newString === '' && !oldString.endsWith('\n') && before.includes(`${oldString}\n`);
  const after = before[result.replaceAll ? 'replaceAll' : 'replace'](
    takesNewline ? `${oldString}\n` : oldString,
    () => newString,
  );
  const hadCrlf = previous !== undefined && previous.split('\r\n').length > previous.split(/(?<!\r)\n/).length;
  return hadCrlf ? after.replace(/\r?\n/g, '\r\n') : after;
}

function subagentTranscripts(transcript: string): string[] {
  const dir = path.join(sideFolderOf(transcript), 'subagents');
  const names = bestEffort(() => fs.readdirSync(dir, { recursive: true, encoding: 'utf8' })) ?? [];
  return names.filter((name) => name.endsWith('.jsonl')).map((name) => path.join(dir, name));
}
