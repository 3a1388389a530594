import { addTo } from '../../../base/lists.ts';
import { type Entry, folderEntry, isCurrent, obstacleFinder } from '../../../store/entry.ts';
import { asDeleted, asStale, changedAt, isWorthKeeping } from './versions.ts';

/**
 * Leaves no current path beneath a file or a link, as can happen when a session has several folders, or a wiped folder's
 * name is taken. The side that `isFresh` wins, or else the newer. The other counts as deleted, and so stays in history.
 */
export function resolveKinds(entries: Entry[], now: number, isFresh: (path: string) => boolean) {
  const tree = entries.filter(isCurrent);
  const obstacleTo = obstacleFinder(tree);
  const beneath = new Map<Entry, Entry[]>();
  for (const entry of tree) {
    const obstacle = obstacleTo(entry.path);
    if (obstacle) addTo(beneath, obstacle, entry);
  }
  const outvoted: string[] = [];
  if (beneath.size === 0) return { entries, outvoted };

  const losers = new Set<Entry>();
  const reopened = new Set<string>();
  for (const [obstacle, children] of beneath) {
    const fresh = children.filter(({ path }) => isFresh(path));
    const givesWay = fresh.some((child) => !isFresh(obstacle.path) || changedAt(child) > changedAt(obstacle));
    if (fresh.length > 0) outvoted.push(obstacle.path);
    if (givesWay) reopened.add(obstacle.path);
    for (const loser of givesWay ? [obstacle] : children) losers.add(loser);
  }
  const isReopened = ({ path, type }: Entry): boolean => type === 'dir' && reopened.has(path);
  const folders = [...reopened].map((path): Entry => {
    const held = entries.filter((entry) => isReopened(entry) && entry.path === path);
    return { ...(held[0] ?? folderEntry(path)), seen: held.flatMap(({ seen }) => seen), state: undefined };
  });
  const rest = entries
    .filter((entry) => !isReopened(entry))
    .flatMap((entry) => (losers.has(entry) ? [asStale(entry), asDeleted(entry, now)].filter(isWorthKeeping) : entry));
  const again: { entries: Entry[]; outvoted: string[] } = resolveKinds([...rest, ...folders], now, isFresh);
  return { entries: again.entries, outvoted: [...outvoted, ...again.outvoted] };
}
