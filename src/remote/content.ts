// Hashes of a snapshot that tell work, which is a prompt or a changed file, from all else that changes it.
import crypto from 'node:crypto';
import { DamageError } from '../base/errors.ts';
import { byPath } from '../base/names.ts';
import { isConversationPath } from '../claude/conversation.ts';
import { SCRATCHPAD } from '../claude/paths.ts';
import { lastTurnIn } from '../claude/turns.ts';
import { transcriptIn } from '../session/conversation/conversation.ts';
import { type Entry, isCurrent } from '../store/entry.ts';
import type { History } from '../store/history.ts';
import { sha256 } from '../store/seal.ts';
import type { Content } from './version.ts';

type ReadChunk = (id: string) => Promise<Buffer>;

/** Leaves out what merely resuming on another machine changes: folders, claude's side files, and its links to them. */
export const isWork = (entry: Entry): boolean =>
  isCurrent(entry) &&
  entry.type !== 'dir' &&
  !isConversationPath(entry.path) &&
  !(entry.type === 'link' && entry.path.startsWith('tasks/'));

/** A restore gives these back as they were, which it does not for the modes and times of other places. */
const isInScratchpad = (entry: Entry): boolean =>
  isCurrent(entry) && entry.type !== 'link' && entry.path.startsWith(`${SCRATCHPAD}/`);

export const readerOf =
  (history: History): ReadChunk =>
  (id) =>
    history.data.read(id);

export async function contentOf(entries: Entry[], read: ReadChunk): Promise<Content> {
  const transcript = transcriptIn(entries);
  return {
    files: hashOf(entries.filter(isWork), ({ path, type, mode, target, chunks }) => [
      path,
      type === 'file' && (mode & 0o100) > 0,
      target,
      chunks,
    ]),
    details: hashOf(entries.filter(isInScratchpad), ({ path, mode, mtime }) => [path, mode, mtime]),
    conversation: transcript && sha256(transcript.chunks.join()),
    turn: transcript && (await lastTurnOf(transcript, read))?.hash,
  };
}

/** Undefined for a transcript with no turn. One that is damaged is taken to be all work. */
export async function lastTurnOf({ chunks, size }: Entry, read: ReadChunk) {
  async function* backwards(): AsyncGenerator<Buffer> {
    for (const id of chunks.toReversed()) yield read(id);
  }
  try {
    const turn = await lastTurnIn(backwards(), size);
    return turn && { end: turn.end, hash: sha256(`${turn.end} ${sha256(turn.row)}`) };
  } catch (error) {
    if (error instanceof DamageError) return { end: size, hash: sha256(chunks.join()) };
    throw error;
  }
}

function hashOf(entries: Entry[], fieldsOf: (entry: Entry) => unknown[]): string {
  const hash = crypto.createHash('sha256');
  for (const entry of entries.sort(byPath)) hash.update(JSON.stringify(fieldsOf(entry)));
  return hash.digest('hex');
}
