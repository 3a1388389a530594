import fs from 'node:fs';
import path from 'node:path';
import { syncFolder, writeNewFile } from '../base/durable.ts';
import { bestEffort, isAbsence, unlessAbsent } from '../base/errors.ts';
import { lstatIfPresent, removeFile, rename } from '../base/files.ts';
import { amend } from './amend.ts';
import { type Entry, isAttached, isCurrent, totalsOf } from './entry.ts';
import { encodeManifest, type Manifest, manifestFile, readManifests } from './manifest.ts';
import type { Part } from './part.ts';
import { prune } from './prune.ts';
import type { SessionStore } from './session-store.ts';

const MOST_TRIES = 20;

/** An empty file says how far a forget has come: old snapshots may still name the paths, or only packs hold their bytes. */
const STAGES = ['forgetting', 'purging'] as const;

const reminderOf = ({ dir }: SessionStore, stage: (typeof STAGES)[number]): string => path.join(dir, stage);

export const hasUnfinishedForget = (sessionStore: SessionStore): boolean =>
  STAGES.some((stage) => fs.existsSync(reminderOf(sessionStore, stage)));

/** Removes paths from every snapshot, and their bytes from every pack. It also finishes a run of it that was cut off. */
export async function forgetPaths(sessionStore: SessionStore, isForgotten: (path: string) => boolean): Promise<void> {
  await prune(sessionStore, { dryRun: true, purge: true }); // stops here, with nothing changed, if a snapshot cannot be read
  const isKept = (item: { path: string }): boolean => !isForgotten(item.path);
  const isPending = (pending: string): boolean => !isForgotten(pending);
  let rewritten: Manifest[] = [];
  const reminder = reminderOf(sessionStore, 'forgetting');
  if (!fs.existsSync(reminder)) writeNewFile(reminder, '');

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

  for (const manifest of rewritten) replaceUnlessPruned(sessionStore, manifest);
  unlessAbsent(() => rename(reminder, reminderOf(sessionStore, 'purging')));
  await purge(sessionStore);
}

/** Finishes a forget that was cut off in its last stage. One that stopped earlier needs its paths, which are not stored. */
export async function finishPurging(sessionStore: SessionStore): Promise<void> {
  if (fs.existsSync(reminderOf(sessionStore, 'purging'))) await purge(sessionStore);
}

async function purge(sessionStore: SessionStore): Promise<void> {
  await prune(sessionStore, { purge: true });
  // The packs must stay gone once nothing remembers them.
  syncFolder(sessionStore.dir);
  removeFile(reminderOf(sessionStore, 'purging'));
}

/** The temp file comes before the check, and is named so that a pruner removes it. See `removeSnapshots`. */
function replaceUnlessPruned(sessionStore: SessionStore, manifest: Manifest): void {
  const snapshot = sessionStore.fileFor(manifest.number, 'snapshot');
  for (let tries = 1; ; tries++) {
    const temp = sessionStore.fileFor(manifest.number, 'tmp');
    try {
      writeNewFile(temp, encodeManifest(manifest));
      if (!lstatIfPresent(snapshot)) return;
      const file = manifestFile(snapshot);
      rename(temp, file);
      syncFolder(path.dirname(file));
      return;
    } catch (error) {
      if (!isAbsence(error) || tries === MOST_TRIES) throw error;
    } finally {
      bestEffort(() => removeFile(temp));
    }
  }
}
