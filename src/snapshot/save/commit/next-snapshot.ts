// From the newest snapshot and a batch of observations to the snapshot after it.
import { clock } from '../../../base/clock.ts';
import type { Config } from '../../../base/config.ts';
import { byPath, parentOf } from '../../../base/names.ts';
import { MINUTE } from '../../../base/units.ts';
import type { Fields } from '../../../store/draft.ts';
import { ATTACHED_FOLDER, type Entry, isAttached, isCurrent, sightingIn, totalsOf } from '../../../store/entry.ts';
import type { LiveFolder } from '../../../store/manifest.ts';
import type { PartedListing } from '../../../store/parted-listing.ts';
import { OvertakenError } from '../../../store/publish.ts';
import type { Saved } from '../../../store/recency.ts';
import { expiredAmong, hasExpired, isLargeDrop, MOST_DROPS } from '../../../store/retention.ts';
import { isInDoubt, isRecent } from '../judge.ts';
import type { Rules } from '../request.ts';
import { applyUpdates, doubtAfter, type FolderUpdate, inOrderOfWork, withoutOldVacancies } from './folders.ts';
import { keepFolders, type Observation, reconcile } from './reconcile.ts';
import { resolveUnits } from './resolve-units.ts';

export interface CommitSettings extends Rules {
  config: Config;
  /** Unset keeps the parent's. */
  about?: object;
  /** The save knows of all the session's live folders, and may forget vacant ones. */
  knowsAllFolders?: boolean;
}

/** Snapshots that thinning must keep: for good, or for as long as one before a large drop. */
export interface Kept {
  pinned: Set<number>;
  drops: Set<number>;
}

/** An agent that never stops deleting always has deletions in doubt, so the expired ones are looked for this often anyway. */
const COMMITS_BETWEEN_EXPIRIES = 64;

/** Throws OvertakenError if other commits have changed what a batch relies on: the paths it saw, or the chunks it reuses. */
export async function assertStillTrue(
  listing: PartedListing,
  observations: Observation[],
  reused: Map<string, string>,
): Promise<void> {
  const indices = new Set(
    [...observations.map(({ entry }) => entry.path), ...reused.values()].map((path) => listing.indexOf(path)),
  );
  const entries = await listing.entriesOf(indices);
  const named = new Set(reused.size > 0 ? entries.flatMap(({ chunks }) => chunks) : []);
  const sightings = new Map(
    entries.flatMap(({ path, seen }) => seen.map((sighting) => [`${sighting[0]}/${path}`, String(sighting)])),
  );
  const isOutdated = ({ kind, folder, entry, held }: Observation): boolean =>
    kind !== 'revived' &&
    kind !== 'superseded' &&
    sightings.get(`${folder}/${entry.path}`) !== (held && String(sightingIn(held, folder)));
  if ([...reused.keys()].some((id) => !named.has(id)) || observations.some(isOutdated)) throw new OvertakenError();
}

export async function nextSnapshot(
  listing: PartedListing,
  observations: Observation[],
  updates: FolderUpdate[],
  settings: CommitSettings,
  number: number,
  keep: Kept,
) {
  const { cause, run, about } = settings;
  const parent = listing.manifest;
  const now = clock.now();
  const { folders, doubts } = nextFolders(parent?.homes ?? [], observations, updates, settings, now);
  const openDoubts = folders.flatMap(({ doubt }) => (isRecent(doubt, now, MINUTE) ? doubt : []));
  const expires =
    (openDoubts.length === 0 || number % COMMITS_BETWEEN_EXPIRIES === 0) && hasExpired(listing.parts, now);
  const kept = new Set([ATTACHED_FOLDER, ...folders.map(({ id }) => id)]);

  const indices = affectedParts(listing, observations, kept, expires);
  const before = await listing.entriesOf(indices);
  const { entries, outvoted } = resolveUnits(before, observations, reconcile(before, observations, now, doubts), now);
  const isExpirable = (entry: Entry): boolean =>
    entry.state === 'deleted' && !openDoubts.some((doubt) => isInDoubt(entry, doubt));
  const expired = expiredAmong(expires ? entries.filter(isExpirable) : [], now);
  const after = keepFolders(
    entries.filter((entry) => !expired.has(entry)),
    kept,
  ).sort(byPath);

  const pinned = [...(parent?.pinned ?? []), ...keep.pinned, ...(outvoted.length > 0 ? [number] : [])];
  const dropped = new Set([...(parent?.drops ?? []), ...keep.drops]);
  if (parent && isLargeDrop(parent, totalsAfter(parent, before, after))) dropped.add(parent.number);
  const drops = dropped.size > 0 ? [...dropped].slice(-MOST_DROPS) : undefined;
  const saved = cause === 'restore' && parent ? 'nothing' : savedBy(observations);
  const fields: Fields = { cause, run, ...(about && { about }), homes: folders, pinned, drops, saved };
  return { stretches: await listing.spliced(indices, after), fields, outvoted };
}

function nextFolders(
  known: LiveFolder[],
  observations: Observation[],
  updates: FolderUpdate[],
  settings: CommitSettings,
  now: number,
) {
  const updated = applyUpdates(known, updates);
  if (!updated) throw new OvertakenError();
  const having = (wanted: Observation['kind']) =>
    new Set(observations.filter(({ kind }) => kind === wanted).map(({ folder }) => folder));
  const [deleting, losing] = [having('deleted'), having('lost')];
  const doubts = new Map<number, number>();
  const folders = inOrderOfWork(updated, having('seen')).map((folder) => {
    const hasVanishings = deleting.has(folder.id) || (losing.has(folder.id) && folder.doubt);
    if (!hasVanishings || !folder.marker || settings.settlesDeletions) return folder;
    const doubt = doubtAfter(folder, now, settings);
    doubts.set(folder.id, doubt.id);
    return { ...folder, doubt };
  });
  return { folders: settings.knowsAllFolders ? withoutOldVacancies(folders, updates) : folders, doubts };
}

/** The parts that have an observed path or unit, whatever it could be in the way of, or something that is due to go. */
function affectedParts(
  listing: PartedListing,
  observations: Observation[],
  kept: Set<number>,
  expires: boolean,
): Set<number> {
  const indices = new Set(listing.problems.keys());
  const above = new Set<string>();
  for (const unit of new Set(observations.flatMap(({ unit }) => unit?.name ?? [])))
    listing.addIndicesAround(unit, indices);
  for (const { entry } of observations) {
    if (entry.type === 'dir') indices.add(listing.indexOf(entry.path));
    else listing.addIndicesAround(entry.path, indices);
    above.add(parentOf(entry.path));
  }
  for (const path of above) {
    if (path) indices.add(listing.indexOf(path));
    above.add(parentOf(path));
  }
  for (const [index, { summary }] of listing.parts.entries()) {
    const namesDroppedFolder = Object.keys(summary?.folders ?? {}).some((id) => !kept.has(Number(id)));
    if (!summary || summary.displaced || namesDroppedFolder || (expires && summary.deleted)) indices.add(index);
  }
  return indices;
}

function totalsAfter(parent: { files: number; bytes: number }, before: Entry[], after: Entry[]) {
  const totals = (entries: Entry[]) => totalsOf(entries.filter((entry) => isCurrent(entry) && !isAttached(entry.path)));
  const [was, is] = [totals(before), totals(after)];
  return { files: parent.files - was.files + is.files, bytes: parent.bytes - was.bytes + is.bytes };
}

function savedBy(observations: Observation[]): Saved {
  const news = observations.filter(({ kind }) => kind !== 'lost' && kind !== 'revived');
  return news.some(({ folder }) => folder !== ATTACHED_FOLDER) ? 'files' : news.length > 0 ? 'attached' : 'nothing';
}
