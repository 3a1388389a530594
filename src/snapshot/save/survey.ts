// The first step of a save: what is on disk, and how that differs from the listing. It writes nothing.
import type { Config } from '../../base/config.ts';
import type { Omission } from '../../base/errors.ts';
import { readableNamesIn } from '../../base/files.ts';
import { parentOf } from '../../base/names.ts';
import { ATTACHED_FOLDER, type Entry, isCurrent, isLostFrom, sightingIn } from '../../store/entry.ts';
import { folderAt, type LiveFolder, type Manifest, nextFolderId } from '../../store/manifest.ts';
import { addStamps, stampOf } from '../../store/part.ts';
import { type Change, isUnchanged, type LiveEntry } from '../live-entry.ts';
import { hasItsMarker, readMarker } from '../marker.ts';
import { exclusion, type IsExcluded, nothingKnown, type Scan, type ScanOptions, scanScope } from '../scan.ts';
import { liesIn, Scope, startsAtTop } from '../scope.ts';
import { Source } from '../source.ts';
import { fileOfLog, type Known, logsOf } from '../units.ts';
import type { SaveBase } from './open-base.ts';
import type { Session } from './request.ts';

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

export interface SurveyOptions extends Pick<ScanOptions, 'treeSize' | 'onFolder' | 'signal' | 'known'> {
  config: Config;
  scope?: Scope;
}

export const UNCHECKED: Omission = {
  path: '.',
  reason: 'the save was stopped before it had checked every folder for changes',
};

export const isAttachedPlace = ({ folder }: Place): boolean => folder.id === ATTACHED_FOLDER;

export function placeAt(manifest: Manifest | undefined, dir: string, newId = nextFolderId(manifest)): Place {
  const folder = folderAt(manifest, dir);
  return { source: new Source(dir), folder: folder ?? { id: newId, dir, held: 0, lost: 0 }, isNew: !folder };
}

/** A place that was never saved is left out until it holds more than empty top folders. */
export async function surveyAll(
  base: SaveBase,
  { dirs, mounts }: Pick<Session, 'dirs' | 'mounts'>,
  options: SurveyOptions,
): Promise<Survey[]> {
  const { manifest } = base.head;
  let nextId = nextFolderId(manifest);
  const surveys: Survey[] = [];
  for (const dir of [...new Set(dirs)].sort()) {
    const place = placeAt(manifest, dir, nextId);
    const { folder, isNew } = place;
    if (isNew && !startsAtTop(options)) continue;
    // A new marker vouches for all that the folder holds, so until there is one, no tree may go unseen.
    const isInDoubt = folder.held > 0 && startsAtTop(options) && !hasItsMarker(folder);
    const reach = isInDoubt ? { scope: undefined, treeSize: undefined } : widenedToUnits(place.source, options.scope);
    const looked = await survey(base, place, { ...options, ...reach });
    const hasContent = (): boolean =>
      looked.unknown.size + looked.trees.length > 0 ||
      looked.changes.some(({ type, path }) => type !== 'dir' || path.includes('/'));
    if (isNew && !hasContent()) continue;
    if (isNew) nextId++;
    surveys.push(looked);
  }
  if (!mounts) return surveys;
  const folder = { id: ATTACHED_FOLDER, dir: '', held: 0, lost: 0 };
  const source = new Source(mounts);
  const attached = await survey(
    base,
    { source, folder, isNew: false },
    { ...options, ...widenedToUnits(source, options.scope) },
  );
  const isEmpty = attached.trees.length === 0 && attached.changes.every(({ type }) => type === 'dir');
  return isEmpty && !manifest && surveys.length === 0 ? [] : [...surveys, attached];
}

/** Widens a scope that would cut through a unit. */
function widenedToUnits(source: Source, scope = new Scope()): { scope: Scope; known?: Known } {
  if (scope.startsAtTop) return { scope };
  const known = nothingKnown(source);
  const above = new Set([...scope.only].map(parentOf));
  for (const folder of above) {
    if (folder === '' || !source.mountOf(folder)) continue;
    for (const name of readableNamesIn(source.fileOf(folder))) known.add(folder, name);
    above.add(parentOf(folder));
  }
  // A log that has just gone is in no folder's names, so any path may be a database.
  const widen = (path: string): string[] => {
    const file = fileOfLog(path) ?? path;
    return [known.folderAround(path)?.name ?? [file, ...logsOf(file)]].flat();
  };
  return { scope: new Scope([...scope.only].flatMap(widen), scope.except), known };
}

export async function survey(
  base: Pick<SaveBase, 'listing' | 'damaged'>,
  place: Place,
  { config, scope = new Scope(), treeSize, onFolder, signal, known }: SurveyOptions,
): Promise<Survey> {
  const { source, folder, isNew } = place;
  const isExcluded = await exclusion(config.exclude);
  const lookAtMarker = (): string | undefined => (isAttachedPlace(place) ? undefined : readMarker(folder.dir));
  const before = lookAtMarker();
  const most = 2 * config.maxEntries + 1000;
  const { found, ...scan } = await scanScope(source, scope, { most, isExcluded, treeSize, onFolder, signal, known });
  // A scan that was stopped says nothing, and what it found would not be read anyway.
  if (signal?.aborted) return { ...emptySurvey(place), isExcluded, unknown: new Set(['']), skipped: [UNCHECKED] };
  const marker = before && before === lookAtMarker() ? before : undefined;
  const seen = scope.without(scan.trees);
  const { lost, ...differences } = await compare(base, folder.id, found, seen, scan.unknown);
  // A log that has gone still shows that its database is one.
  for (const { path } of differences.absent.concat(lost)) scan.known.addPath(path);
  return { source, folder, isNew, ...scan, scope: seen, marker, isExcluded, scanned: found.length, ...differences };
}

/** One that has looked at nothing. */
export const emptySurvey = ({ source, folder, isNew }: Place): Survey => ({
  ...{ source, folder, isNew, scope: new Scope([]), marker: undefined, isExcluded: undefined },
  ...{ scanned: 0, changes: [], absent: [], trees: [], skipped: [], unknown: new Set() },
  ...{ isShaky: false, known: nothingKnown(source), oldestUse: Infinity },
});

/** Reads only the parts of the listing whose stamp is not that of the live entries. */
async function compare(
  { listing, damaged }: Pick<SaveBase, 'listing' | 'damaged'>,
  folder: number,
  found: LiveEntry[],
  scope: Scope,
  unknown: Set<string>,
): Promise<Pick<Survey, 'changes' | 'absent'> & { lost: Entry[] }> {
  const byPart = new Map([...scope.partsOf(listing)].map((index) => [index, [] as LiveEntry[]]));
  for (const live of found) byPart.get(listing.indexOf(live.path))?.push(live);
  const changes: Change[] = [];
  const absent: Entry[] = [];
  const lost: Entry[] = [];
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
      if (isSettled && isUnchanged(live, held, folder)) continue;
      const current = currents.get(live.path);
      changes.push(held || current ? { ...live, held, current } : live);
    }
    for (const [path, entry] of helds) {
      if (isLostFrom(entry, folder)) lost.push(entry);
      else if (scope.has(path) && !liesIn(unknown, path)) absent.push(entry);
    }
  }
  return { changes, absent, lost };
}
