// The one way in which a session comes back, for `cr restore` and for a resume alike.
import fs from 'node:fs';
import path from 'node:path';
import { isExpected, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { PRIVATE_DIR } from '../../base/files.ts';
import { byPath, parentOf } from '../../base/names.ts';
import { TASKS } from '../../claude/conversation.ts';
import { metadataOf, readMetadata } from '../../claude/metadata.ts';
import { findLiveFolders, isTrustedFolder } from '../../claude/temp-folders.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { readMarker } from '../../snapshot/marker.ts';
import { removeStaleCopies } from '../../snapshot/restore/older-versions.ts';
import { type RestoreResult, restore } from '../../snapshot/restore/restore.ts';
import { prunedWorktrees } from '../../snapshot/restore/worktrees.ts';
import { type Entry, isCurrent, totalsOf } from '../../store/entry.ts';
import { History, openNewest } from '../../store/history.ts';
import { folderAt, type Manifest, readHead } from '../../store/manifest.ts';
import { type SessionStore, storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { restoreConversation } from '../conversation/restore.ts';
import { finishRemoval } from '../free/remove.ts';
import { defaultFolder, knownFolders, refillableFolders } from '../known-folders.ts';
import { withLock } from '../running.ts';
import { ABSENCES_ONLY, saveSession } from '../save.ts';
import { type FolderRestore, restoreIntoLiveFolder, under } from './live-folder.ts';
import { countOthers, RestoreReport, unsavedPaths } from './report.ts';

/** A snapshot, or a part of one, that the user picked. */
export interface PickedSnapshot {
  history: History;
  manifest: Manifest;
  tree: Entry[];
  /** Unset for the whole tree. */
  chosen?: Entry[];
}

export interface RestoreOptions {
  /** Unset for all of the newest snapshot. */
  snapshot?: PickedSnapshot;
  /** From a caller that has opened the newest snapshot and shown its problems, so that no listing is held twice. */
  history?: History;
  /** The folder is one of the user's own, and not the session's. */
  isCopy?: boolean;
  force?: boolean;
  dryRun?: boolean;
  withConversation?: boolean;
  /** The session ran moments ago, so what its agent last deleted must be recorded and not put back. */
  wasJustLive?: boolean;
  /** The claude that will use the folder is running already. */
  hasStarted?: boolean;
  onProgress?: Progress;
}

/**
 * Puts a session's files in `folder`, if given. Unless it is a copy or a picked snapshot, they also go to each old path
 * that the conversation may still use. This takes the session's lock.
 */
export async function restoreSession(
  context: Context,
  id: string,
  folder: string | undefined,
  options: RestoreOptions = {},
): Promise<RestoreReport> {
  const run = (): Promise<RestoreReport> => restoreInSteps(context, id, folder, options);
  return options.dryRun || options.isCopy ? run() : withLock(context, id, run);
}

async function restoreInSteps(context: Context, id: string, folder: string | undefined, options: RestoreOptions) {
  const report = new RestoreReport();
  const { snapshot, isCopy, dryRun } = options;
  const isInPlace = !isCopy && !dryRun;
  if (options.withConversation && !snapshot && !isCopy)
    report.conversation = await restoreConversation(context, id, context.cwd, { dryRun });
  if (isInPlace) await clearKilledFree(context, id, report);
  if (!dryRun) await saveFirst(context, id, folder, options, report);

  const { manifest, history, entries } = await open(storeOf(context, id), options, report);
  if (manifest) {
    const source = { history, manifest, listing: entries };
    if (folder) await restoreMainFolder(context, id, folder, source, options, report);
    if (isInPlace && !snapshot) await restoreOldFolders(context, id, folder, source, options, report);
  }
  const transcript = findTranscript(context.configDir, id);
  if (isInPlace && !snapshot?.chosen)
    await restoreTaskOutput(context, readMetadata(transcript, id, metadataOf(manifest)).uses ?? [], report, options);
  if (transcript && folder && !manifest?.homes.length && !manifest?.files)
    report.salvageable = await countSalvageable(context, id);
  return report;
}

async function open(sessionStore: SessionStore, options: RestoreOptions, report: RestoreReport) {
  const history = options.snapshot?.history ?? options.history;
  if (!history) return openNewest(sessionStore, report.problems);
  const manifest = options.snapshot?.manifest ?? readHead(sessionStore).manifest;
  return { manifest, history, entries: (await history.listing(manifest)).entries };
}

/** What a killed `save --free` had moved aside would otherwise take its space twice, and could hide a last write. */
async function clearKilledFree(context: Context, id: string, report: RestoreReport): Promise<void> {
  try {
    for (const dir of findLiveFolders(context.roots, id)) await finishRemoval(new History(storeOf(context, id)), dir);
  } catch (error) {
    if (!isExpected(error)) throw error;
    report.problems.push(`what an interrupted \`cr save --free\` left could not be cleared: ${messageOf(error)}`);
  }
}

/** What another folder holds may be newer than the snapshot, or may never have been saved. */
async function saveFirst(
  context: Context,
  id: string,
  folder: string | undefined,
  { snapshot, force, isCopy, wasJustLive }: RestoreOptions,
  report: RestoreReport,
): Promise<void> {
  const { manifest } = readHead(storeOf(context, id));
  const isElsewhere = knownFolders(context, id, manifest).some((dir) => dir !== folder && fs.existsSync(dir));
  try {
    // A save would make the live files the newest, which are the very ones that `force` is asked to replace.
    if (!snapshot && !force && !isCopy && (isElsewhere || wasJustLive))
      report.problems.push(
        ...(await saveSession(context, id, { intent: { kind: 'catch up', wasAtWork: wasJustLive } })).problems,
      );
    // Deletions that turn out to be a sweep's are revoked.
    else if (manifest?.homes.some(({ doubt, dir, marker }) => doubt && marker !== readMarker(dir)))
      await saveSession(context, id, { intent: { kind: 'catch up' }, slice: ABSENCES_ONLY });
  } catch (error) {
    if (!isExpected(error)) throw error;
    report.problems.push(`the session's live files could not be saved first: ${messageOf(error)}`);
  }
}

interface Source {
  history: History;
  manifest: Manifest;
  /** All versions in the snapshot. */
  listing: Entry[];
}

async function restoreMainFolder(
  context: Context,
  id: string,
  root: string,
  source: Source,
  options: RestoreOptions,
  report: RestoreReport,
): Promise<void> {
  const { history, manifest, listing } = source;
  const { snapshot, isCopy, force, dryRun, hasStarted, onProgress } = options;
  const tree = snapshot?.tree ?? listing.filter(isCurrent);
  const chosen = snapshot?.chosen;
  const entries = chosen ? withFolders(chosen, tree) : tree;
  const replace = force ? 'all' : 'older';
  const request: FolderRestore = { manifest, entries, hasWholeUnits: !chosen, replace, dryRun, onProgress };
  if (isCopy && !dryRun) fs.mkdirSync(root, PRIVATE_DIR);
  if (!isCopy && !dryRun && !snapshot) await removeStaleFrom(root, source);
  const result = isCopy
    ? await restore(history, { ...request, root, isCopy, minFreeSpace: context.config.minFreeSpace })
    : await restoreIntoLiveFolder(context, id, root, history, { ...request, hasStarted });

  report.addMain(manifest, listing, result);
  const isAsked = ({ path }: { path: string }): boolean => !chosen || chosen.some((entry) => entry.path === path);
  report.unsaved = unsavedPaths(manifest, root, result.written).filter(isAsked);
  report.prunedWorktrees = isCopy ? [] : prunedWorktrees(root, entries);
  if (snapshot) {
    const folders = (chosen ?? tree).filter(({ type }) => type === 'dir').map(({ path }) => path);
    report.left = countOthers(root, folders, tree.concat(entries).sort(byPath), result.removed);
  }
}

async function restoreOldFolders(
  context: Context,
  id: string,
  folder: string | undefined,
  source: Source,
  { hasStarted, onProgress }: RestoreOptions,
  report: RestoreReport,
): Promise<void> {
  const { history, manifest, listing } = source;
  // A fork's parent that was pulled has had no folder here.
  const isHomeless = !folder && manifest.homes.length === 0;
  const dirs = isHomeless ? [defaultFolder(context, id, manifest)] : refillableFolders(id, manifest);
  for (const dir of dirs.filter((former) => former !== folder)) {
    await restoreElsewhere(dir, report, async () => {
      await removeStaleFrom(dir, source);
      const request = { manifest, entries: listing.filter(isCurrent), hasWholeUnits: true, hasStarted, onProgress };
      return restoreIntoLiveFolder(context, id, dir, history, { ...request, replace: 'older' });
    });
    if (fs.existsSync(dir)) report.oldFolders.push(dir);
  }
}

async function removeStaleFrom(dir: string, { history, manifest, listing }: Source): Promise<void> {
  const known = folderAt(manifest, dir);
  if (known && isTrustedFolder(dir)) await removeStaleCopies(history, dir, known.id, listing);
}

/** The saved folders above the chosen entries, so that they come back with their own modes. */
function withFolders(chosen: Entry[], tree: Entry[]): Entry[] {
  const above = new Set(chosen.map(({ path }) => parentOf(path)));
  for (const folder of above) above.add(parentOf(folder));
  return [...tree.filter(({ type, path }) => type === 'dir' && above.has(path)), ...chosen];
}

/** After `/clear`, `/branch` or `-p -c`, claude keeps a session's task output under another id. */
async function restoreTaskOutput(
  context: Context,
  ids: string[],
  report: RestoreReport,
  { hasStarted }: RestoreOptions = {},
): Promise<void> {
  for (const id of ids) {
    const { manifest, history, entries } = await openNewest(storeOf(context, id), report.problems);
    const tasks = entries.filter(isCurrent).filter(under(TASKS));
    if (!manifest || tasks.length === 0) continue;
    for (const dir of new Set([defaultFolder(context, id, manifest), ...refillableFolders(id, manifest)])) {
      await restoreElsewhere(dir, report, () =>
        restoreIntoLiveFolder(context, id, dir, history, { manifest, entries: tasks, replace: 'nothing', hasStarted }),
      );
    }
    report.savedAt ??= manifest.savedAt;
  }
}

async function restoreElsewhere(
  dir: string,
  report: RestoreReport,
  action: () => Promise<RestoreResult>,
): Promise<void> {
  try {
    const { written, failed } = await action();
    report.elsewhere += totalsOf(written).files;
    const named = new Set(report.failed.map((omission) => omission.path));
    report.failed = report.failed.concat(
      failed
        .filter((omission) => !named.has(omission.path))
        .map((omission) => ({ ...omission, path: path.join(dir, omission.path) })),
    );
  } catch (error) {
    if (!isExpected(error)) throw error;
    report.problems.push(`${dir} was not restored: ${messageOf(error)}`);
  }
}

export async function countSalvageable(context: Context, id: string): Promise<number> {
  const { findSalvage } = await import('../salvage.ts');
  return (await findSalvage(context, id).catch(() => undefined))?.files.length ?? 0;
}
