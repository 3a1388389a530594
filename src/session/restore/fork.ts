import { SCRATCHPAD } from '../../claude/paths.ts';
import { isCurrent, totalsOf } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { withLock } from '../running.ts';
import { restoreIntoLiveFolder, under } from './live-folder.ts';
import type { RestoreReport } from './report.ts';
import { type RestoreOptions, restoreSession } from './restore.ts';

/** Gives a fork a copy of its parent's scratchpad. The parent's own folder comes back too: the conversation names it. */
export async function restoreFork(
  context: Context,
  parent: string,
  id: string,
  folder: string,
  { hasStarted, wasJustLive }: RestoreOptions = {},
): Promise<RestoreReport> {
  const report = await restoreSession(context, parent, undefined, { wasJustLive, hasStarted });
  const { manifest, history, entries } = await openNewest(storeOf(context, parent), []);
  const copied = entries.filter(isCurrent).filter(under(SCRATCHPAD));
  if (!manifest || totalsOf(copied).files === 0) return report;
  const result = await withLock(context, id, () =>
    restoreIntoLiveFolder(context, id, folder, history, { manifest, entries: copied, replace: 'nothing' }),
  );
  report.addMain(manifest, entries, result);
  return report;
}
