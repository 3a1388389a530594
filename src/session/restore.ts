import fs from 'node:fs';
import path from 'node:path';
import { messageOf, type Omission } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { metadataOf, readMetadata } from '../claude/metadata.ts';
import { SCRATCHPAD } from '../claude/paths.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { type RestoreResult, removeStaleCopies, unsavedPaths } from '../snapshot/restore/restore.ts';
import { isCurrent, totalsOf } from '../store/entry.ts';
import { openNewest } from '../store/history.ts';
import { type Manifest, readHead } from '../store/manifest.ts';
import { SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { defaultFolder, knownFolders, refillableFolders } from './folders.ts';
import { restoreIntoLiveFolder, under } from './restore-folder.ts';
import { saveSession } from './save.ts';

/** What came back for one session, across all the folders that it uses. */
export class RestoreReport {
  /** Files written into the folder that claude is about to use, and their size. */
  files = 0;
  bytes = 0;
  /** Files written anywhere else. */
  elsewhere = 0;
  savedAt: number | undefined;
  /** Earlier folders that hold a copy. */
  oldFolders: string[] = [];
  /** Live files that differ from the snapshot, and were kept. */
  kept: Omission[] = [];
  failed: Omission[] = [];
  problems: string[] = [];
  /** Files that only the transcript has. */
  salvageable = 0;

  addMain(manifest: Manifest, { written, conflicts, failed }: RestoreResult): void {
    Object.assign(this, totalsOf(written), { savedAt: manifest.savedAt, kept: conflicts, failed });
  }
}

interface Circumstances {
  /** The session ran moments ago, so what its agent last deleted must be recorded and not put back. */
  wasJustLive?: boolean;
  onProgress?: Progress;
}

/** Puts a session's newest files in `home`, if given, and at each old path that its conversation may still use. */
export async function restoreSession(
  context: Context,
  id: string,
  home: string | undefined,
  { wasJustLive, onProgress }: Circumstances = {},
): Promise<RestoreReport> {
  const result = new RestoreReport();
  const sessionStore = new SessionStore(context.store, id);
  // What another folder holds may be newer than the snapshot, or may never have been saved.
  const isElsewhere = knownFolders(context, id, readHead(sessionStore).manifest).some(
    (dir) => dir !== home && fs.existsSync(dir),
  );
  if (isElsewhere || wasJustLive) {
    await saveSession(context, id, { cause: 'checkpoint', believe: (deleted) => (wasJustLive ? deleted : []) }).then(
      ({ problems }) => result.problems.push(...problems),
      (error) => result.problems.push(`the session's live files could not be saved first: ${messageOf(error)}`),
    );
  }

  const { manifest, history, entries } = await openNewest(sessionStore, result.problems);
  if (manifest) {
    const fill = async (dir: string): Promise<RestoreResult> => {
      const known = manifest.homes.find((candidate) => candidate.dir === dir);
      if (known && fs.existsSync(dir)) removeStaleCopies(history, dir, known.id, entries);
      return restoreIntoLiveFolder(context, id, dir, history, {
        manifest,
        entries: entries.filter(isCurrent),
        replace: 'older',
        onProgress,
      });
    };
    if (home) {
      const filled = await fill(home);
      const unsaved = unsavedPaths(manifest, home, filled).filter(({ harmless }) => !harmless);
      result.addMain(manifest, { ...filled, failed: [...filled.failed, ...unsaved] });
    }
    for (const dir of refillableFolders(id, manifest).filter((former) => former !== home)) {
      await fillElsewhere(dir, result, () => fill(dir));
      if (fs.existsSync(dir)) result.oldFolders.push(dir);
    }
  }
  const transcript = findTranscript(context.configDir, id);
  await restoreTaskOutput(context, readMetadata(transcript, id, metadataOf(manifest)).uses ?? [], result);
  if (!manifest && transcript && home) result.salvageable = await countSalvageable(context, id);
  return result;
}

/** After `/clear`, `/branch` or `-p -c`, claude keeps a session's task output under another id. */
export async function restoreTaskOutput(context: Context, ids: string[], result: RestoreReport): Promise<void> {
  for (const id of ids) {
    const { manifest, history, entries } = await openNewest(new SessionStore(context.store, id), result.problems);
    const tasks = entries.filter(isCurrent).filter(under('tasks'));
    if (!manifest || tasks.length === 0) continue;
    for (const dir of new Set([defaultFolder(context, id, manifest), ...refillableFolders(id, manifest)])) {
      await fillElsewhere(dir, result, () =>
        restoreIntoLiveFolder(context, id, dir, history, { manifest, entries: tasks, replace: 'nothing' }),
      );
    }
    result.savedAt ??= manifest.savedAt;
  }
}

/** Gives a fork a copy of its parent's scratchpad. The parent's own folder comes back too: the conversation names it. */
export async function inherit(context: Context, parent: string, id: string, home: string): Promise<RestoreReport> {
  const result = await restoreSession(context, parent, undefined, { wasJustLive: true });
  const { manifest, history, entries } = await openNewest(new SessionStore(context.store, parent), []);
  if (!manifest) return result;
  const copied = entries.filter(isCurrent).filter(under(SCRATCHPAD));
  if (totalsOf(copied).files > 0)
    result.addMain(
      manifest,
      await restoreIntoLiveFolder(context, id, home, history, { manifest, entries: copied, replace: 'nothing' }),
    );
  return result;
}

async function fillElsewhere(dir: string, result: RestoreReport, fill: () => Promise<RestoreResult>): Promise<void> {
  try {
    const { written, failed } = await fill();
    result.elsewhere += totalsOf(written).files;
    const named = new Set(result.failed.map((omission) => omission.path));
    result.failed = result.failed.concat(
      failed
        .filter((omission) => !named.has(omission.path))
        .map((omission) => ({ ...omission, path: path.join(dir, omission.path) })),
    );
  } catch (error) {
    result.problems.push(`${dir} was not restored: ${messageOf(error)}`);
  }
}

export async function countSalvageable(context: Context, id: string): Promise<number> {
  const { findSalvage } = await import('./salvage.ts');
  return (await findSalvage(context, id).catch(() => undefined))?.files.length ?? 0;
}
