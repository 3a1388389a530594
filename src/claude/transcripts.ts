import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, READ_WITHOUT_WAITING, readAt, readableNamesIn, realPath, withFile } from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import { groupBy } from '../base/lists.ts';
import { KiB } from '../base/units.ts';
import { type Line, readLines } from './lines.ts';
import { isSessionId } from './paths.ts';

export { readLines };

export interface Transcript {
  id: string;
  file: string;
  mtime: number;
}

export const transcriptPath = (configDir: string, slug: string, id: string): string =>
  path.join(configDir, 'projects', slug, `${id}.jsonl`);

/** Subagents' transcripts and large tool results lie in a folder beside the transcript. */
export const sideFolderOf = (transcript: string): string => transcript.replace(/\.jsonl$/, '');

/** The config folder that a transcript lies in. */
export const configDirOf = (transcript: string): string => path.resolve(transcript, '../../..');

/** Users link a transcript into other projects. This is the file that holds the rows. */
export const followed = (transcript: string): string =>
  bestEffort(() => lstatIfPresent(transcript))?.isSymbolicLink() ? realPath(transcript) : transcript;

/** For each config folder, the transcripts of each session. */
const listed = new Map<string, Map<string, Transcript[]>>();

/** Where the transcript lay when it was last saved, and how long it was. */
export interface LastRead {
  transcript?: string;
  transcriptBytes?: number;
}

/** By id, because `/cd` and worktrees move a transcript to another slug, and can leave a twin. */
export function findTranscript(configDir: string, id: string, last: LastRead = {}): string | undefined {
  const known = listed.get(configDir);
  if (known) return bestAmong(known.get(id) ?? [], last);
  return bestAmong(spelled(configDir, id), last) ?? bestAmong(spelled(configDir, id.toUpperCase()), last);
}

export const transcriptSpelled = (configDir: string, id: string): string | undefined => spelled(configDir, id)[0]?.file;

const spelled = (configDir: string, id: string): Transcript[] =>
  newestFirst(slugsIn(configDir).map((slug) => transcriptPath(configDir, slug, id)));

/** Of those that go on from what was last read, or else of all, the one with the most messages, or else the newest. */
function bestAmong(twins: Transcript[], last: LastRead): string | undefined {
  const files = twins.map(({ file }) => file);
  if (files.length < 2) return files[0];
  const distinct = [...groupBy(files, realPath).values()].map(
    (names) => names.find((file) => followed(file) === file) ?? names[0],
  );
  const rivals = distinct.filter((file) => bestEffort(() => hasMessages(file)));
  if (rivals.length < 2) return rivals[0] ?? distinct[0];
  const ending = last.transcript && bytesBefore(last.transcript, last.transcriptBytes);
  const continuing = rivals.filter((file) => ending && bytesBefore(file, last.transcriptBytes)?.equals(ending));
  return (continuing.length > 0 ? continuing : rivals)
    .map((file) => ({ file, messages: bestEffort(() => countMessages(file)) ?? 0 }))
    .sort((a, b) => b.messages - a.messages)[0]?.file;
}

/** Enough to take in a row's id. Undefined if the file ends earlier. */
function bytesBefore(file: string, end = 0): Buffer | undefined {
  const length = Math.min(end, 4 * KiB);
  const read = (fd: number): Buffer => readAt(fd, Buffer.allocUnsafe(length), end - length);
  const bytes = bestEffort(() => withFile(file, READ_WITHOUT_WAITING, read));
  return bytes?.length === length ? bytes : undefined;
}

const looksLikeMessage = (line: Buffer): boolean => line.includes('"user"') || line.includes('"assistant"');

/** A row that is too long to hold counts as one. */
export function isMessage({ bytes, end }: Line): boolean {
  if (!bytes) return end !== undefined;
  const type = looksLikeMessage(bytes) && tryParseObject(bytes.toString().trim())?.type;
  return type === 'user' || type === 'assistant';
}

export function hasMessages(file: string): boolean {
  for (const line of readLines(file)) if (isMessage(line)) return true;
  return false;
}

function countMessages(file: string): number {
  let messages = 0;
  for (const { bytes } of readLines(file)) if (!bytes || looksLikeMessage(bytes)) messages++;
  return messages;
}

/** Claude names a session's files as `--session-id` spelled it, and `uuidgen` can give capitals. */
export const spellingIn = (transcript: string | undefined, id: string): string =>
  transcript?.endsWith(`${id.toUpperCase()}.jsonl`) ? id.toUpperCase() : id;

/** For work on many sessions: within `action`, `findTranscript` answers from one listing of all projects. */
export async function withTranscriptsListed<T>(configDir: string, action: () => T | Promise<T>): Promise<T> {
  if (listed.has(configDir)) return action();
  listed.set(
    configDir,
    groupBy(listTranscripts(configDir), ({ id }) => id),
  );
  try {
    return await action();
  } finally {
    listed.delete(configDir);
  }
}

export const listTranscripts = (configDir: string, slugs = slugsIn(configDir)): Transcript[] =>
  newestFirst(
    slugs
      .map((slug) => path.join(configDir, 'projects', slug))
      .flatMap((dir) => readableNamesIn(dir).map((name) => path.join(dir, name)))
      .filter((file) => file.endsWith('.jsonl')),
  );

const slugsIn = (configDir: string): string[] => readableNamesIn(path.join(configDir, 'projects'));

const newestFirst = (files: string[]): Transcript[] =>
  files
    .flatMap((file) => {
      const stats = bestEffort(() => fs.statSync(file, { throwIfNoEntry: false }));
      const id = path.basename(file, '.jsonl').toLowerCase();
      return stats && isSessionId(id) ? [{ id, file, mtime: stats.mtimeMs }] : [];
    })
    .sort((a, b) => b.mtime - a.mtime);
