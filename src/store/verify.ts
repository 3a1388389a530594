import { bestEffort } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { sum } from '../base/lists.ts';
import { type Entry, isCurrent, obstacleFinder } from './entry.ts';
import { History } from './history.ts';
import { readHead, readManifests } from './manifest.ts';
import { checkChunks } from './packs/check-chunks.ts';
import type { SessionStore } from './session-store.ts';

export interface Verdict {
  snapshots: number;
  /** Damage to manifests and listings. */
  problems: string[];
  files: { path: string; snapshots: number[]; reason: string }[];
}

/** Reads every snapshot and every chunk that one names. Damage is flagged for the next save to repair. */
export async function verify(sessionStore: SessionStore, onProgress?: Progress): Promise<Verdict> {
  const history = new History(sessionStore);
  const problems = readHead(sessionStore).problems;
  const manifests = readManifests(sessionStore, problems);
  const ids = new Set<string>();
  for await (const { entries } of history.allEntries(manifests, [], 'all')) {
    for (const entry of entries) for (const id of entry.chunks) ids.add(id);
  }
  const { damaged, lengths } = await checkChunks(history.data, [...ids], onProgress);
  const faultOf = (entry: Entry): string | undefined =>
    damaged.get(entry.chunks.find((id) => damaged.has(id)) ?? '') ??
    (sum(entry.chunks, (id) => lengths.get(id) ?? 0) === entry.size
      ? undefined
      : 'its stored data has the wrong length');

  // A snapshot that was pruned while it was being read is gone, not damaged.
  const stillThere = new Set(sessionStore.numbers().snapshots);
  const files = new Map<string, Verdict['files'][number]>();
  for (const { number, parts } of manifests.filter((manifest) => stillThere.has(manifest.number)).reverse()) {
    const tree: Entry[] = [];
    for (const part of parts) {
      const entries = await history.partIfIntact(part);
      if (!entries) problems.push(`part of the listing of snapshot ${number} is damaged`);
      for (const entry of entries ?? []) {
        if (isCurrent(entry)) tree.push(entry);
        const reason = faultOf(entry);
        if (!reason) continue;
        const { path } = entry;
        files.set(path, { path, reason, snapshots: [...(files.get(path)?.snapshots ?? []), number] });
      }
    }
    const obstacleTo = obstacleFinder(tree);
    const misplaced = tree.find(({ path }) => obstacleTo(path));
    if (misplaced) problems.push(`snapshot ${number} has ${misplaced.path} beneath something that is not a folder`);
  }
  if (problems.length > 0 || files.size > 0) sessionStore.flagDamage();
  else bestEffort(() => sessionStore.recordDamage(new Set()));
  return { snapshots: manifests.length, problems: [...new Set(problems)], files: [...files.values()] };
}
