import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, READ_WITHOUT_WAITING, readAt, readableNamesIn } from '../base/files.ts';
import { MiB } from '../base/units.ts';
import { isSessionId } from './paths.ts';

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

/** For each config folder, the newest transcript of each session. */
const listed = new Map<string, Map<string, string>>();

/** By id, because `/cd` and worktrees move a transcript to another slug. */
export const findTranscript = (configDir: string, id: string): string | undefined =>
  listed.has(configDir)
    ? listed.get(configDir)?.get(id)
    : (transcriptSpelled(configDir, id) ?? transcriptSpelled(configDir, id.toUpperCase()));

export const transcriptSpelled = (configDir: string, id: string): string | undefined =>
  newestFirst(slugsIn(configDir).map((slug) => transcriptPath(configDir, slug, id)))[0]?.file;

/** Claude names a session's files as `--session-id` spelled it, and `uuidgen` can give capitals. */
export const spellingIn = (transcript: string | undefined, id: string): string =>
  transcript?.endsWith(`${id.toUpperCase()}.jsonl`) ? id.toUpperCase() : id;

/** For work on many sessions: within `action`, `findTranscript` answers from one listing of all projects. */
export async function withTranscriptsListed<T>(configDir: string, action: () => T | Promise<T>): Promise<T> {
  if (listed.has(configDir)) return action();
  const oldestFirst = listTranscripts(configDir).reverse();
  listed.set(configDir, new Map(oldestFirst.map(({ id, file }) => [id, file])));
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

export interface Line {
  /** Unset for a line too long to hold. Valid until the next line is asked for. */
  bytes: Buffer | undefined;
  /** The offset after it. Unset for a last line that is still being written. */
  end: number | undefined;
}

const MAX_LINE_BYTES = 64 * MiB;

export function* readLines(file: string, from = 0): Generator<Line> {
  const fd = fs.openSync(file, READ_WITHOUT_WAITING);
  try {
    const buffer = Buffer.allocUnsafe(Math.max(1, Math.min(MiB, fs.fstatSync(fd).size - from)));
    let pieces: Buffer[] = [];
    let held = 0;
    const joined = (last: Buffer): Buffer | undefined =>
      held + last.length > MAX_LINE_BYTES ? undefined : held === 0 ? last : Buffer.concat([...pieces, last]);
    for (
      let at = from, block = readAt(fd, buffer, at);
      block.length > 0;
      at += block.length, block = readAt(fd, buffer, at)
    ) {
      let start = 0;
      for (let newline = block.indexOf(0x0a); newline >= 0; newline = block.indexOf(0x0a, start)) {
        yield { bytes: joined(block.subarray(start, newline)), end: at + newline + 1 };
        [pieces, held, start] = [[], 0, newline + 1];
      }
      held += block.length - start;
      if (held <= MAX_LINE_BYTES) pieces.push(Buffer.from(block.subarray(start)));
    }
    if (held > 0) yield { bytes: joined(Buffer.alloc(0)), end: undefined };
  } finally {
    fs.closeSync(fd);
  }
}

const slugsIn = (configDir: string): string[] => readableNamesIn(path.join(configDir, 'projects'));

const newestFirst = (files: string[]): Transcript[] =>
  files
    .flatMap((file) => {
      const stats = bestEffort(() => lstatIfPresent(file));
      const id = path.basename(file, '.jsonl').toLowerCase();
      return stats && isSessionId(id) ? [{ id, file, mtime: stats.mtimeMs }] : [];
    })
    .sort((a, b) => b.mtime - a.mtime);
