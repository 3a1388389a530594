import { messageOf, type Omission } from '../../base/errors.ts';
import { MINUTE } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { refillableFolders } from '../../session/folders.ts';
import { restoreIntoLiveFolder } from '../../session/restore-folder.ts';
import { classifyChanges } from '../../snapshot/save/classify-changes.ts';
import { surveyFolders } from '../../snapshot/save/survey.ts';
import { isCurrent, isLostFrom, totalsOf } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import type { LiveFolder, Manifest } from '../../store/manifest.ts';
import { SessionStore } from '../../store/session-store.ts';
import type { Run } from '../journal.ts';
import { gaveUpNote, healNote } from '../notes.ts';

const MOST_HEALS = 3;
const HEAL_WINDOW = 10 * MINUTE;

/** The folders of a session that this run keeps filled. */
export function foldersInUse(run: Run, id: string, manifest: Manifest): LiveFolder[] {
  const visited = run.all('visit').filter((visit) => visit.id === id);
  const dirs = [...visited.map(({ home }) => home), ...refillableFolders(id, manifest)];
  return manifest.homes.filter(({ dir }) => dirs.includes(dir));
}

/** What was lost before the last attempt to bring it back is not tried again. */
export function hasFreshLoss(run: Run, id: string, home: LiveFolder): boolean {
  const visits = run.all('visit');
  const attempts = [
    visits.find((visit) => visit.id === id) ?? visits[0],
    ...run.all('heal').filter((heal) => heal.id === id && !heal.gaveUp),
  ];
  return home.lost > 0 && attempts.every((attempt) => (home.wipedAt ?? 0) > (attempt?.time ?? 0));
}

/** Puts back what a wipe took from a running session. It touches no file that exists. */
export function heal(context: Context, run: Run, id: string, signal?: AbortSignal): Promise<void> {
  return run.exclusively(async () => {
    const { manifest, history, entries } = await openNewest(new SessionStore(context.store, id));
    if (!manifest) return;
    const dirs = foldersInUse(run, id, manifest).map(({ dir }) => dir);
    const gaps = (await surveyFolders(manifest.homes, dirs, context.config))
      .map((survey) => {
        const { home } = survey;
        const noticed = hasFreshLoss(run, id, home) ? entries.filter((entry) => isLostFrom(entry, home.id)) : [];
        return {
          dir: home.dir,
          lost: [...noticed, ...classifyChanges(entries, survey, Date.now()).lost].filter(isCurrent),
        };
      })
      .filter(({ lost }) => lost.length > 0);
    if (gaps.length === 0 || isTooOften(run, id)) return;

    let files = 0;
    let failed: Omission[] = [];
    for (const { dir, lost } of gaps) {
      try {
        const result = await restoreIntoLiveFolder(context, id, dir, history, {
          manifest,
          entries: lost,
          replace: 'nothing',
          signal,
        });
        files = Math.max(files, totalsOf(result.written).files);
        failed = failed.concat(result.failed);
      } catch (error) {
        failed.push({ path: dir, reason: messageOf(error) });
      }
    }
    if (signal?.aborted) return;
    run.add('heal', { id });
    if (files + failed.length > 0) run.add('note', healNote(currentId(run, id), files, manifest.savedAt, failed));
    for (const { path, reason } of failed) run.warn(`not put back after a wipe: ${path}: ${reason}`);
  });
}

const currentId = (run: Run, fallback: string): string => run.all('visit').at(-1)?.id ?? fallback;

function isTooOften(run: Run, id: string): boolean {
  const recent = run.all('heal').filter((heal) => heal.id === id && Date.now() - heal.time < HEAL_WINDOW);
  if (recent.filter((heal) => !heal.gaveUp).length < MOST_HEALS) return false;
  if (!recent.some((heal) => heal.gaveUp)) {
    const note = gaveUpNote(id);
    run.add('heal', { id, gaveUp: true });
    run.add('note', { ...note, id: currentId(run, id) });
    run.warn(note.forUser.replace(/^cr: /, ''));
  }
  return true;
}
