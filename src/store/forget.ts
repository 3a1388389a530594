import { replaceFile } from '../base/durable.ts';
import { lstatIfPresent } from '../base/files.ts';
import { amend } from './amend.ts';
import { type Entry, isCurrent, totalsOf } from './entry.ts';
import { encodeManifest, type Manifest, manifestFile, type Part, readManifests } from './manifest.ts';
import { prune } from './prune.ts';
import type { SessionStore } from './session-store.ts';

/** Removes paths from every snapshot, and their bytes from every pack. */
export async function forgetPaths(sessionStore: SessionStore, isForgotten: (path: string) => boolean): Promise<void> {
  await prune(sessionStore, { dryRun: true, purge: true }); // stops here, with nothing changed, if a snapshot cannot be read
  const isKept = (item: { path: string }): boolean => !isForgotten(item.path);
  let rewritten: Manifest[] = [];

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
        ...totalsOf(listed.filter(isCurrent)),
        parts,
        skipped,
        fingerprint: undefined,
        holds: undefined,
      });
    }
    const holds = [...replacements.values()].flatMap((part) => part.chunks);
    return {
      entries: entries.filter(isKept),
      fields: { cause: 'forget', holds, skipped: manifest?.skipped.filter(isKept) ?? [] },
    };
  });

  for (const manifest of rewritten) {
    const file = sessionStore.fileFor(manifest.number, 'snapshot');
    if (lstatIfPresent(file)) replaceFile(manifestFile(file), encodeManifest(manifest));
  }
  await prune(sessionStore, { purge: true });
}
