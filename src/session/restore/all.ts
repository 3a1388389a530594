import { bestEffort } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { nearestExisting } from '../../base/files.ts';
import { inodesIn, roomIn } from '../../base/space.ts';
import { lookAt } from '../../snapshot/restore/live-content.ts';
import { bytesNeeded } from '../../snapshot/restore/room.ts';
import { isCurrent } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { defaultFolder } from '../known-folders.ts';
import { passes, type Session, type SessionFilter, savedSessions } from '../lookup.ts';
import { runningSessions } from '../running.ts';
import type { RestoreReport } from './report.ts';
import { restoreSession } from './restore.ts';

export interface Outcome {
  folder: string;
  status: 'restored' | 'unchanged' | 'running' | 'no room';
  report?: RestoreReport;
}

/** One that cannot be read is among them, so that it is not passed over in silence. */
export const sessionsWithFiles = (context: Context, filter: SessionFilter): Session[] =>
  savedSessions(context).filter(
    (session) => !session.manifest || (session.manifest.files > 0 && passes(session, filter)),
  );

/** Restores a session whole or not at all. A dry run remembers the room that earlier sessions would have taken. */
export function folderRestorer(context: Context, dryRun: boolean) {
  const running = runningSessions(context);
  const taken = { bytes: 0, inodes: 0 };
  return async ({ id, manifest }: Session, onProgress: Progress): Promise<Outcome> => {
    const folder = defaultFolder(context, id, manifest);
    // What its agent deleted a moment ago would come back, and its own checkpoint loop mends a wipe.
    if (running.has(id)) return { folder, status: 'running' };
    const needed = await roomNeeded(context, id, folder);
    const volume = nearestExisting(folder);
    const fits =
      needed.bytes <= roomIn(volume, context.config.minFreeSpace) - taken.bytes &&
      needed.inodes <= inodesIn(volume) - taken.inodes;
    if (needed.inodes > 0 && !fits) return { folder, status: 'no room' };
    if (dryRun) Object.assign(taken, { bytes: taken.bytes + needed.bytes, inodes: taken.inodes + needed.inodes });
    const report = await restoreSession(context, id, folder, { withConversation: false, dryRun, onProgress });
    return { folder, status: report.files + report.elsewhere > 0 ? 'restored' : 'unchanged', report };
  };
}

async function roomNeeded(context: Context, id: string, folder: string): Promise<{ bytes: number; inodes: number }> {
  const { entries } = await openNewest(storeOf(context, id));
  const missing = entries.filter((entry) => isCurrent(entry) && !bestEffort(() => lookAt(folder, entry.path)));
  return { bytes: bytesNeeded(missing), inodes: missing.length };
}
