import { syncFolder } from '../../base/durable.ts';
import { isAbsence } from '../../base/errors.ts';
import { removeFile } from '../../base/files.ts';
import { sum } from '../../base/lists.ts';
import { NoRoomError, roomIn } from '../../base/space.ts';
import { MiB } from '../../base/units.ts';
import type { PackKind, SessionStore } from '../session-store.ts';
import { checkChunks } from './check-chunks.ts';
import type { ChunkReader, Pack } from './chunk-reader.ts';
import { recordInventory } from './inventory.ts';
import { PackWriter } from './pack-writer.ts';

export interface RepackOptions {
  /** Leave no dead chunk in any pack. */
  purge?: boolean;
  minFreeSpace?: number;
  signal?: AbortSignal;
}

const WASTE_WORTH_A_REWRITE = 0.3;
const SMALL_PACK_BYTES = MiB / 2;
const SMALL_PACKS_WORTH_MERGING = 8;
const NEW_PACK_BYTES = 64 * MiB;

/**
 * Removes dead packs and rewrites wasteful ones. A pack goes only after this process has itself copied every live
 * chunk out of it, so two pruners can never each rely on the copy that the other removes. Packs numbered above
 * `limit` may belong to a writer that can still commit, and are left alone. `isSound`: no live chunk of either kind is missing.
 */
export async function repack(
  sessionStore: SessionStore,
  reader: ChunkReader,
  kind: PackKind,
  live: Set<string>,
  limit: number,
  { purge, minFreeSpace, signal, isSound }: RepackOptions & { isSound: boolean },
): Promise<void> {
  reader.refresh();
  const isAllFound = [...live].every((id) => reader.locate(id));
  // The part of a pack that cannot be read may hold the chunks that are missing.
  const packs = [...reader.packs.values()]
    .filter((pack) => pack.number <= limit && !pack.failure && (pack.isWhole || isAllFound || purge))
    .map((pack) => measure(pack, live, reader));
  const remove = (files: string[]): void => {
    if (isSound && files.length > 0) recordInventory(sessionStore, limit, files);
    for (const file of files) removeFile(file);
  };
  remove(packs.filter((pack) => pack.liveIds.length === 0).map((pack) => pack.file));

  const inUse = packs.filter((pack) => pack.liveIds.length > 0);
  const mergeSmall = inUse.filter((pack) => pack.isSmall).length >= SMALL_PACKS_WORTH_MERGING;
  const queue = inUse.filter(
    (pack) => pack.waste >= WASTE_WORTH_A_REWRITE || (purge && pack.waste > 0) || (mergeSmall && pack.isSmall),
  );
  const copied = new Set<string>();
  while (queue.length > 0) {
    const writer = new PackWriter(sessionStore, kind, purge ? undefined : () => roomIn(sessionStore.dir, minFreeSpace));
    const emptied: string[] = [];
    try {
      for (let pack = queue.shift(); pack; pack = writer.added < NEW_PACK_BYTES ? queue.shift() : undefined) {
        const { damaged } = await checkChunks(reader, pack.liveIds);
        if (damaged.size > 0) sessionStore.flagDamage();
        if (damaged.size > 0 && !purge) continue;
        for (const id of pack.liveIds) {
          if (signal?.aborted) return writer.discard();
          if (!copied.has(id) && !damaged.has(id)) await writer.add(id, await reader.read(id));
          copied.add(id);
        }
        emptied.push(pack.file);
      }
      await writer.finish(limit);
    } catch (error) {
      writer.discard();
      // An absence means that another pruner took over the work.
      if (!purge && (isAbsence(error) || error instanceof NoRoomError)) return;
      throw error;
    }
    syncFolder(sessionStore.dir);
    remove(emptied);
  }
}

function measure(pack: Pack, live: Set<string>, reader: ChunkReader) {
  const rows = pack.frames.flatMap((frame) => frame.chunks);
  const bytes = sum(rows, ([, length]) => length);
  const needed = sum(rows, ([id, length]) => (live.has(id) && !reader.locate(id)?.other ? length : 0));
  return {
    file: pack.file,
    liveIds: rows.map(([id]) => id).filter((id) => live.has(id)),
    waste: pack.isWhole ? 1 - needed / bytes : 1,
    isSmall: bytes < SMALL_PACK_BYTES,
  };
}
