// Hooks can stop for causes that cr cannot list, so they are checked by their effect: did a run look after each session?
import fs from 'node:fs';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent } from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import { count, someIds } from '../base/text.ts';
import { readLines } from '../claude/lines.ts';
import { metadataOf } from '../claude/metadata.ts';
import { userSettingsFile } from '../claude/settings.ts';
import { listTranscripts, type Transcript } from '../claude/transcripts.ts';
import { installedHooks, scriptIn } from '../run/hooks/command.ts';
import type { Context } from '../session/context.ts';
import { savesConversations } from '../session/conversation/conversation.ts';
import { wasForgotten } from '../session/erase/notes.ts';
import { watchedSessions } from '../session/running.ts';
import { readHead } from '../store/manifest.ts';
import { storeOf } from '../store/session-store.ts';

export function markInstalled(configDir: string): void {
  const now = new Date(clock.now());
  fs.utimesSync(scriptIn(configDir), now, now);
}

/** The first release wrote no script. Its hooks are no newer than the settings that hold them. */
function installedAt({ configDir }: Context): number {
  return (lstatIfPresent(scriptIn(configDir)) ?? fs.statSync(userSettingsFile(configDir))).mtimeMs;
}

/** Those of the sessions that began after the hooks were installed, and that no run has looked after. */
export function missedSessions(context: Context, transcripts: Transcript[]): string[] {
  if (transcripts.length === 0) return [];
  if (installedHooks(context).length === 0) return [];
  const since = installedAt(context);
  const watched = watchedSessions(context);
  const missed = transcripts
    .filter(({ mtime }) => mtime > since)
    .filter(({ id }) => !watched.has(id))
    .filter(({ id }) => bestEffort(() => lacksRun(context, id)))
    .filter(({ file }) => (bestEffort(() => beganAt(file)) ?? 0) > since);
  return [...new Set(missed.map(({ id }) => id))];
}

export const describeMissed = (ids: string[]): string =>
  `${count(ids.length, 'session')} began after cr's hooks were installed, and no hook reported ${ids.length === 1 ? 'it' : 'them'}: ${someIds(ids, 10)}`;

/** Of the sessions that a save has just found changed, so that cron does not say it again and again. */
export function missedWarning(context: Context, changed: Set<string>): string | undefined {
  const transcripts = changed.size > 0 ? listTranscripts(context.configDir).filter(({ id }) => changed.has(id)) : [];
  const missed = missedSessions(context, transcripts);
  return missed.length > 0 ? `${describeMissed(missed)}; see \`cr setup check\`` : undefined;
}

function lacksRun(context: Context, id: string): boolean {
  const { manifest } = readHead(storeOf(context, id));
  if (manifest) return metadataOf(manifest).lastRun === undefined;
  // A run with no files and no conversation to keep saves nothing.
  return savesConversations(context) && !wasForgotten(context, id, 'session');
}

function beganAt(transcript: string): number | undefined {
  for (const { bytes } of readLines(transcript)) {
    const { timestamp } = tryParseObject(bytes?.toString() ?? '') ?? {};
    if (typeof timestamp === 'string') return Date.parse(timestamp);
  }
  return undefined;
}
