// Putting back what a wipe takes from a running session. A prompt waits for this, so it starts with a look at the marker.

import type { Context } from '../../session/context.ts';
import { refillableFolders } from '../../session/known-folders.ts';
import { takeTurn } from '../../session/running.ts';
import { hasItsMarker, markerGoneAt, readMarker } from '../../snapshot/marker.ts';
import { type LiveFolder, type Manifest, readHead } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Run, RunView } from '../journal.ts';

/** The folders of a session that a run keeps filled: those that it has `visited`, and those that the conversation may name. */
export function foldersInUse(id: string, manifest: Manifest, visited: string[]): LiveFolder[] {
  const dirs = [...visited, ...refillableFolders(id, manifest)];
  return manifest.homes.filter(({ dir }) => dirs.includes(dir));
}

/** Each wipe is tried once. A restore clears `wipedAt`, and so what it could not bring back is not tried again. */
export const awaitsHealing = ({ lost, wipedAt }: LiveFolder, heals: RunView['heals']): boolean =>
  lost > 0 && wipedAt !== undefined && heals.every((heal) => heal.wipedAt !== wipedAt);

export async function heal(
  context: Context,
  run: Run,
  id: string,
  visited: string[],
  signal?: AbortSignal,
): Promise<void> {
  const { manifest } = readHead(storeOf(context, id));
  if (!manifest) return;
  const { heals } = run.read();
  // The folder's own time moves when a top folder goes, which can leave the marker.
  const mayBeWiped = (folder: LiveFolder): boolean =>
    awaitsHealing(folder, heals) ||
    (folder.held > 0 && (!hasItsMarker(folder) || markerGoneAt(folder.dir) > manifest.time));
  if (!foldersInUse(id, manifest, visited).some(mayBeWiped)) return;
  const { refill } = await import('./refill.ts');
  const wipedAmong = (newest: Manifest): LiveFolder[] => {
    const tried = run.read().heals;
    return foldersInUse(id, newest, visited).filter(
      (folder) => awaitsHealing(folder, tried) || (folder.marker !== undefined && !readMarker(folder.dir)),
    );
  };
  await takeTurn(context, id, () => refill(context, run, id, wipedAmong, signal));
}
