// What has become of a session: how its last run ended, and how its temp folder compares with the store. Writes nothing.

import fs from 'node:fs';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent } from '../base/files.ts';
import { OWN_PREFIX, onDisk } from '../base/names.ts';
import { metadataOf } from '../claude/metadata.ts';
import { sameSlug } from '../claude/paths.ts';
import { findAllLiveFolders, findLiveFolders, isTrustedFolder, looksLikeLiveFolder } from '../claude/temp-folders.ts';
import { hasItsMarker } from '../snapshot/marker.ts';
import { isCurrent } from '../store/entry.ts';
import { History } from '../store/history.ts';
import { folderAt, type Manifest } from '../store/manifest.ts';
import { hasHadFiles } from '../store/recency.ts';
import { storeOf } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { conversationState } from './conversation/conversation.ts';
import { defaultFolder } from './known-folders.ts';
import { lastUsed, type Session, type SessionFilter } from './lookup.ts';
import { type RunState, runStateReader } from './return/run-state.ts';
import { watchedSessions } from './running.ts';

/** `behind`: it lacks only what no folder here has held yet, as after a pull. */
export type LiveState = 'intact' | 'behind' | 'partly gone' | 'gone';

export interface Status extends RunState {
  conversation: 'live' | 'saved' | 'none';
  /** Unset for a session that has only ever had a conversation. */
  live: LiveState | undefined;
  /** Live files that the store lacks as they are now. What a checkpoint loop is about to save does not count. */
  unsaved: string[];
}

/** Finds out once which sessions are running, so it serves one command. */
export function statusReader(context: Context): (id: string, manifest: Manifest | undefined) => Promise<Status> {
  const runStateOf = runStateReader(context);
  const watched = watchedSessions(context);
  return async (id, manifest) => {
    const run = runStateOf(id, manifest);
    const isRunning = run.state === 'running';
    return {
      ...run,
      conversation: conversationState(context, id, manifest),
      live: manifest && hasHadFiles(manifest) ? await liveState(context, id, manifest, isRunning) : undefined,
      unsaved: manifest && !watched.has(id) ? await unsavedFiles(context, id, manifest) : [],
    };
  };
}

/** The sessions that have files in the temp folder and are not among `saved`, nor about to be. */
export async function neverSaved(context: Context, saved: Session[], { slug, since = 0 }: SessionFilter) {
  const known = new Set([...saved.map(({ id }) => id), ...watchedSessions(context)]);
  const ids: string[] = [];
  for (const [id, folders] of findAllLiveFolders(context.roots, (other) => !slug || sameSlug(other, slug))) {
    if (!known.has(id) && lastUsed(folders) >= since && (await unsavedFiles(context, id)).length > 0) ids.push(id);
  }
  return ids;
}

/** Leaves out what the last save had to skip: that is named with its reason, and saving again would not help. */
export async function unsavedFiles(context: Context, id: string, manifest?: Manifest): Promise<string[]> {
  const folders = findLiveFolders(context.roots, id);
  if (folders.length === 0) return [];
  const changes = await (await import('./save.ts')).unsavedChanges(context, id, folders);
  const skipped = new Set(manifest?.skipped.map(({ path }) => path));
  return [...new Set(changes.filter(({ type, path }) => type !== 'dir' && !skipped.has(path)).map(({ path }) => path))];
}

/** The folder that the session last used, if that still exists, and otherwise where a restore would put it. */
export function liveFolder(context: Context, id: string, manifest: Manifest): string {
  const remembered = manifest.homes.map(({ dir }) => dir).filter((dir) => looksLikeLiveFolder(dir, id));
  const announced = remembered.filter((dir) => metadataOf(manifest).announced?.startsWith(dir));
  return (
    [...announced, ...remembered].find((dir) => fs.existsSync(dir) && isTrustedFolder(dir)) ??
    defaultFolder(context, id, manifest)
  );
}

/** Reads the listing only when the marker and a count of the files leave doubt. */
async function liveState(context: Context, id: string, manifest: Manifest, isRunning: boolean): Promise<LiveState> {
  const dir = liveFolder(context, id, manifest);
  if (!fs.existsSync(dir)) return 'gone';
  const known = folderAt(manifest, dir);
  const isUnwiped = known?.lost === 0 && hasItsMarker(known);
  // What a running session lacks beside its marker, it has just removed itself, as claude does a command's output.
  if (isUnwiped && isRunning) return 'intact';
  const files = countFiles(dir);
  if (files === 0) return manifest.files === 0 ? 'intact' : 'gone';
  if (isUnwiped && files === manifest.files) return 'intact';

  const { entries } = await new History(storeOf(context, id)).listing(manifest);
  // A session can be spread over several folders, as after `-w`.
  const dirs = [
    dir,
    ...manifest.homes.map((folder) => folder.dir).filter((other) => other !== dir && looksLikeLiveFolder(other, id)),
  ];
  const isPresent = (path: string): boolean =>
    dirs.some((root) => bestEffort(() => lstatIfPresent(onDisk(`${root}/${path}`))));
  const saved = entries.filter((entry) => isCurrent(entry) && entry.type !== 'dir');
  const missing = saved.filter(({ path }) => !isPresent(path));
  if (missing.length === 0) return 'intact';
  if (missing.every(({ seen }) => seen.length === 0)) return 'behind';
  return missing.length === saved.length ? 'gone' : 'partly gone';
}

function countFiles(dir: string): number {
  let files = 0;
  for (const item of bestEffort(() => fs.readdirSync(dir, { withFileTypes: true })) ?? []) {
    if (!item.name.startsWith(OWN_PREFIX)) files += item.isDirectory() ? countFiles(`${dir}/${item.name}`) : 1;
  }
  return files;
}
