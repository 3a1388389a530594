// The output of a background task can grow without end, and must not keep anybody's results out of the store.
import { bestEffort, ifExpected } from '../base/errors.ts';
import { sum } from '../base/lists.ts';
import { isAtOrUnder } from '../base/names.ts';
import { roomIn } from '../base/space.ts';
import { shortId } from '../base/text.ts';
import { MiB } from '../base/units.ts';
import { TASKS } from '../claude/conversation.ts';
import { holdsContent, lookAt } from '../snapshot/restore/live-content.ts';
import { readBase } from '../snapshot/save/open-base.ts';
import { Scope } from '../snapshot/scope.ts';
import { amend } from '../store/amend.ts';
import { type Entry, isCurrent } from '../store/entry.ts';
import type { LiveFolder } from '../store/manifest.ts';
import { allSessionStores, type SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { thin } from './thinning.ts';

const MOST_SESSIONS_ASKED = 20;

/**
 * Erases the largest saved outputs, of any session, until files of these sizes fit. It takes none of which the store has
 * the only copy. Returns what the user should hear of, or undefined if nothing was erased.
 */
export async function dropTaskOutput(context: Context, sizes: number[]): Promise<string[] | undefined> {
  const stores = allSessionStores(context.store)
    .map((store) => ({ store, bytes: store.storedBytes() }))
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, MOST_SESSIONS_ASKED);
  const outputs: { store: SessionStore; path: string; size: number }[] = [];
  for (const { store, bytes } of stores)
    for (const { path, size } of await largeOutputsIn(store).catch(ifExpected([])))
      outputs.push({ store, path, size: Math.min(size, bytes) });

  const room = (): number => roomIn(context.store, context.config.minFreeSpace);
  const reach = room() + sum(outputs, ({ size }) => size);
  const needed = sum(
    sizes.filter((size) => size <= reach),
    (size) => size,
  );
  const warnings: string[] = [];
  for (const { store, path } of outputs.sort((a, b) => b.size - a.size)) {
    if (needed === 0 || room() >= needed + MiB) break;
    const amended = await amend(store, {}, async ({ entries, isDamaged }) => {
      if (isDamaged) return undefined;
      return {
        entries: entries.filter((entry) => entry.path !== path),
        fields: { cause: 'checkpoint', saved: 'nothing' },
      };
    });
    if (!amended) continue;
    await thin(context, store, undefined, { maxHistorySize: 0, isShortOfRoom: true, minFreeSpace: 0 });
    warnings.push(`the saved ${path} and old versions of session ${shortId(store.id)} were erased to make room`);
  }
  return warnings.length > 0 ? warnings : undefined;
}

async function largeOutputsIn(store: SessionStore): Promise<Entry[]> {
  const { listing } = readBase(store);
  const entries = await listing.entriesOf(new Scope([TASKS]).partsOf(listing));
  const outputs: Entry[] = [];
  for (const entry of entries.filter(isCurrent).filter(({ size, path }) => size > MiB && isAtOrUnder(path, TASKS)))
    if (await isOnDisk(entry, listing.manifest?.homes ?? [])) outputs.push(entry);
  return outputs;
}

/** The live file may have grown since. One that a crash has cut short or zeroed is no copy. */
async function isOnDisk(entry: Entry, folders: LiveFolder[]): Promise<boolean> {
  for (const { dir } of folders) {
    const live = bestEffort(() => lookAt(dir, entry.path));
    if (live && (await holdsContent(dir, { ...live, size: entry.size }, entry).catch(ifExpected(false)))) return true;
  }
  return false;
}
