import fs from 'node:fs';
import path from 'node:path';
import { replaceFile, writeNewFile } from '../base/durable.ts';
import { lstatIfPresent, removeFile } from '../base/files.ts';
import { amend } from './amend.ts';
import { type Entry, isAttached, isCurrent, totalsOf } from './entry.ts';
import { encodeManifest, type Manifest, manifestFile, readManifests } from './manifest.ts';
import type { Part } from './part.ts';
import { prune } from './prune.ts';
import type { SessionStore } from './session-store.ts';

// Once no listing names a path, only this file remembers that packs may still hold its bytes.
const reminderOf = (sessionStore: SessionStore): string => path.join(sessionStore.dir, 'forgetting');

export const hasUnfinishedForget = (sessionStore: SessionStore): boolean => fs.existsSync(reminderOf(sessionStore));

/** Removes paths from every snapshot, and their bytes from every pack. It also finishes a run of it that was cut off. */
export async function forgetPaths(sessionStore: SessionStore, isForgotten: (path: string) => boolean): Promise<void> {
  await prune(sessionStore, { dryRun: true, purge: true }); // stops here, with nothing changed, if a snapshot cannot be read
  const isKept = (item: { path: string }): boolean => !isForgotten(item.path);
  const isPending = (pending: string): boolean => !isForgotten(pending);
  let rewritten: Manifest[] = [];
  if (!hasUnfinishedForget(sessionStore)) writeNewFile(reminderOf(sessionStore), '');

  // A new snapshot comes first: it defeats any writer that still builds on the old ones, and it holds the
  // rewritten parts, which a pruner would otherwise take for dead.
  await amend(sessionStore, {}, async ({ draft, history, manifest, entries }) => {
    const replacements = new Map<Entry[], Part>();
    rewritten = [];
    for (const old of readManifests(sessionStore)) {
      const parts: Part[] = [];
      let listed: Entry[] = [];
      for (const part of old.parts) {
        const before = await history.part(part);
        const after = before.filter(isKept);
        listed = listed.concat(after);
        if (after.length === 0) continue;
        if (after.length < before.length && !replacements.has(before))
          replacements.set(before, await draft.addPart(after));
        parts.push(replacements.get(before) ?? part);
      }
      const skipped = old.skipped.filter(isKept);
      rewritten.push({
        ...old,
        ...totalsOf(listed.filter((entry) => isCurrent(entry) && !isAttached(entry.path))),
        parts,
        skipped,
        pending: old.pending?.filter(isPending),
        holds: undefined,
      });
    }
    const holds = [...replacements.values()].flatMap((part) => part.chunks);
    return {
      entries: entries.filter(isKept),
      fields: {
        cause: 'forget',
        holds,
        pending: manifest?.pending?.filter(isPending),
        skipped: manifest?.skipped.filter(isKept) ?? [],
      },
    };
  });

  for (const manifest of rewritten) {
    const file = sessionStore.fileFor(manifest.number, 'snapshot');
    if (lstatIfPresent(file)) replaceFile(manifestFile(file), encodeManifest(manifest));
  }
  await prune(sessionStore, { purge: true });
  removeFile(reminderOf(sessionStore));
}
