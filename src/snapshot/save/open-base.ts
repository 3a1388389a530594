import { count } from '../../base/text.ts';
import { isCurrent } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { type Head, readHead } from '../../store/manifest.ts';
import { checkChunks } from '../../store/packs/check-chunks.ts';
import { hasAllPacks, recordInventory } from '../../store/packs/inventory.ts';
import { PartedListing } from '../../store/parted-listing.ts';
import { finishPublishing } from '../../store/publish.ts';
import type { SessionStore } from '../../store/session-store.ts';

/** The snapshot that a save builds on. */
export interface SaveBase {
  head: Head;
  listing: PartedListing;
  /** Chunks that are not to be relied on. Their files count as changed, and so are stored again. */
  damaged: Set<string> | undefined;
}

export function readBase(
  sessionStore: SessionStore,
  history = new History(sessionStore, { keepsParts: false }),
): SaveBase {
  const head = readHead(sessionStore);
  const listing = new PartedListing(history, head.manifest);
  const damage = sessionStore.damage();
  return { head, listing, damaged: damage === 'unchecked' ? undefined : damage };
}

/** Like `readBase`, but it first finds out what is damaged, if a pack is amiss or a reader has met damage. */
export async function openBase(sessionStore: SessionStore, history?: History): Promise<SaveBase> {
  const base = readBase(sessionStore, history);
  const { head, listing } = base;
  finishPublishing(sessionStore, head.manifest?.number);
  const mustRead = sessionStore.damage() === 'unchecked';
  if (!mustRead && hasAllPacks(sessionStore, head.manifest)) return base;

  const { data } = listing.history;
  const ids = new Set<string>();
  for (const index of listing.parts.keys()) {
    const { entries, problem } = await listing.history.stretch(head.manifest as NonNullable<Head['manifest']>, index);
    if (problem) await listing.load(index);
    for (const { chunks } of entries) for (const id of chunks) if (mustRead || !data.locate(id)) ids.add(id);
  }
  const damaged = new Set([...(base.damaged ?? []), ...(await checkChunks(data, [...ids])).damaged.keys()]);
  // Others may have committed and pruned meanwhile, and what they removed is not missing.
  if (sessionStore.numbers().highest !== head.highest) return openBase(sessionStore);
  data.release();
  sessionStore.recordDamage(damaged);
  if (listing.problems.size === 0) recordInventory(sessionStore, head.manifest?.number ?? 0);
  return { ...base, damaged: damaged.size > 0 ? damaged : undefined };
}

/** Lets a save that is repeated every few seconds skip reading a large manifest again while the store is as it was. */
export class BaseCache {
  private base: SaveBase | undefined;

  async open(sessionStore: SessionStore): Promise<SaveBase> {
    const { snapshots, highest } = sessionStore.numbers();
    const manifest = this.base?.head.manifest;
    const isNewest = manifest?.number === highest && snapshots[0] === highest;
    const isSound = (): boolean => !this.base?.damaged && !sessionStore.damage() && hasAllPacks(sessionStore, manifest);
    if (!this.base || !isNewest || !isSound()) this.base = await openBase(sessionStore);
    return this.base;
  }
}

/** Brings the record of damage up to date after a save, and names what the live files could not repair. */
export async function remainingDamage(listing: PartedListing, damaged: Set<string>): Promise<string[]> {
  const entries = await listing.entriesOf(listing.parts.keys());
  const affected = entries.filter(({ chunks }) => chunks.some((id) => damaged.has(id)));
  listing.history.sessionStore.recordDamage(
    new Set(affected.flatMap(({ chunks }) => chunks.filter((id) => damaged.has(id)))),
  );
  const lost = affected.filter(isCurrent);
  if (lost.length === 0) return [];
  return [
    `the stored data of ${count(lost.length, 'file')} is damaged, such as ${lost[0]?.path}; see \`cr snapshots verify\``,
  ];
}
