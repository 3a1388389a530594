// Reads a session's transcript from wherever it is: in claude's folder, or in the store.

import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { READ_WITHOUT_WAITING, readAt, withFile } from '../../base/files.ts';
import { MiB } from '../../base/units.ts';
import { LineSplitter } from '../../claude/lines.ts';
import { type LastWords, lastWordsIn } from '../../claude/said.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Entry } from '../../store/entry.ts';
import { type History, openNewest } from '../../store/history.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { hasSavedConversation, transcriptIn } from '../conversation/conversation.ts';

const TAIL_BYTES = 4 * MiB;

export interface SavedTranscript {
  history: History;
  entry: Entry;
}

export async function savedTranscript(
  context: Context,
  id: string,
  problems: string[] = [],
): Promise<SavedTranscript | undefined> {
  const { manifest, history, entries } = await openNewest(storeOf(context, id), problems, 'attached');
  const entry = transcriptIn(entries);
  return entry && hasSavedConversation(context, manifest) ? { history, entry } : undefined;
}

/** The first value that `pick` gives for a line. It reads no further. */
export async function firstInSaved<T>(
  { history, entry }: SavedTranscript,
  pick: (line: Buffer) => T | undefined,
): Promise<T | undefined> {
  const splitter = new LineSplitter();
  for await (const block of history.content(entry)) {
    const found = firstIn(splitter.push(block), pick);
    if (found !== undefined) return found;
  }
  return firstIn(splitter.finish(), pick);
}

export function firstIn<T>(lines: Iterable<{ bytes?: Buffer }>, pick: (line: Buffer) => T | undefined): T | undefined {
  for (const { bytes } of lines) {
    const found = bytes && pick(bytes);
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Only the end of the conversation is read. */
export async function lastWords(context: Context, id: string): Promise<LastWords> {
  const transcript = findTranscript(context.configDir, id);
  const tail = transcript ? bestEffort(() => liveTail(transcript)) : await savedTail(context, id);
  return tail ? lastWordsIn(tail) : {};
}

const liveTail = (transcript: string): Buffer =>
  withFile(transcript, READ_WITHOUT_WAITING, (fd) => {
    const { size } = fs.fstatSync(fd);
    return readAt(fd, Buffer.allocUnsafe(Math.min(size, TAIL_BYTES)), Math.max(0, size - TAIL_BYTES));
  });

async function savedTail(context: Context, id: string): Promise<Buffer | undefined> {
  const saved = await savedTranscript(context, id);
  if (!saved) return undefined;
  const { history, entry } = saved;
  let tail = Buffer.alloc(0);
  for (const chunk of entry.chunks.toReversed()) {
    if (tail.length >= TAIL_BYTES || !(await history.isIntact({ ...entry, chunks: [chunk] }))) break;
    tail = Buffer.concat([await history.data.read(chunk), tail]);
  }
  return tail;
}
