// What a snapshot says of each live folder: its marker, its last wipe, and the deletions that are still in doubt.
import type { Doubt, LiveFolder } from '../../../store/manifest.ts';
import { birthOf } from '../../marker.ts';
import { isRecent, QUIET_MS } from '../judge.ts';
import type { Rules } from '../request.ts';

const MAX_VACANT_FOLDERS = 4;

/** A change to one folder's state. It holds only while the folder's marker is the one that the save started from. */
export interface FolderUpdate {
  before: LiveFolder;
  isNew: boolean;
  after: Partial<LiveFolder>;
}

/** The folder's doubt once more has vanished from it. */
export function doubtAfter({ dir, doubt }: LiveFolder, now: number, { run, maxUnseenMs = 0 }: Rules): Doubt {
  const id = isRecent(doubt, now, QUIET_MS + maxUnseenMs) ? doubt.id : Math.floor(Math.random() * 2 ** 31);
  return { id, latest: now, run, birth: birthOf(dir) ?? '' };
}

/** Undefined if another writer has changed what the updates rest on. */
export function applyUpdates(known: LiveFolder[], updates: FolderUpdate[]): LiveFolder[] | undefined {
  const folders = new Map(known.map((folder) => [folder.id, folder]));
  for (const { before, isNew, after } of updates) {
    const rival = known.find(({ id, dir }) => id === before.id || dir === before.dir);
    const isAsSeen = rival?.id === before.id && rival.dir === before.dir && rival.marker === before.marker;
    if (isNew ? rival : !isAsSeen) return undefined;
    folders.set(before.id, { ...(rival ?? before), ...after });
  }
  return [...folders.values()];
}

/** The first stays first, and those with new work go last, which makes them the latest for a resume to refill. */
export function inOrderOfWork(folders: LiveFolder[], worked: Set<number>): LiveFolder[] {
  const rankOf = ({ id }: LiveFolder): number => Number(worked.has(id));
  return [...folders.slice(0, 1), ...folders.slice(1).sort((a, b) => rankOf(a) - rankOf(b))];
}

/** A session that gets a new temp folder each day must not remember them all. The first stays: it is the project's own. */
export function withoutOldVacancies(folders: LiveFolder[], updates: FolderUpdate[]): LiveFolder[] {
  const isVacant = ({ id, held, lost, marker }: LiveFolder): boolean =>
    !updates.some(({ before }) => before.id === id) || (held === 0 && lost > 0 && !marker);
  const dropped = folders.slice(1).filter(isVacant).slice(0, -MAX_VACANT_FOLDERS);
  return folders.filter((folder) => !dropped.includes(folder));
}
