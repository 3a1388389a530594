// Records what a restore has put in a live folder, so that the next save need not read it and can tell a deletion from a gap.

import type { Config } from '../../base/config.ts';
import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { byPath, onDisk } from '../../base/names.ts';
import { amend, withPin } from '../../store/amend.ts';
import { retryIfOvertaken } from '../../store/draft.ts';
import {
  ATTACHED_FOLDER,
  type Entry,
  isCurrent,
  isHeldBy,
  isSpare,
  type Sighting,
  sameVersion,
  sightingIn,
} from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { folderAt, type Manifest, nextFolderId } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { DISTRUSTED, describe, entryOf, isUnchanged } from '../live-entry.ts';
import { readMarker } from '../marker.ts';
import { readEntry, UnreadError } from '../read-entry.ts';
import type { Placed } from '../restore/plan.ts';
import { Batches } from './commit/batches.ts';
import { type Observation, observeAbsences, reconcile } from './commit/reconcile.ts';
import type { FolderUpdate } from './folder-state.ts';
import { openBase, type SaveBase } from './open-base.ts';

export const recordPlaced = (
  sessionStore: SessionStore,
  dir: string,
  placed: Placed[],
  {
    config,
    aboutAfter,
    history,
  }: { config: Config; history?: History; aboutAfter(parent: Manifest | undefined): object },
): Promise<void> =>
  retryIfOvertaken(async () => {
    // The restore lends the listing that it has read, unless that is another session's.
    history?.data.release();
    const base = await openBase(sessionStore, history?.sessionStore.dir === sessionStore.dir ? history : undefined);
    const parent = base.head.manifest;
    const update = updateOf(parent, dir);
    if (update.isNew && placed.length === 0) return;
    const folder = update.before.id;
    const { lost, mayBeStubs } = await lookAtTheRest(base, update, new Set(placed.map(({ entry }) => entry.path)));
    const batches = new Batches(base, [update], {
      cause: 'restore',
      config,
      about: aboutAfter(parent),
      pinsParent: false,
    });
    try {
      batches.add(observeAbsences('lost', folder, lost));
      let mustPin = lost.length > 0 || mayBeStubs;
      const pin = (newest: Manifest | undefined) =>
        mustPin && parent ? { pinned: withPin(newest, parent.number) } : {};
      for (const { entry, live } of placed.toSorted((a, b) => byPath(a.entry, b.entry))) {
        if (batches.isDue(false)) {
          await batches.commit(pin);
          batches.forgetReusable();
        }
        const versions = await batches.listing.versionsOf(entry.path);
        const held = versions.find((version) => sightingIn(version, folder));
        const current = versions.find(isCurrent);
        // Old versions become current here, and spare copies will soon go. Neither must be the end of the others.
        mustPin ||=
          versions.some((version) => isSpare(version) || version.state === 'deleted') ||
          (current !== undefined && entry.type !== 'dir' && !sameVersion(current, entry));
        if (held && held === current && isUnchanged(live, held, folder)) continue;
        batches.draft.mayReuse(versions);
        const restored = await entryFor(batches, dir, folder, { entry, live });
        if (restored) batches.add([{ kind: 'restored', folder, entry: restored, held }]);
      }
      if (batches.hasNews) await batches.commit(pin);
    } finally {
      batches.abandon();
    }
  });

/** For attached files that came from another machine. With their new times they are read again, but as this side's copies. */
export async function recordAttached(sessionStore: SessionStore, placed: Entry[], config: Config): Promise<void> {
  const byName = new Map(placed.map((entry) => [entry.path, entry]));
  await amend(sessionStore, config, async ({ entries }) => {
    const observations = entries
      .filter(
        (entry) => isCurrent(entry) && byName.has(entry.path) && sameVersion(entry, byName.get(entry.path) as Entry),
      )
      .map((entry): Observation => {
        const seen: Sighting[] = [[ATTACHED_FOLDER, 0, DISTRUSTED]];
        return { kind: 'restored', folder: ATTACHED_FOLDER, entry: { ...entry, seen } };
      });
    if (observations.length === 0) return undefined;
    return { entries: reconcile(entries, observations, Date.now(), new Map()).entries, fields: { cause: 'restore' } };
  });
}

/** The restore planted the marker before it wrote anything, so the marker vouches for all that is recorded here. */
function updateOf(parent: Manifest | undefined, dir: string): FolderUpdate {
  const folder = folderAt(parent, dir);
  const before = folder ?? { id: nextFolderId(parent), dir, held: 0, lost: 0 };
  const marker = readMarker(dir);
  const after = {
    ...(marker !== before.marker && { marker, doubt: undefined }),
    ...(before.wipedAt && { wipedAt: undefined }),
  };
  return { before, isNew: !folder, after };
}

/** What the folder held and has not got back is lost. Under a new marker, it would pass for deleted. */
async function lookAtTheRest({ listing }: SaveBase, { before: { id, dir }, after }: FolderUpdate, placed: Set<string>) {
  const lost: Entry[] = [];
  let mayBeStubs = false;
  for (const [index, { summary }] of listing.parts.entries()) {
    if (summary && !summary.folders[id]?.[0]) continue;
    for (const entry of await listing.load(index)) {
      if (placed.has(entry.path) || !isHeldBy(entry, id)) continue;
      const stats = bestEffort(() => lstatIfPresent(onDisk(`${dir}/${entry.path}`)));
      const live = stats && describe(entry.path, stats);
      if (!live) lost.push(entry);
      else mayBeStubs ||= 'marker' in after && entry.type === 'file' && !isUnchanged(live, entry, id);
    }
    listing.unload(index);
  }
  return { lost, mayBeStubs };
}

/** A version from history or from another session is read again, since only the newest snapshot's chunks may be reused. */
async function entryFor(
  batches: Batches,
  dir: string,
  folder: number,
  { entry, live }: Placed,
): Promise<Entry | undefined> {
  const { salvaged, writing } = entry;
  if (batches.holds(entry)) return { ...entryOf(live, folder, entry.chunks, entry.target), salvaged, writing };
  try {
    return await readEntry(dir, live, folder, batches.draft);
  } catch (error) {
    if (error instanceof UnreadError) return undefined;
    throw error;
  }
}
