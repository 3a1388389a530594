// The first step of a save: what is on disk, and how that differs from the listing. It writes nothing.
import type { Config } from '../../base/config.ts';
import type { Omission } from '../../base/errors.ts';
import { ATTACHED_FOLDER, type Entry, isCurrent, isLostFrom, sightingIn } from '../../store/entry.ts';
import { folderAt, type LiveFolder, nextFolderId } from '../../store/manifest.ts';
import { addStamps, stampOf } from '../../store/part.ts';
import { isUnchanged, type LiveEntry } from '../live-entry.ts';
import { hasItsMarker, readMarker } from '../marker.ts';
import { exclusion, type IsExcluded, type Scan, type ScanOptions, scanScope } from '../scan.ts';
import { covers, Scope, startsAtTop } from '../scope.ts';
import { Source } from '../source.ts';
import type { SaveBase } from './open-base.ts';
import type { Subject } from './request.ts';

/** Something live that is new, or not as it was saved. */
export interface Change {
  live: LiveEntry;
  /** The version that this folder last held. */
  held: Entry | undefined;
  current: Entry | undefined;
}

/** A live folder, or the attached files taken together. */
export interface Place {
  source: Source;
  /** As the last snapshot knew it. */
  folder: LiveFolder;
  isNew: boolean;
}

/** One look at one place. */
export interface Survey extends Place, Omit<Scan, 'found'> {
  scope: Scope;
  /** The marker's stamp, if the same one was there before and after the scan. */
  marker: string | undefined;
  isExcluded: IsExcluded | undefined;
  scanned: number;
  changes: Change[];
  /** What it held, and no longer does. */
  absent: Entry[];
}

export interface SurveyOptions extends Pick<ScanOptions, 'treeSize' | 'onFolder' | 'signal'> {
  config: Config;
  scope?: Scope;
}

export const UNCHECKED: Omission = {
  path: '.',
  reason: 'the save was stopped before it had checked every folder for changes',
};

export const isAttachedPlace = ({ folder }: Place): boolean => folder.id === ATTACHED_FOLDER;

/** A place that was never saved is left out until it holds more than empty top folders. */
export async function surveyAll(
  base: SaveBase,
  { dirs, mounts }: Pick<Subject, 'dirs' | 'mounts'>,
  options: SurveyOptions,
): Promise<Survey[]> {
  const { manifest } = base.head;
  let nextId = nextFolderId(manifest);
  const surveys: Survey[] = [];
  for (const dir of [...new Set(dirs)].sort()) {
    const folder = folderAt(manifest, dir);
    if (!folder && !startsAtTop(options)) continue;
    const place = { source: new Source(dir), folder: folder ?? { id: nextId, dir, held: 0, lost: 0 }, isNew: !folder };
    // A new marker vouches for all that the folder holds, so until there is one, no tree may go unseen.
    const isInDoubt = folder?.held && startsAtTop(options) && !hasItsMarker(folder);
    const looked = await survey(
      base,
      place,
      isInDoubt ? { ...options, scope: undefined, treeSize: undefined } : options,
    );
    const hasContent = (): boolean =>
      looked.unknown.size + looked.trees.length > 0 ||
      looked.changes.some(({ live }) => live.type !== 'dir' || live.path.includes('/'));
    if (!folder && !hasContent()) continue;
    if (!folder) nextId++;
    surveys.push(looked);
  }
  if (!mounts) return surveys;
  const folder = { id: ATTACHED_FOLDER, dir: '', held: 0, lost: 0 };
  const attached = await survey(base, { source: new Source(mounts), folder, isNew: false }, options);
  const isEmpty = attached.trees.length === 0 && attached.changes.every(({ live }) => live.type === 'dir');
  return isEmpty && !manifest && surveys.length === 0 ? [] : [...surveys, attached];
}

export async function survey(
  base: Pick<SaveBase, 'listing' | 'damaged'>,
  place: Place,
  { config, scope = new Scope(), treeSize, onFolder, signal }: SurveyOptions,
): Promise<Survey> {
  const { source, folder, isNew } = place;
  const isExcluded = await exclusion(config.exclude);
  const lookAtMarker = (): string | undefined => (isAttachedPlace(place) ? undefined : readMarker(folder.dir));
  const before = lookAtMarker();
  const most = 2 * config.maxEntries + 1000;
  const { found, ...scan } = await scanScope(source, scope, { most, isExcluded, treeSize, onFolder, signal });
  // A scan that was stopped says nothing, and what it found would not be read anyway.
  if (signal?.aborted) {
    const nothing = { scope: new Scope([]), marker: undefined, scanned: 0, changes: [], absent: [], trees: [] };
    return { source, folder, isNew, ...scan, ...nothing, isExcluded, unknown: new Set(['']), skipped: [UNCHECKED] };
  }
  const marker = before && before === lookAtMarker() ? before : undefined;
  const seen = scope.without(scan.trees);
  const differences = await compare(base, folder.id, found, seen, scan.unknown);
  return { source, folder, isNew, ...scan, scope: seen, marker, isExcluded, scanned: found.length, ...differences };
}

/** Reads only the parts of the listing whose stamp is not that of the live entries. */
async function compare(
  { listing, damaged }: Pick<SaveBase, 'listing' | 'damaged'>,
  folder: number,
  found: LiveEntry[],
  scope: Scope,
  unknown: Set<string>,
): Promise<Pick<Survey, 'changes' | 'absent'>> {
  const byPart = new Map([...scope.partsOf(listing)].map((index) => [index, [] as LiveEntry[]]));
  for (const live of found) byPart.get(listing.indexOf(live.path))?.push(live);
  const changes: Change[] = [];
  const absent: Entry[] = [];
  for (const [index, lives] of byPart) {
    const summary = listing.parts[index]?.summary;
    const stamp = lives.reduce((total, live) => addStamps(total, stampOf(live, live.ctime, live.inode)), 0);
    if (summary && !damaged && !listing.problems.has(index) && stamp === (summary.folders[folder]?.[2] ?? 0)) continue;
    const [helds, currents] = [new Map<string, Entry>(), new Map<string, Entry>()];
    for (const entry of await listing.load(index)) {
      if (sightingIn(entry, folder)) helds.set(entry.path, entry);
      if (isCurrent(entry)) currents.set(entry.path, entry);
    }
    for (const live of lives) {
      const held = helds.get(live.path);
      helds.delete(live.path);
      const isSettled = held && !held.writing && !held.chunks.some((id) => damaged?.has(id));
      if (!isSettled || !isUnchanged(live, held, folder))
        changes.push({ live, held, current: currents.get(live.path) });
    }
    for (const [path, entry] of helds) {
      if (!isLostFrom(entry, folder) && scope.has(path) && !covers(unknown, path)) absent.push(entry);
    }
  }
  return { changes, absent };
}
