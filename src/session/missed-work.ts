// Work that failed saves left in a live folder, and that a wipe then took.
import { bestEffort } from '../base/errors.ts';
import { readMarker, timeOfStamp } from '../snapshot/marker.ts';
import { readHead } from '../store/manifest.ts';
import { storeOf } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { clearFailure, type Failure, markMissed, readFailure } from './failures.ts';
import { knownFolders } from './known-folders.ts';

/** A folder that has not been wiped since its saves began to fail still has all the work. */
function failureBeforeWipe(context: Context, id: string): Failure | undefined {
  const failure = readFailure(context, id, 'failing');
  if (!failure?.hadFolder) return undefined;
  const manifest = bestEffort(() => readHead(storeOf(context, id)).manifest);
  const isIntact = (dir: string): boolean => timeOfStamp(readMarker(dir)) <= failure.since;
  return knownFolders(context, id, manifest).some(isIntact) ? undefined : failure;
}

export const missedWork = (context: Context, id: string): Failure | undefined =>
  readFailure(context, id, 'missed') ?? failureBeforeWipe(context, id);

/** After a good save. A run tells of its own failures, but nobody reads what cron's save finds. */
export function endFailure(context: Context, id: string, isInRun: boolean): void {
  if (!isInRun && failureBeforeWipe(context, id)) markMissed(context, id);
  clearFailure(context, id, ['failing']);
}
