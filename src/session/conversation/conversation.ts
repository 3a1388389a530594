// Which of a session's files under claude's config folder the store keeps, and for how long.

import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { READ_WITHOUT_WAITING, readAt, withFile } from '../../base/files.ts';
import { DAY, MiB } from '../../base/units.ts';
import {
  CONVERSATION,
  cleanupDaysIn,
  conversationMounts,
  jobMount,
  lastReplyIn,
  type Mount,
  skipsHistory,
  TRANSCRIPT,
} from '../../claude/conversation.ts';
import { metadataOf, type SessionMetadata } from '../../claude/metadata.ts';
import { managedSettings, readSettings, userSettingsFile } from '../../claude/settings.ts';
import { configDirOf, findTranscript } from '../../claude/transcripts.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import { hasAttached, type Manifest } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';

export type ConversationState = 'live' | 'saved' | 'none';

export interface Keeping {
  keeping: 'never' | 'always' | 'until expiry';
  days?: number;
  setBy?: 'user' | 'managed';
}

/** The clean-up period that somebody has set for the profile in `configDir`. */
export function chosenExpiry(context: Context, configDir: string): Omit<Keeping, 'keeping'> | undefined {
  const byPolicy = cleanupDaysIn(configDir === context.configDir ? context.managed : managedSettings(configDir));
  const days = byPolicy ?? cleanupDaysIn(readSettings(userSettingsFile(configDir)));
  return days === undefined ? undefined : { days, setBy: byPolicy === undefined ? 'user' : 'managed' };
}

/** A chosen expiry is respected. `keepConversations` overrules the user's own, and never a policy. */
export function keepingOf(context: Context, configDir: string): Keeping {
  const { keepConversations } = context.config;
  if (keepConversations === false) return { keeping: 'never' };
  const expiry = chosenExpiry(context, configDir);
  const applies = expiry?.setBy === 'managed' || (expiry && !keepConversations);
  return applies ? { keeping: 'until expiry', ...expiry } : { keeping: 'always' };
}

/** Several profiles can share a store, and one's settings must not erase another's conversations. */
export function profileOf(context: Context, manifest: Manifest): string {
  const { transcript } = metadataOf(manifest);
  return transcript && fs.existsSync(configDirOf(transcript)) ? configDirOf(transcript) : context.configDir;
}

export const daysUnused = (manifest: Manifest): number =>
  (Date.now() - (metadataOf(manifest).transcriptTime ?? manifest.time)) / DAY;

export function isExpired(context: Context, manifest: Manifest): boolean {
  const { keeping, days = Number.POSITIVE_INFINITY } = keepingOf(context, profileOf(context, manifest));
  return keeping === 'never' || daysUnused(manifest) > days;
}

export const savesConversations = (context: Context): boolean =>
  context.config.keepConversations !== false && !context.savesNothing && !skipsHistory(context.env);

/** What a save takes in besides the temp folder. A mount may not exist. */
export function mountsOf(context: Context, id: string, { plan }: SessionMetadata): Mount[] {
  const { configDir } = context;
  const transcript = savesConversations(context) ? findTranscript(configDir, id) : undefined;
  return [jobMount(configDir, id), ...(transcript ? conversationMounts(configDir, id, transcript, plan) : [])];
}

/** One that has expired counts as gone, even before the next tidy-up erases it. */
export const hasSavedConversation = (context: Context, manifest: Manifest | undefined): boolean =>
  manifest !== undefined && hasAttached(manifest, CONVERSATION) && !isExpired(context, manifest);

export function conversationState(context: Context, id: string, manifest: Manifest | undefined): ConversationState {
  if (findTranscript(context.configDir, id)) return 'live';
  return hasSavedConversation(context, manifest) ? 'saved' : 'none';
}

const TAIL_BYTES = 4 * MiB;

/** The last thing that the agent said, if that is near the end of the conversation. */
export async function lastReply(context: Context, id: string): Promise<string | undefined> {
  const transcript = findTranscript(context.configDir, id);
  const tail = transcript ? bestEffort(() => liveTail(transcript)) : await savedTail(context, id);
  return tail && lastReplyIn(tail);
}

const liveTail = (transcript: string): Buffer =>
  withFile(transcript, READ_WITHOUT_WAITING, (fd) => {
    const { size } = fs.fstatSync(fd);
    return readAt(fd, Buffer.allocUnsafe(Math.min(size, TAIL_BYTES)), Math.max(0, size - TAIL_BYTES));
  });

async function savedTail(context: Context, id: string): Promise<Buffer | undefined> {
  const { manifest, history, entries } = await openNewest(storeOf(context, id), [], 'attached');
  const transcript = transcriptIn(entries);
  if (!transcript || !hasSavedConversation(context, manifest)) return undefined;
  let tail = Buffer.alloc(0);
  for (const chunk of transcript.chunks.toReversed()) {
    if (tail.length >= TAIL_BYTES || !(await history.isIntact({ ...transcript, chunks: [chunk] }))) break;
    tail = Buffer.concat([await history.data.read(chunk), tail]);
  }
  return tail;
}

export const transcriptIn = (entries: Entry[]): Entry | undefined =>
  entries.find((entry) => entry.path === TRANSCRIPT && isCurrent(entry));
