// A sweep can take a new commit's objects before any save has seen them. Saving the refs that name them would then
// replace a sound repository with a broken one, and no revoked deletion could mend it.

import { clock } from '../../../base/clock.ts';
import { bestEffort } from '../../../base/errors.ts';
import { readableNamesIn } from '../../../base/files.ts';
import { largest } from '../../../base/lists.ts';
import { isAtOrUnder, parentOf } from '../../../base/names.ts';
import { TICK_MS } from '../../live-entry.ts';
import type { Source } from '../../source.ts';
import type { Observation } from '../commit/reconcile.ts';
import { changedAt } from '../commit/versions.ts';
import { isRecent, LONGEST_DOUBT, QUIET_MS } from '../judge.ts';
import type { Place } from '../survey.ts';

/** Whether git has written to a saved repository, and something else may just have removed objects from it. */
export function isBeingSwept({ source, folder }: Place, repository: string, observations: Observation[]): boolean {
  const ofSubmodules = observations.flatMap(({ entry }) => /^.*\/modules\/.*\/objects(?=\/)/s.exec(entry.path) ?? []);
  const objects = [...new Set([`${repository}/objects`, ...ofSubmodules])];
  const isObject = ({ entry }: Observation): boolean => objects.some((dir) => isAtOrUnder(entry.path, dir));
  const written = observations.filter(({ kind, entry }) => kind === 'seen' && entry.type === 'file');
  if (written.length === 0) return false;
  if (!observations.some(({ held }) => held)) return false;

  const now = clock.now();
  const earliest = now - (isRecent(folder.doubt, now, QUIET_MS) ? LONGEST_DOUBT : QUIET_MS);
  const lastWrite = lastChange(written);
  const surelyAfterGit = Math.max(earliest, lastWrite + TICK_MS);
  const possiblyAfterGit = Math.max(earliest, lastWrite - TICK_MS);
  // Within a tick of git's last write, times do not tell whose a removal was. It is git's if git has just packed.
  const packs = written.filter(({ entry }) => entry.path.endsWith('.pack'));
  const refsAndIndex = written.filter((item) => !isObject(item) && !item.entry.path.endsWith('/info/refs'));
  const hasJustPacked = lastChange(packs) > lastChange(refsAndIndex);
  const holders = objects.flatMap((dir) => inside(source, dir)).filter((dir) => !dir.endsWith('/info'));
  if (holders.some((dir) => endsInRemoval(source, dir, hasJustPacked ? surelyAfterGit : possiblyAfterGit))) return true;
  const packFolders = objects.map((dir) => `${dir}/pack`).filter((dir) => folderTime(source, dir) > possiblyAfterGit);
  if (packFolders.some((dir) => hasHalfAPack(inside(source, dir)))) return true;

  // Git's own temporary files pass through these folders, so they count only when saved objects went with no new pack.
  if (packs.length > 0) return false;
  if (!observations.some((item) => item.kind !== 'seen' && isObject(item))) return false;
  if (packFolders.length > 0) return true;
  return [...objects, ...objects.map(parentOf)].some((dir) => endsInRemoval(source, dir, surelyAfterGit));
}

const lastChange = (items: Observation[]): number => largest(items, ({ entry }) => changedAt(entry) / 1000);

const inside = (source: Source, dir: string): string[] =>
  readableNamesIn(source.fileOf(dir)).map((name) => `${dir}/${name}`);

function folderTime(source: Source, dir: string): number {
  const stats = bestEffort(() => source.statsOf(dir));
  return stats?.isDirectory() ? stats.mtimeMs : 0;
}

/** A folder's last change was a removal if nothing in it is as new. */
function endsInRemoval(source: Source, dir: string, since: number): boolean {
  const time = folderTime(source, dir);
  if (time <= since) return false;
  return inside(source, dir).every((path) => (bestEffort(() => source.statsOf(path))?.ctimeMs ?? 0) + TICK_MS < time);
}

/** A pack is of no use without its index. */
function hasHalfAPack(paths: string[]): boolean {
  const packs = paths.flatMap((path) => /^.*\/pack-[0-9a-f]+(?=\.\w+$)/s.exec(path) ?? []);
  const present = new Set(paths);
  return packs.some((pack) => !present.has(`${pack}.pack`) || !present.has(`${pack}.idx`));
}
