// Removes files without losing a write that races with it. Each is first moved aside, where nothing can open it anew.
// It goes only if no process still has it open and it is still as it was checked, and otherwise it is moved back.

import fs from 'node:fs';
import { bestEffort, CrError, codeOf, isAbsence, isExpected, type Omission, reasonOf } from '../../base/errors.ts';
import { needsBreak, takeBreak } from '../../base/event-loop.ts';
import { namesIn, PRIVATE_DIR, removeEmptyFolder, removeFile, removeTree, rename } from '../../base/files.ts';
import { isAtOrUnder, OWN_PREFIX, onDisk, parentOf } from '../../base/names.ts';
import { allVersions } from '../../snapshot/browse/compare.ts';
import type { LiveEntry } from '../../snapshot/live-entry.ts';
import { MARKER_NAME, readMarker } from '../../snapshot/marker.ts';
import { lookAt } from '../../snapshot/restore/live-content.ts';
import { moveWithoutReplacing, withWritable } from '../../snapshot/restore/staging.ts';
import { scan } from '../../snapshot/scan.ts';
import { sidecarsOf } from '../../snapshot/units.ts';
import type { History } from '../../store/history.ts';
import { readManifests } from '../../store/manifest.ts';
import { type FreePlan, type IsSaved, removesAnything, unitNamer } from './plan.ts';

const asideOf = (folder: string): string => `${folder}/${OWN_PREFIX}freeing`;

const isFile = ({ type }: LiveEntry): boolean => type !== 'dir';

export const filesAside = async (folder: string): Promise<LiveEntry[]> =>
  fs.existsSync(asideOf(folder)) ? (await scan(asideOf(folder))).found.filter(isFile) : [];

const changed = (path: string): Omission => ({ path, reason: 'it changed after it was checked', harmless: true });

/** Why a whole folder stays. */
export type Obstacle = Omit<Omission, 'path'>;

/** `findObstacle` is asked once the files are aside. If it finds one, they all return. */
export async function remove(
  plan: FreePlan,
  findObstacle: () => Promise<Obstacle | undefined>,
): Promise<{ removed: LiveEntry[]; left: Omission[] }> {
  const { folder, units, emptied } = plan;
  const left: Omission[] = [];
  const holdsOthers = (): boolean => namesIn(folder).some((name) => !name.startsWith(OWN_PREFIX));
  if (!removesAnything(plan) && holdsOthers()) return { removed: [], left };
  // Without its marker, whatever a folder lacks counts as wiped, and never as deleted.
  dropMarker(folder);
  const moved = new Map<string, LiveEntry>();
  for (const [name, unit] of units) {
    if (needsBreak()) await takeBreak();
    const omission = moveAside(folder, name, unit);
    if (omission) left.push(omission);
    for (const live of omission ? [] : unit) moved.set(live.path, live);
    // A save that runs beside this one may have planted another.
    dropMarker(folder);
  }

  const obstacle = moved.size > 0 ? await findObstacle() : undefined;
  const { removed, returned } = await settle(
    folder,
    async (live) => !obstacle && isAsChecked(moved.get(live.path), live),
  );
  if (obstacle) return { removed, left: [{ path: '', ...obstacle }] };
  for (const path of emptied)
    bestEffort(() =>
      withWritable(onDisk(`${folder}/${parentOf(path)}`), () => removeEmptyFolder(onDisk(`${folder}/${path}`))),
    );
  dropMarker(folder);
  bestEffort(() => removeEmptyFolder(folder));
  return { removed, left: left.concat(returned.map(changed)) };
}

/**
 * What a killed run had moved aside goes if it is a saved version, and returns to its place if it is not. Returns what
 * went. The caller must hold the session's lock.
 */
export async function finishRemoval(history: History, folder: string): Promise<LiveEntry[]> {
  if (!fs.existsSync(asideOf(folder))) return [];
  const keyOf = ({ path, size, mtime }: Pick<LiveEntry, 'path' | 'size' | 'mtime'>): string =>
    `${size}/${mtime}/${path}`;
  const versions = await allVersions(history, readManifests(history.sessionStore));
  const byKey = new Map(versions.map((version) => [keyOf(version), version]));
  const { removed } = await settle(folder, async (live) => {
    const version = byKey.get(keyOf(live));
    return version !== undefined && (await history.isIntact(version));
  });
  return removed;
}

function dropMarker(folder: string): void {
  if (readMarker(folder)) removeFile(`${folder}/${MARKER_NAME}`);
}

/** Leaves out the ctime, since moving a file changes it, for all the file's names. */
const isAsChecked = (checked: LiveEntry | undefined, now: LiveEntry | undefined): boolean =>
  checked !== undefined &&
  checked.inode === now?.inode &&
  checked.size === now.size &&
  checked.mtime === now.mtime &&
  checked.mode === now.mode;

/** The sidecars that are there now, also one that is never saved. */
const sidecarsIn = (root: string, database: string): string[] =>
  sidecarsOf(database).filter((path) => lookAt(root, path));

/** Returns why the unit stays, if it does. */
function moveAside(folder: string, name: string, unit: LiveEntry[]): Omission | undefined {
  const isUntouched = (live: LiveEntry): boolean => {
    const now = lookAt(folder, live.path);
    return isAsChecked(live, now) && (live.hardlink !== undefined || live.ctime === now?.ctime);
  };
  try {
    if (!unit.every(isUntouched)) return changed(name);
    // A folder goes in one step. A database goes before its sidecars, so that it is never there without them.
    const hasSidecars = unit.some(({ path }) => !isAtOrUnder(path, name));
    const isThere = !hasSidecars || lookAt(folder, name);
    const paths = [...(isThere ? [name] : []), ...(hasSidecars ? sidecarsIn(folder, name) : [])];
    fs.mkdirSync(onDisk(`${asideOf(folder)}/${parentOf(name)}`), PRIVATE_DIR);
    withWritable(onDisk(`${folder}/${parentOf(name)}`), () => {
      for (const path of paths) rename(onDisk(`${folder}/${path}`), onDisk(`${asideOf(folder)}/${path}`));
    });
    return undefined;
  } catch (error) {
    if (!isExpected(error)) throw error;
    return isAbsence(error) ? changed(name) : { path: name, reason: reasonOf(error) };
  }
}

/** Empties the place aside: a unit is removed if all of it is saved, and is otherwise returned whole. */
async function settle(folder: string, isSaved: IsSaved): Promise<{ removed: LiveEntry[]; returned: string[] }> {
  const aside = asideOf(folder);
  if (!fs.existsSync(aside)) return { removed: [], returned: [] };
  const { found, skipped, unknown } = await scan(aside);
  if (unknown.has('')) throw new CrError(`${aside} cannot be read: ${skipped[0]?.reason}`);
  const files = found.filter(isFile);
  const unitOf = unitNamer(found);
  const unsaved = new Set([...unknown].map(unitOf));
  for (const live of files) if (!(await isSaved(live))) unsaved.add(unitOf(live.path));
  for (const name of unsaved) {
    const to = freeName(folder, name);
    const sidecars = bestEffort(() => sidecarsIn(aside, name)) ?? [];
    for (const path of [...sidecars, name]) moveBack(folder, path, to + path.slice(name.length));
  }
  removeTree(aside);
  return { removed: files.filter(({ path }) => !unsaved.has(unitOf(path))), returned: [...unsaved] };
}

/** If something new has taken its place meanwhile, both are kept. */
const freeName = (folder: string, path: string): string =>
  lookAt(folder, path) ? freeName(folder, `${path}.before-free`) : path;

function moveBack(folder: string, path: string, to: string): void {
  const live = lookAt(asideOf(folder), path);
  if (!live) return;
  const [source, target] = [onDisk(`${asideOf(folder)}/${path}`), onDisk(`${folder}/${to}`)];
  const parent = onDisk(`${folder}/${parentOf(path)}`);
  fs.mkdirSync(parent, PRIVATE_DIR);
  try {
    withWritable(parent, () =>
      live.type === 'dir' ? rename(source, target) : moveWithoutReplacing(live, source, target),
    );
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
    moveBack(folder, path, freeName(folder, to));
  }
}
