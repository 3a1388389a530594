// When a saved conversation leaves the store. docs/conversations.md has the table.

import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, isExpected, messageOf } from '../../base/errors.ts';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { isSurelyGone, PRIVATE_DIR, withFile } from '../../base/files.ts';
import { log } from '../../base/log.ts';
import { count, shortId } from '../../base/text.ts';
import { CONVERSATION, DEFAULT_CLEANUP_DAYS, isConversationPath, isSubagentOutput } from '../../claude/conversation.ts';
import { isSessionId } from '../../claude/paths.ts';
import { listTranscripts } from '../../claude/transcripts.ts';
import { finishPurging, forgetPaths, hasUnfinishedForget } from '../../store/forget.ts';
import { History } from '../../store/history.ts';
import { hasAttached, type Manifest, readHead, readManifests } from '../../store/manifest.ts';
import { allSessionStores, storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { noteForgotten } from '../erase/notes.ts';
import { removeSession } from '../erase/remove.ts';
import {
  daysUnused,
  isExpired,
  isOldEnoughForCleanUp,
  type Keeping,
  keepingOf,
  profileOf,
  vanishedEarly,
} from './conversation.ts';

/** Erases a conversation from every snapshot. A session that never had anything else goes altogether. */
export async function forgetConversation(context: Context, id: string): Promise<void> {
  const sessionStore = storeOf(context, id);
  const problems: string[] = [];
  const manifests = readManifests(sessionStore, problems);
  let hasFiles = false;
  // A subagent's output is a link into the conversation, unless a restore had to make it a copy.
  const copies = new Set<string>();
  for await (const { entries } of new History(sessionStore).allEntries(manifests, problems, 'all')) {
    for (const { path, type } of entries) {
      hasFiles ||= type !== 'dir' && !isConversationPath(path);
      if (type === 'file' && isSubagentOutput(path)) copies.add(path);
    }
  }
  if (hasFiles || problems.length > 0)
    await forgetPaths(sessionStore, (path) => isConversationPath(path) || copies.has(path));
  else if (sessionStore.exists()) removeSession(context, sessionStore);
}

/** Erases the conversations that have outlived a chosen expiry. Returns what the user should be told. */
export async function expireConversations(context: Context, signal?: AbortSignal): Promise<string[]> {
  const notices: string[] = [];
  const erased: string[] = [];
  for (const { id, manifest, isLive } of savedConversations(context)) {
    if (needsBreak()) await takeBreak();
    if (signal?.aborted) break;
    if (isLive && context.config.keepConversations !== false) continue;
    if (isExpired(context, manifest)) await tryToForget(context, id, erased, notices);
    else if (isKeptUnasked(context, manifest) && isFirstTime(context)) notices.push(keptNotice(context, id));
  }
  // An erasure that was cut off has left the newest snapshot clean, and the others not.
  for (const sessionStore of allSessionStores(context.store).filter(hasUnfinishedForget)) {
    const [newest, ...older] = bestEffort(() => readManifests(sessionStore)) ?? [];
    if (!hasAttached(newest, CONVERSATION) && older.some((manifest) => hasAttached(manifest, CONVERSATION)))
      await tryToForget(context, sessionStore.id, erased, notices);
    else await finishPurging(sessionStore).catch((error) => log(messageOf(error)));
  }
  for (const id of erased) log(`erased the conversation of ${id}, which the settings do not let cr keep`);
  if (erased.length > 0 && context.config.keepConversations === false)
    notices.push(`erased ${count(erased.length, 'saved conversation')}, since keepConversations is false`);
  return notices;
}

const isKeptUnasked = (context: Context, manifest: Manifest): boolean =>
  context.config.keepConversations === undefined &&
  daysUnused(manifest) > DEFAULT_CLEANUP_DAYS &&
  keepingOf(context, profileOf(context, manifest)).keeping === 'always';

const keptNotice = ({ configFile }: Context, id: string): string =>
  `Claude Code's ${DEFAULT_CLEANUP_DAYS}-day clean-up removed the conversation of ${shortId(id)}. cr keeps such conversations, so \`cr --resume\` still works; "keepConversations": false in ${configFile} erases them and saves no more`;

function isFirstTime({ state }: Context): boolean {
  bestEffort(() => fs.mkdirSync(state, PRIVATE_DIR));
  return bestEffort(() => withFile(path.join(state, 'told-of-conversations'), 'wx', () => true)) ?? false;
}

/** For `claude purge`, which leaves no trace: call this before it, and what it returns after. That gives lines to show. */
export function watchPurge(context: Context): () => Promise<string[]> {
  const before = listTranscripts(context.configDir);
  return async () => {
    // A folder that cannot be listed shows no transcripts either, so each must be known to be gone.
    const after = liveIds(context.configDir);
    const purged = before.filter(({ id, file }) => !after.has(id) && isSurelyGone(file));
    const isSaved = (id: string): boolean => storeOf(context, id).exists();
    const [erased, lines]: [string[], string[]] = [[], []];
    for (const id of new Set(purged.map(({ id }) => id).filter(isSaved))) {
      const manifest = bestEffort(() => readHead(storeOf(context, id)).manifest);
      if (manifest && isOldEnoughForCleanUp(context, manifest)) {
        lines.push(mayBeUnpurged(shortId(id)));
        continue;
      }
      noteForgotten(context, id, 'conversation');
      await tryToForget(context, id, erased, lines);
    }
    if (erased.length > 0) lines.push(`erased its own copy of ${count(erased.length, 'purged conversation')}`);
    for (const id of erased.filter(isSaved).map(shortId))
      lines.push(`still has the temp files of ${id}; \`cr snapshots forget ${id}\` erases them`);
    return lines;
  };
}

const mayBeUnpurged = (id: string): string =>
  `kept the conversation of ${id}, since another claude's clean-up may have taken it; \`cr snapshots forget ${id} --conversation\` erases it`;

async function tryToForget(context: Context, id: string, erased: string[], failures: string[]): Promise<void> {
  try {
    await forgetConversation(context, id);
    erased.push(id);
  } catch (error) {
    if (!isExpected(error)) throw error;
    failures.push(`the conversation of ${shortId(id)} could not be erased: ${messageOf(error)}`);
  }
}

/** `vanishedEarly` are the sessions whose conversation went before any clean-up would take it, and is still saved. */
export function conversationFacts(context: Context): Keeping & { vanishedEarly: string[] } {
  const vanished = savedConversations(context).filter(
    ({ manifest, isLive }) => !isLive && vanishedEarly(context, manifest),
  );
  return { ...keepingOf(context, context.configDir), vanishedEarly: vanished.map(({ id }) => id) };
}

const liveIds = (configDir: string): Set<string> => new Set(listTranscripts(configDir).map(({ id }) => id));

function savedConversations(context: Context): { id: string; manifest: Manifest; isLive: boolean }[] {
  const live = new Map<string, Set<string>>();
  const isLiveIn = (configDir: string, id: string): boolean => {
    if (!live.has(configDir)) live.set(configDir, liveIds(configDir));
    return live.get(configDir)?.has(id) ?? false;
  };
  return allSessionStores(context.store).flatMap((sessionStore) => {
    const { id } = sessionStore;
    const manifest = isSessionId(id) ? bestEffort(() => readHead(sessionStore).manifest) : undefined;
    if (!manifest || !hasAttached(manifest, CONVERSATION)) return [];
    return { id, manifest, isLive: isLiveIn(context.configDir, id) || isLiveIn(profileOf(context, manifest), id) };
  });
}
