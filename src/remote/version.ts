// Which of two copies of a session moved on. Snapshot numbers and times cannot say: each machine has its own, and a
// restore adds a snapshot that changes nothing.

import crypto from 'node:crypto';
import { isObject } from '../base/jsonc.ts';
import { byPath } from '../base/names.ts';
import { isCount, isTime, optional, shaped } from '../base/shape.ts';
import { isConversationPath } from '../claude/conversation.ts';
import { transcriptIn } from '../session/conversation/conversation.ts';
import { type Entry, isCurrent } from '../store/entry.ts';
import { isHash, sha256 } from '../store/seal.ts';

/** A version vector: for each writer that changed the session, the last of its snapshots that this version builds on. */
export type Clock = Record<string, number>;

export interface Content {
  files: string;
  conversation?: string;
}

export interface Version {
  clock: Clock;
  content: Content;
  changedAt: number;
}

/** How this store's copy stands against another. */
export type Standing = 'missing' | 'same' | 'older' | 'newer' | 'diverged';

export const isClock = (value: unknown): boolean => isObject(value) && Object.values(value).every(isCount);

export const isVersion = shaped<Version>({
  clock: isClock,
  content: shaped<Content>({ files: isHash, conversation: optional(isHash) }),
  changedAt: isTime,
});

export const covers = (a: Clock, b: Clock): boolean =>
  Object.entries(b).every(([writer, number]) => (a[writer] ?? 0) >= number);

export function standingOf(ours: Version | undefined, theirs: Version): Standing {
  if (!ours) return 'missing';
  const [hasTheirs, hasOurs] = [covers(ours.clock, theirs.clock), covers(theirs.clock, ours.clock)];
  if (hasTheirs) return hasOurs ? 'same' : 'newer';
  if (isSameContent(ours.content, theirs.content)) return 'same';
  return hasOurs ? 'older' : 'diverged';
}

/** A conversation that expired is no new work. */
export const isUnchanged = (now: Content, before: Content): boolean =>
  now.files === before.files && (now.conversation ?? before.conversation) === before.conversation;

const isSameContent = (a: Content, b: Content): boolean => a.files === b.files && a.conversation === b.conversation;

/** Leaves out what merely resuming on another machine changes: folders, claude's side files, and its links to them. */
export const isWork = (entry: Entry): boolean =>
  isCurrent(entry) &&
  entry.type !== 'dir' &&
  !isConversationPath(entry.path) &&
  !(entry.type === 'link' && entry.path.startsWith('tasks/'));

export function contentOf(entries: Entry[]): Content {
  const files = crypto.createHash('sha256');
  for (const { path, type, mode, target, chunks } of entries.filter(isWork).sort(byPath))
    files.update(JSON.stringify([path, type === 'file' && (mode & 0o100) > 0, target, chunks]));
  const transcript = transcriptIn(entries);
  return { files: files.digest('hex'), conversation: transcript && sha256(transcript.chunks.join()) };
}
