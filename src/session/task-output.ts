// The output of a background task can grow without end, and must not keep anybody's results out of the store.
import fs from 'node:fs';
import { sum } from '../base/lists.ts';
import { isAtOrUnder, onDisk } from '../base/names.ts';
import { roomIn } from '../base/space.ts';
import { shortId } from '../base/text.ts';
import { MiB } from '../base/units.ts';
import { TASKS } from '../claude/conversation.ts';
import { readBase } from '../snapshot/save/open-base.ts';
import { Scope } from '../snapshot/scope.ts';
import { amend } from '../store/amend.ts';
import { type Entry, isCurrent, isHeldBy } from '../store/entry.ts';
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
    for (const { path, size } of await largeOutputsIn(store))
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
    await amend(store, {}, async ({ entries }) => ({
      entries: entries.filter((entry) => entry.path !== path),
      fields: { cause: 'checkpoint', saved: 'nothing' },
    }));
    await thin(context, store, undefined, { maxHistorySize: 0, isShortOfRoom: true, minFreeSpace: 0 });
    warnings.push(`the saved ${path} and old versions of session ${shortId(store.id)} were erased to make room`);
  }
  return warnings.length > 0 ? warnings : undefined;
}

async function largeOutputsIn(store: SessionStore): Promise<Entry[]> {
  const { listing } = readBase(store);
  const isLive = (entry: Entry): boolean =>
    listing.manifest?.homes.some(
      ({ id, dir }) => isHeldBy(entry, id) && fs.existsSync(onDisk(`${dir}/${entry.path}`)),
    ) ?? false;
  const entries = await listing.entriesOf(new Scope([TASKS]).partsOf(listing));
  return entries
    .filter((entry) => isCurrent(entry) && entry.size > MiB && isAtOrUnder(entry.path, TASKS))
    .filter(isLive);
}
