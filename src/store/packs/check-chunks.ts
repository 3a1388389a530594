import { DamageError } from '../../base/errors.ts';
import { needsBreak, type Progress, takeBreak } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import type { ChunkReader } from './chunk-reader.ts';

/** Reads the chunks and checks their hashes. `damaged` has the reason for each one that fails. */
export async function checkChunks(reader: ChunkReader, ids: string[], onProgress?: Progress) {
  const damaged = new Map<string, string>();
  const lengths = new Map<string, number>();
  const ordered = reader.inStoredOrder(ids, (id) => id);
  const total = sum(ordered, (id) => reader.locate(id)?.length ?? 0);
  let done = 0;
  for (const id of ordered) {
    if (needsBreak()) await takeBreak();
    try {
      const { length } = await reader.read(id, true);
      lengths.set(id, length);
      done += length;
      onProgress?.(done, total);
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      damaged.set(id, error.message);
    }
  }
  return { damaged, lengths };
}
