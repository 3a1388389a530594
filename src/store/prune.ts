import path from 'node:path';
import { clock } from '../base/clock.ts';
import { syncFolder } from '../base/durable.ts';
import { CrError } from '../base/errors.ts';
import { lstatIfPresent, removeTree } from '../base/files.ts';
import { sum } from '../base/lists.ts';
import { isSignerAlive } from '../base/process-name.ts';
import { shortId } from '../base/text.ts';
import { DAY } from '../base/units.ts';
import { History } from './history.ts';
import { type Manifest, readHead, readManifests } from './manifest.ts';
import { UNNUMBERED } from './packs/pack-writer.ts';
import { type RepackOptions, repack } from './packs/repack.ts';
import { keyOf } from './part.ts';
import { finishPublishing } from './publish.ts';
import { aroundRecentDrops, defaultHistorySize, numbersToKeep } from './retention.ts';
import type { SessionStore } from './session-store.ts';

export interface PruneOptions extends RepackOptions {
  dryRun?: boolean;
  /** Also remove snapshots older than this, pinned or not, except the newest. */
  before?: number;
  /** Remove snapshots that cannot be read, where otherwise they stop the prune. */
  dropDamaged?: boolean;
  /** The stored bytes that only older snapshots may need. Pinned ones stay all the same. */
  maxHistorySize?: number;
  /** The snapshots before large drops count against that limit too. */
  isShortOfRoom?: boolean;
}

/** Thins one session's history, unless this is a `purge`, and reclaims the space. Returns the numbers removed. */
export async function prune(sessionStore: SessionStore, options: PruneOptions = {}): Promise<number[]> {
  const history = new History(sessionStore, { keepsParts: false });
  const { snapshots } = sessionStore.numbers();
  const problems: string[] = [];
  const manifests = readManifests(sessionStore, problems);
  const newest = manifests[0];
  const { kept, live } = await chooseKept(history, manifests, options, problems);
  if (newest && !kept.has(newest.number) && readHead(sessionStore).manifest?.number !== newest.number)
    return prune(sessionStore, options);
  if (problems.length > 0 && !(options.dropDamaged && newest && kept.has(newest.number))) {
    throw new CrError(`session ${sessionStore.id} was not pruned: ${problems[0]}`, [
      `\`cr snapshots verify ${shortId(sessionStore.id)}\` shows the damage.`,
      '`cr save` repairs it from the live files, and `cr snapshots prune --damaged` drops what is still unreadable.',
    ]);
  }

  history.data.refresh();
  if (options.purge) {
    for (const { failure } of [...history.data.packs.values(), ...history.lists.packs.values()])
      if (failure) throw failure;
  }
  const limit = newest?.number ?? 0;
  const numbers = new Set([...snapshots, ...manifests.map((manifest) => manifest.number)]);
  const removed = [...numbers].filter((number) => !kept.has(number)).sort((a, b) => a - b);
  if (options.dryRun) return removed;
  finishPublishing(sessionStore, newest?.number);
  removeSnapshots(sessionStore, kept, Math.max(limit, ...removed), options.purge);
  const isSound = [...live.data].every((id) => history.data.locate(id));
  await repack(sessionStore, history.data, 'pack', live.data, limit, { ...options, isSound });
  await repack(sessionStore, history.lists, 'list', live.lists, limit, { ...options, isSound });
  return removed;
}

/** The stored bytes that the session would free by giving up all the history that it may. */
export async function historyBytes(sessionStore: SessionStore): Promise<number> {
  const history = new History(sessionStore, { keepsParts: false });
  const { live } = await chooseKept(
    history,
    readManifests(sessionStore),
    { maxHistorySize: 0, isShortOfRoom: true },
    [],
  );
  history.data.refresh();
  const packs = [...history.data.packs.values()];
  const stored = sum(packs, ({ frames }) => sum(frames, ({ length }) => length));
  return Math.max(0, stored - live.costOf(live.data));
}

async function chooseKept(history: History, manifests: Manifest[], options: PruneOptions, problems: string[]) {
  const live = new LiveChunks(history);
  const kept = new Set<number>();
  const [newest] = manifests;
  if (!newest) return { kept, live };
  const byNumber = new Map(manifests.map((manifest) => [manifest.number, manifest]));
  const drops = options.isShortOfRoom ? [] : aroundRecentDrops(manifests, clock.now());
  const required = new Set([newest.number, ...newest.pinned, ...drops]);
  const wanted = options.purge ? byNumber.keys() : numbersToKeep(manifests, clock.now());
  let budget = options.maxHistorySize ?? defaultHistorySize(newest);
  for (const number of new Set([...required, ...wanted])) {
    const manifest = byNumber.get(number);
    if (!manifest || (manifest !== newest && manifest.time < (options.before ?? 0))) continue;
    const needs = await live.neededBy(manifest);
    if (!needs) {
      if (history.sessionStore.numbers().snapshots.includes(number)) problems.push(`snapshot ${number} is damaged`);
      continue;
    }
    const cost = options.purge || required.has(number) ? 0 : live.costOf(needs.data);
    if (cost > budget) continue;
    budget -= cost;
    live.add(needs);
    kept.add(number);
  }
  return { kept, live };
}

interface Needs {
  data: Set<string>;
  lists: string[];
  keys: string[];
}

/** The chunks that the kept snapshots name. */
class LiveChunks {
  data = new Set<string>();
  readonly lists = new Set<string>();
  private readonly history: History;
  /** Parts whose entries are all in `data`. */
  private readonly counted = new Set<string>();

  constructor(history: History) {
    this.history = history;
  }

  /** What keeping this snapshot would add. Undefined if its listing cannot be read. */
  async neededBy({ parts, holds = [] }: Manifest): Promise<Needs | undefined> {
    const data = new Set<string>();
    const uncounted = parts.filter((part) => !this.counted.has(keyOf(part)));
    for (const part of uncounted) {
      const entries = await this.history.partIfIntact(part);
      if (!entries) return undefined;
      for (const entry of entries) for (const id of entry.chunks) if (!this.data.has(id)) data.add(id);
    }
    return { data, lists: [...uncounted.flatMap((part) => part.chunks), ...holds], keys: uncounted.map(keyOf) };
  }

  add({ data, lists, keys }: Needs): void {
    if (this.data.size === 0) this.data = data;
    else for (const id of data) this.data.add(id);
    for (const id of lists) this.lists.add(id);
    for (const key of keys) this.counted.add(key);
  }

  /** Each chunk's share of its compressed frame. */
  costOf(ids: Set<string>): number {
    let bytes = 0;
    for (const id of ids) {
      const at = this.history.data.locate(id);
      if (at) bytes += (at.length * at.frame.length) / at.frame.size;
    }
    return bytes;
  }
}

/**
 * Removes those up to `last` that are not kept. A manifest comes into place from a temp file, after a check, so temp files
 * go first: then `publish` cannot reuse a number. The second round is for `forget`, which may have seen a snapshot just
 * before it went. By then it has either put its rewritten one there, or lost the temp file with which to do so.
 */
function removeSnapshots(sessionStore: SessionStore, kept: Set<number>, last: number, purge = false): void {
  for (let round = 1; round <= 2; round++) {
    removeAbandonedFiles(sessionStore, last, purge);
    for (const number of sessionStore.numbers().snapshots.reverse())
      if (number <= last && !kept.has(number)) removeTree(sessionStore.fileFor(number, 'snapshot'));
  }
  // A snapshot that came back after a power cut would name chunks that are about to go, whoever removed it.
  syncFolder(sessionStore.dir);
}

/** A writer whose temp file goes tries again. One that may be alive elsewhere has a day from its last write. */
function removeAbandonedFiles(sessionStore: SessionStore, limit: number, purge: boolean): void {
  for (const { file, number } of sessionStore.files('tmp')) {
    const suffix = path.basename(file, '.tmp').replace(/^\d+-/, '');
    const isOver = number === UNNUMBERED ? purge || isSignerAlive(suffix) === 'no' : number <= limit;
    if (isOver || clock.now() - (lstatIfPresent(file)?.mtimeMs ?? 0) > DAY) removeTree(file);
  }
}
