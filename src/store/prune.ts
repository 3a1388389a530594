import { syncFolder } from '../base/durable.ts';
import { CrError, DamageError } from '../base/errors.ts';
import { lstatIfPresent, removeTree } from '../base/files.ts';
import { shortId } from '../base/text.ts';
import { DAY } from '../base/units.ts';
import { History } from './history.ts';
import { type Manifest, readHead, readManifests } from './manifest.ts';
import { repack } from './packs/repack.ts';
import { numbersToKeep } from './retention.ts';
import type { SessionStore } from './session-store.ts';

export interface PruneOptions {
  dryRun?: boolean;
  /** Also remove snapshots older than this, pinned or not, except the newest. */
  before?: number;
  /** Remove snapshots that cannot be read, where otherwise they stop the prune. */
  dropDamaged?: boolean;
  /** Remove no readable snapshot, and leave no dead chunk in any pack. */
  purge?: boolean;
  minFreeSpace?: number;
  signal?: AbortSignal;
}

/** Thins one session's history and reclaims the space. Returns the numbers of the snapshots removed. */
export async function prune(sessionStore: SessionStore, options: PruneOptions = {}): Promise<number[]> {
  const history = new History(sessionStore);
  const { snapshots } = sessionStore.numbers();
  const problems: string[] = [];
  const manifests = readManifests(sessionStore, problems);
  const newest = manifests[0];
  const wanted = numbersToKeep(manifests, Date.now());
  const isWanted = (manifest: Manifest): boolean =>
    manifest === newest || options.purge || (wanted.has(manifest.number) && manifest.time >= (options.before ?? 0));

  const live = new LiveChunks(history);
  const kept = new Set<number>();
  for (const manifest of manifests.filter(isWanted)) {
    if (await live.addAllOf(manifest)) kept.add(manifest.number);
    else if (sessionStore.numbers().snapshots.includes(manifest.number))
      problems.push(`snapshot ${manifest.number} is damaged`);
  }
  if (newest && !kept.has(newest.number) && readHead(sessionStore).manifest?.number !== newest.number)
    return prune(sessionStore, options);
  if (problems.length > 0 && !(options.dropDamaged && newest && kept.has(newest.number))) {
    throw new CrError(`session ${sessionStore.id} was not pruned: ${problems[0]}`, [
      `\`cr snapshots verify ${shortId(sessionStore.id)}\` shows the damage.`,
      '`cr save` repairs it from the live files, and `cr snapshots prune --damaged` drops what is still unreadable.',
    ]);
  }

  if (options.purge) {
    history.data.refresh();
    for (const { failure } of [...history.data.packs.values(), ...history.lists.packs.values()])
      if (failure) throw failure;
  }
  const limit = newest?.number ?? 0;
  const numbers = new Set([...snapshots, ...manifests.map((manifest) => manifest.number)]);
  const removed = [...numbers].filter((number) => !kept.has(number)).sort((a, b) => a - b);
  if (options.dryRun) return removed;
  removeAbandonedFiles(sessionStore, Math.max(limit, ...removed));
  for (const number of removed) removeTree(sessionStore.fileFor(number, 'snapshot'));
  // A snapshot that came back after a power cut would name chunks that are about to go.
  if (removed.length > 0) syncFolder(sessionStore.dir);
  await repack(sessionStore, history.data, 'pack', live.data, limit, options);
  await repack(sessionStore, history.lists, 'list', live.lists, limit, options);
  return removed;
}

class LiveChunks {
  readonly data = new Set<string>();
  readonly lists = new Set<string>();
  private readonly history: History;
  private readonly visited = new Set<string>();

  constructor(history: History) {
    this.history = history;
  }

  /** False if the listing cannot be read. */
  async addAllOf(manifest: Manifest): Promise<boolean> {
    try {
      for (const part of manifest.parts) {
        if (this.visited.has(part.chunks.join())) continue;
        for (const entry of await this.history.part(part)) for (const id of entry.chunks) this.data.add(id);
        for (const id of part.chunks) this.lists.add(id);
        this.visited.add(part.chunks.join());
      }
    } catch (error) {
      if (error instanceof DamageError) return false;
      throw error;
    }
    for (const id of manifest.holds ?? []) this.lists.add(id);
    return true;
  }
}

/** Must come before any snapshot is removed: `publish` relies on it. A writer whose temp file goes tries again. */
function removeAbandonedFiles(sessionStore: SessionStore, limit: number): void {
  for (const { file, number } of sessionStore.files('tmp')) {
    if (number <= limit || Date.now() - (lstatIfPresent(file)?.mtimeMs ?? 0) > DAY) removeTree(file);
  }
}
