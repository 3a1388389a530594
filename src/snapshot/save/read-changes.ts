import type { Omission } from '../../base/errors.ts';
import { sleep } from '../../base/event-loop.ts';
import { NoRoomError } from '../../base/space.ts';
import { sum } from '../../base/units.ts';
import type { Entry } from '../../store/entry.ts';
import type { LiveFolder } from '../../store/manifest.ts';
import { DISTRUSTED, type LiveEntry } from '../live-entry.ts';
import { entryOf, readEntry, TICK_MS, UnreadError } from '../read-entry.ts';
import { type Batches, MAX_RECORDED_OMISSIONS } from './batches.ts';
import { byReadOrder, refusals } from './limits.ts';
import type { SaveRequest } from './save.ts';

export interface Change {
  home: LiveFolder;
  found: LiveEntry;
}

/** Reads what has changed into `batches`, small files first. `isComplete`: reading again would achieve nothing more. */
export async function readChanges(
  changes: Change[],
  entries: Entry[],
  batches: Batches,
  { config, lookOnly, placed, signal, onProgress }: SaveRequest,
): Promise<{ skipped: Omission[]; isComplete: boolean }> {
  const refused = refusals(entries, lookOnly ? [] : changes.map(({ found }) => found), config);
  const skipped: Omission[] = [...refused].map(([path, reason]) => ({ path, reason }));
  const wanted = changes.filter(({ found }) => !refused.has(found.path)).sort((a, b) => byReadOrder(a.found, b.found));
  const total = sum(wanted, ({ found }) => found.size);
  const hardlinked = new Map<string, Entry>();
  let isComplete = skipped.length <= MAX_RECORDED_OMISSIONS;
  let done = 0;
  const onBytes = (bytes: number): void => {
    done += bytes;
    onProgress?.(done, total);
  };
  // Waiting out the tick of the last write is cheaper than reading the file again next time.
  if (!lookOnly && wanted.some(({ found }) => Math.abs(Date.now() - found.ctime / 1000) <= TICK_MS))
    await sleep(TICK_MS + 2);

  for (const { home, found } of wanted) {
    const restored = home.dir === placed?.dir ? placed.entries.get(found.path) : undefined;
    const known = restored ?? (found.hardlink && hardlinked.get(`${home.id}/${found.hardlink}`));
    if (known && looksLike(found, known) && batches.holds(known)) {
      const entry = entryOf(found, home.id, known.chunks, known.target);
      if (known.salvaged) entry.salvaged = true;
      batches.add([{ kind: 'seen', home: home.id, entry, deliberate: restored !== undefined }]);
      continue;
    }
    if (lookOnly && !restored) {
      isComplete = false;
      continue;
    }
    try {
      if (batches.isDueBefore(found)) await batches.commitSoFar();
      const entry = await readEntry(home.dir, found, home.id, batches.draft, { signal, onBytes });
      batches.add([{ kind: 'seen', home: home.id, entry, deliberate: restored !== undefined }]);
      if (entry.seen[0]?.[2] === DISTRUSTED) isComplete = false;
      else if (found.hardlink) hardlinked.set(`${home.id}/${found.hardlink}`, entry);
    } catch (error) {
      if (!(error instanceof UnreadError || error instanceof NoRoomError)) throw error;
      if (!('isGone' in error && error.isGone)) skipped.push({ path: found.path, reason: error.message });
      batches.dropPartialFile();
      isComplete = false;
    }
  }
  return { skipped, isComplete };
}

const looksLike = (found: LiveEntry, entry: Entry): boolean =>
  found.type === entry.type && found.size === entry.size && found.mtime === entry.mtime;
