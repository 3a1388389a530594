// A sweep can take a new commit's objects before any save has seen them. Saving the refs that name them would then
// replace a sound repository with a broken one, and no revoked deletion could mend it.
import { clock } from '../../../base/clock.ts';
import { bestEffort } from '../../../base/errors.ts';
import { readableNamesIn } from '../../../base/files.ts';
import { isAtOrUnder, parentOf } from '../../../base/names.ts';
import { TICK_MS } from '../../live-entry.ts';
import type { Observation } from '../commit/reconcile.ts';
import { changedAt } from '../commit/versions.ts';
import { isRecent, LONGEST_DOUBT, QUIET_MS } from '../judge.ts';
import type { Place } from '../survey.ts';

/** Whether saved refs or a saved index have changed, and something has just been removed from `objects` since git last wrote. */
export function isBeingSwept({ source, folder }: Place, repository: string, observations: Observation[]): boolean {
  const ofSubmodules = observations.flatMap(({ entry }) => /^.*\/modules\/.*\/objects(?=\/)/s.exec(entry.path) ?? []);
  const objects = [...new Set([`${repository}/objects`, ...ofSubmodules])];
  const isObject = ({ entry }: Observation): boolean => objects.some((dir) => isAtOrUnder(entry.path, dir));
  const written = observations.filter(({ kind, entry }) => kind === 'seen' && entry.type === 'file');
  if (!written.some((item) => item.held && !isObject(item))) return false;
  const lastWrite = written.reduce((last, { entry }) => Math.max(last, changedAt(entry) / 1000), 0);
  const now = clock.now();
  const isStillVanishing = isRecent(folder.doubt, now, QUIET_MS);
  const since = Math.max(lastWrite + TICK_MS, now - (isStillVanishing ? LONGEST_DOUBT : QUIET_MS));

  const inside = (dir: string): string[] => readableNamesIn(source.fileOf(dir)).map((name) => `${dir}/${name}`);
  const statsOf = (path: string) => bestEffort(() => source.statsOf(path));
  // A folder's last change was a removal if nothing in it is as new.
  const hasLostSomething = (dir: string): boolean => {
    const stats = statsOf(dir);
    const time = stats?.isDirectory() ? stats.mtimeMs : 0;
    return time > since && inside(dir).every((path) => (statsOf(path)?.ctimeMs ?? 0) + TICK_MS < time);
  };
  // Git's own locks pass through the upper folders, so those count only when saved objects went with no new pack.
  const isUnexplained =
    observations.some((item) => item.kind !== 'seen' && isObject(item)) &&
    !written.some(({ entry }) => entry.path.endsWith('.pack'));
  const upper = isUnexplained ? [...objects, ...objects.map(parentOf)] : [];
  return [...objects.flatMap(inside).filter((dir) => !dir.endsWith('/info')), ...upper].some(hasLostSomething);
}
