// Which earlier session a run continues or copies. The hook input says neither.

import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { readRegularFile } from '../base/files.ts';
import { isObject, type JsonObject, tryParseObject } from '../base/jsonc.ts';
import { fold } from '../base/names.ts';
import { MiB } from '../base/units.ts';
import type { Args } from './args.ts';
import { jobFolder } from './conversation.ts';
import { readLines } from './lines.ts';
import { parseRow, readMetadata, scratchpadIn, TITLE_RANK } from './metadata.ts';
import { idInPath, isSessionId } from './paths.ts';
import { beganInteractive } from './said.ts';
import { findTranscript, listTranscripts } from './transcripts.ts';

/** The session that `-c` or `--resume` will pick, where that can be told before claude does. */
export function resumeTarget(args: Args, configDir: string, slug: string, except?: string): string | undefined {
  const isCandidate = (id: string): boolean => id !== except;
  if (args.continue)
    return listTranscripts(configDir, [slug]).find(
      ({ id, file }) => isCandidate(id) && (args.print || wasInteractive(file)),
    )?.id;
  if (!args.resume) return undefined;
  const given = idInPath(`/${args.resume}`);
  const [only, another] = given ? [given] : sessionsTitled(args.resume, configDir, slug).filter(isCandidate);
  return another ? undefined : only;
}

/** Those among which `--resume <title>` chooses. A first prompt is no title to claude. */
export const sessionsTitled = (wanted: string, configDir: string, slug: string): string[] =>
  listTranscripts(configDir, [slug])
    .filter(({ id, file }) => {
      const { title = '', titleRank } = readMetadata(file, id, {});
      return titleRank !== TITLE_RANK.prompt && fold(title) === fold(wanted);
    })
    .map(({ id }) => id);

function wasInteractive(transcript: string): boolean {
  for (const row of rowsWith(transcript, ['"entrypoint"'])) return beganInteractive(row);
  return true;
}

/** `/fork` and a move to the background name the parent in the job's state. */
export function parentOfJob(configDir: string, id: string): string | undefined {
  const file = path.join(jobFolder(configDir, id), 'state.json');
  const state = bestEffort(() => tryParseObject(readRegularFile(file).toString()));
  return [state?.forkParentSessionId, state?.movedFromSessionId].find(isSessionId);
}

/** `/branch` marks each copied row. After `--fork-session` the rows only keep their old id, which `byOldId` accepts. */
export function parentInTranscript(configDir: string, id: string, byOldId: boolean): string | undefined {
  let parent: string | undefined;
  for (const row of rowsWith(findTranscript(configDir, id), ['"forkedFrom"', ...(byOldId ? ['"session_id"'] : [])])) {
    const named = isObject(row.forkedFrom) ? row.forkedFrom.sessionId : row.session_id;
    if (isSessionId(named) && named !== id) parent = named;
  }
  return parent;
}

export interface Lineage {
  /** The sessions whose rows this conversation began with, and whose paths it may therefore name. The parent is last. */
  ancestors: string[];
  /** False for a copy that the SDK or another tool made, until it is first resumed. */
  hasOwnScratchpad: boolean;
}

/** Copied rows come first, so a session that is no fork costs only the start of its transcript. */
export function lineageOf(configDir: string, id: string): Lineage {
  const ancestors = new Set<string>();
  for (const row of rowsWith(findTranscript(configDir, id), ['"scratchpadDirectory"', '"forkedFrom"'])) {
    const owner = idInPath(scratchpadIn(row) ?? '');
    if (owner === id) return { ancestors: [...ancestors], hasOwnScratchpad: true };
    for (const named of [owner, isObject(row.forkedFrom) && row.forkedFrom.sessionId]) {
      if (!isSessionId(named) || named === id) continue;
      ancestors.delete(named);
      ancestors.add(named);
    }
  }
  return { ancestors: [...ancestors], hasOwnScratchpad: false };
}

/** The session's own folders that the end of its conversation names, by their scratchpad or a task's output. */
export function foldersLastNamed(configDir: string, id: string): string[] {
  const file = findTranscript(configDir, id);
  const pattern = new RegExp(
    String.raw`(?:"|: )((?:/|[A-Za-z]:\\\\)[^":\n]{1,999}?${id})(?:/|\\\\)(?:scratchpad|tasks)\b`,
    'g',
  );
  const folders = new Set<string>();
  bestEffort(() => {
    for (const { bytes } of file ? readLines(file, Math.max(0, fs.statSync(file).size - MiB)) : [])
      for (const [, folder = ''] of String(bytes).matchAll(pattern)) folders.add(folder.replaceAll('\\\\', '\\'));
  });
  return [...folders];
}

/** Rows can be very long, so only those that hold one of `words` are parsed. */
function* rowsWith(transcript: string | undefined, words: string[]): Generator<JsonObject> {
  if (
    !transcript ||
    !bestEffort(() => fs.accessSync(transcript, fs.constants.R_OK) ?? fs.statSync(transcript).isFile())
  )
    return;
  for (const { bytes } of readLines(transcript)) {
    const row = bytes && words.some((word) => bytes.includes(word)) && parseRow(bytes);
    if (row) yield row;
  }
}
