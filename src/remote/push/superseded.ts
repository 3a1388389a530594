// Keeps the remote small. Each fresh machine, such as a CI runner, leaves a whole copy and never comes back to it.
import { clock } from '../../base/clock.ts';
import { DAY } from '../../base/units.ts';
import { type Copy, type Holdings, holdingsOf, listFolders, removeCopies, type Summary } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { buildsOn, isOverruled } from '../version.ts';

/** The copies that `ours` can take the place of. The latest of them stays, as a second copy. Pure. */
export function supersededBy(ours: Summary, { copies, unfinished, rulings }: Holdings, now: number): Copy[] {
  const isReplaceable = ({ version, isDisposable, isOpen, writer }: Copy): boolean => {
    if (!isDisposable || !buildsOn(ours.version.clock, version.clock)) return false;
    if (isOverruled(version.clock, rulings)) return false;
    if (version.content.conversation && !ours.version.content.conversation) return false;
    if (unfinished.some((folder) => folder.writer === writer)) return false;
    return !isOpen || now - version.changedAt > DAY;
  };
  const isOnlySummary = (copy: Copy): boolean =>
    copies.every((other) => other === copy || other.writer !== copy.writer);
  return copies.filter(isOnlySummary).filter(isReplaceable).slice(1);
}

/** Call it once `ours` is whole on the remote. It lists afresh, since a writer may have come back during the push. */
export async function removeSuperseded(remote: Remote, id: string, ours: Summary, staging: string): Promise<void> {
  const folders = [...(await listFolders(remote, id)).copies.values()];
  const superseded = supersededBy(ours, await holdingsOf(remote, folders, staging), clock.now());
  if (superseded.length > 0) await removeCopies(remote, id, superseded);
}
