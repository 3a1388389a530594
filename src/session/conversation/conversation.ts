// Which of a session's files under claude's config folder the store keeps, and for how long.

import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../../base/clock.ts';
import { realPath } from '../../base/files.ts';
import { isSamePlace } from '../../base/places.ts';
import { DAY } from '../../base/units.ts';
import {
  CONVERSATION,
  conversationMounts,
  DEFAULT_CLEANUP_DAYS,
  jobMount,
  skipsHistory,
  TRANSCRIPT,
} from '../../claude/conversation.ts';
import { metadataOf, type SessionMetadata } from '../../claude/metadata.ts';
import { acceptedSettings, cleanupDaysIn, managedSettings, userSettingsFile } from '../../claude/settings.ts';
import { configDirOf, findTranscript } from '../../claude/transcripts.ts';
import { type Entry, isCurrent } from '../../store/entry.ts';
import { hasAttached, type Manifest } from '../../store/manifest.ts';
import type { Context } from '../context.ts';
import { weighTranscript } from './standing.ts';

export type ConversationState = 'live' | 'saved' | 'none';

export interface Keeping {
  keeping: 'never' | 'always' | 'until expiry';
  days?: number;
  setBy?: 'user' | 'managed';
}

/** The clean-up period that somebody has set for the profile in `configDir`, if it is certain what that is. */
export function chosenExpiry(context: Context, configDir: string): Omit<Keeping, 'keeping'> | undefined {
  const byPolicy = cleanupDaysIn(configDir === context.configDir ? context.managed : managedSettings(configDir));
  const days = byPolicy ?? cleanupDaysIn(acceptedSettings(userSettingsFile(configDir)));
  return typeof days === 'number' ? { days, setBy: byPolicy === undefined ? 'user' : 'managed' } : undefined;
}

/** A chosen expiry is respected. `keepConversations` overrules the user's own, and never a policy. */
export function keepingOf(context: Context, configDir: string): Keeping {
  const { keepConversations } = context.config;
  if (keepConversations === false) return { keeping: 'never' };
  const expiry = chosenExpiry(context, configDir);
  const applies = expiry?.setBy === 'managed' || (expiry && keepConversations === undefined);
  return applies ? { keeping: 'until expiry', ...expiry } : { keeping: 'always' };
}

/** Unset for a conversation that has never lain in a claude's folder here, as after a pull. */
function savedProfile(manifest: Manifest): string | undefined {
  const { transcript } = metadataOf(manifest);
  return transcript && configDirOf(transcript);
}

/** The config folder to use for a session: its own if that is still there, and otherwise today's. */
export function profileOf(context: Context, manifest: Manifest): string {
  const profile = savedProfile(manifest);
  return profile && fs.existsSync(profile) ? profile : context.configDir;
}

/** Profiles are often accounts. One that has gone is today's only if it had the same name, as in a home that has moved. */
export function isOfThisProfile({ configDir }: Context, manifest: Manifest): boolean {
  const profile = savedProfile(manifest) ?? configDir;
  if (fs.existsSync(profile)) return isSamePlace(realPath(profile), realPath(configDir));
  return path.basename(profile) === path.basename(configDir);
}

export const daysUnused = (manifest: Manifest): number =>
  (clock.now() - (metadataOf(manifest).transcriptTime ?? manifest.time)) / DAY;

/** Several profiles can share a store, and one's settings must not erase another's conversations. */
export function isExpired(context: Context, manifest: Manifest): boolean {
  const profile = savedProfile(manifest) ?? context.configDir;
  const { keeping, days = Number.POSITIVE_INFINITY } = keepingOf(context, profile);
  return keeping === 'never' || daysUnused(manifest) > days;
}

export const isOldEnoughForCleanUp = (context: Context, manifest: Manifest): boolean =>
  daysUnused(manifest) >= (chosenExpiry(context, profileOf(context, manifest))?.days ?? DEFAULT_CLEANUP_DAYS);

/** For one that is not live: it went before any clean-up would take it. One that was only pulled has never been here. */
export const vanishedEarly = (context: Context, manifest: Manifest): boolean =>
  savedProfile(manifest) !== undefined && !isOldEnoughForCleanUp(context, manifest);

export const savesConversations = ({ config: { keepConversations = true }, savesNothing, env }: Context): boolean =>
  keepConversations === true && !savesNothing && !skipsHistory(env);

/** Of several files with the session's id, the one that continues the saved conversation. */
export const currentTranscript = (context: Context, id: string, saved: SessionMetadata): string | undefined =>
  findTranscript(context.configDir, id, saved);

/** What a save takes in besides the temp folder. A mount may not exist. */
export function mountsOf(context: Context, id: string, { transcript, plan }: SessionMetadata) {
  const { configDir } = context;
  // The metadata remembers a transcript that has gone, or that is another profile's.
  const isLive = transcript && isSamePlace(configDirOf(transcript), configDir) && fs.existsSync(transcript);
  const conversation = isLive && savesConversations(context) ? conversationMounts(configDir, id, transcript, plan) : [];
  return [jobMount(configDir, id), ...conversation].map((mount) =>
    mount.path === TRANSCRIPT ? { ...mount, weigh: weighTranscript } : mount,
  );
}

/** One that has expired counts as gone, even before the next tidy-up erases it. */
export const hasSavedConversation = (context: Context, manifest: Manifest | undefined): boolean =>
  manifest !== undefined && hasAttached(manifest, CONVERSATION) && !isExpired(context, manifest);

export function conversationState(context: Context, id: string, manifest: Manifest | undefined): ConversationState {
  if (findTranscript(context.configDir, id)) return 'live';
  return hasSavedConversation(context, manifest) ? 'saved' : 'none';
}

export const transcriptIn = (entries: Entry[]): Entry | undefined =>
  entries.find((entry) => entry.path === TRANSCRIPT && isCurrent(entry));
