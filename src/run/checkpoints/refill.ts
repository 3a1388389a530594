import { isExpected, isSerious, messageOf, type Omission } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { MINUTE } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { restoreIntoLiveFolder } from '../../session/restore/live-folder.ts';
import { datedFiles, unsavedPaths } from '../../session/restore/report.ts';
import { noteAbsences } from '../../session/save.ts';
import { type Entry, isAttached, isCurrent, isLostFrom, sightingIn, totalsOf } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import type { LiveFolder, Manifest } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Run } from '../journal.ts';
import { gaveUpNote, healNote } from '../notes.ts';
import { tellOfRemade } from './remade.ts';
import { TREE_ENTRIES } from './slow-parts.ts';

const MOST_HEALS = 3;
const HEAL_WINDOW = 10 * MINUTE;

/** Records a wipe, puts back what it took, and tells the agent. It touches no file that exists. */
export async function refill(
  context: Context,
  run: Run,
  id: string,
  wipedAmong: (manifest: Manifest) => LiveFolder[],
  signal?: AbortSignal,
): Promise<void> {
  await noteAbsences(context, id, { run: run.name, isAtWork: true, treeSize: TREE_ENTRIES }).then(
    ({ remade }) => tellOfRemade(run, id, remade),
    (error) => log(`recording a wipe of ${id} failed: ${messageOf(error)}`),
  );
  const { manifest, history, entries } = await openNewest(storeOf(context, id));
  const wiped = manifest ? wipedAmong(manifest) : [];
  if (!manifest || wiped.length === 0 || isTooOften(run, id)) return;

  let written: Entry[] = [];
  let failed: Omission[] = [];
  for (const folder of wiped) {
    // A marker that is still on record means that the wipe is not, and then anything may have gone. Nor is the loss
    // of a version that another folder had outdated.
    const mayBeGone = (entry: Entry) =>
      (folder.marker && folder.lost === 0) || !sightingIn(entry, folder.id) || isLostFrom(entry, folder.id);
    const lost = entries.filter(isCurrent).filter(mayBeGone);
    try {
      const request = { manifest, entries: lost, replace: 'nothing', hasStarted: true, signal } as const;
      const result = await restoreIntoLiveFolder(context, id, folder.dir, history, request);
      if (result.written.length > written.length) written = result.written;
      const unsaved = unsavedPaths(manifest, folder.dir, result.written);
      failed = failed.concat(
        result.failed,
        unsaved.filter((skip) => isSerious(skip) && !isAttached(skip.path)),
      );
    } catch (error) {
      if (!isExpected(error)) throw error;
      failed.push({ path: folder.dir, reason: messageOf(error) });
    }
  }
  if (signal?.aborted) return;
  const { files } = totalsOf(written);
  run.add('heal', { id, wipedAt: Math.max(...wiped.map(({ wipedAt = 0 }) => wipedAt)) });
  if (files + failed.length > 0)
    run.add(
      'note',
      healNote(run.currentId(id), files, manifest.savedAt, failed, datedFiles(manifest, entries, written)),
    );
  for (const { path, reason } of failed) run.warn(`not put back after a wipe: ${path}: ${reason}`);
}

function isTooOften(run: Run, id: string): boolean {
  const recent = run.read().heals.filter((heal) => heal.id === id && Math.abs(Date.now() - heal.time) < HEAL_WINDOW);
  if (recent.filter((heal) => !heal.gaveUp).length < MOST_HEALS) return false;
  if (!recent.some((heal) => heal.gaveUp)) {
    const note = gaveUpNote(id);
    run.add('heal', { id, gaveUp: true });
    run.add('note', { ...note, id: run.currentId(id) });
    run.warn(note.forUser.replace(/^cr: /, ''));
  }
  return true;
}
