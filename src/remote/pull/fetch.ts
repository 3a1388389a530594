// Downloads of another machine's copy what its newest snapshot needs and this store lacks.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, DamageError } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { lstatIfPresent, PRIVATE_DIR } from '../../base/files.ts';
import { sum } from '../../base/lists.ts';
import { NoRoomError, roomIn } from '../../base/space.ts';
import type { Context } from '../../session/context.ts';
import { faultOfListing } from '../../snapshot/outside-listing.ts';
import type { Draft } from '../../store/draft.ts';
import { type Entry, isCurrent, isSpare } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { type Manifest, readManifest } from '../../store/manifest.ts';
import { SessionStore, storeOf } from '../../store/session-store.ts';
import { deletionsIn } from '../deletions.ts';
import { type Copy, indexKey, indexName, isManifestName, numberOf } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';

export interface Fetched {
  copy: Copy;
  manifest: Manifest;
  entries: Entry[];
  /** See deletions.ts. */
  deletions: string[];
  /** These read from the download or from this store, and check each chunk against its hash. */
  readChunk(id: string): Promise<Buffer>;
  content(entry: Entry): AsyncGenerator<Buffer>;
  store(draft: Draft, entries: Entry[]): Promise<Entry[]>;
}

/** Files that the copy's summary relies on are not there yet, as when a sync client delivers small ones first. */
export class ArrivingError extends CrError {}

/** Fetches the first of `copies`, which builds on the others. */
export async function fetchCopy(
  context: Context,
  remote: Remote,
  [copy, ...builtOn]: [Copy, ...Copy[]],
  staging: string,
  onProgress?: Progress,
): Promise<Fetched> {
  const staged = new SessionStore(path.join(staging, 'copies', copy.writer), copy.id);
  fs.mkdirSync(staged.dir, PRIVATE_DIR);
  const sizeOf = (name: string): number => copy.sizes.get(name) ?? 0;
  const download = async (names: string[]): Promise<CrError | undefined> => {
    const due = names.filter((name) => lstatIfPresent(path.join(staged.dir, name))?.size !== sizeOf(name));
    const total = sum(due, sizeOf);
    // The bytes lie here once as they were downloaded, and once in the store.
    if (2 * total > roomIn(staged.dir, context.config.minFreeSpace)) throw new NoRoomError();
    return remote.download(copy.dir, due, staged.dir, (done) => onProgress?.(done, total));
  };

  const names = [...copy.sizes.keys()];
  // A summary of an earlier release names no deletions, so all its manifests are asked.
  const isWanted = (name: string): boolean =>
    isManifestName(name)
      ? numberOf(name) === copy.snapshot || (!copy.deletions && numberOf(name) < copy.snapshot)
      : /\.(list|index)$/.test(name);
  const undecryptable = await download(names.filter(isWanted));
  const manifest = readManifest(staged, copy.snapshot);
  if (!manifest) throw undecryptable ?? new ArrivingError(`snapshot ${copy.snapshot} is not there`);
  const lacking = (ending: string, what: string): CrError =>
    hasAll(copy, manifest, ending)
      ? new DamageError(`${what} is damaged`)
      : new ArrivingError(`${what} is not all there`);

  const history = new History(staged);
  const listing = await history.listing(manifest, 'all');
  if (listing.problems.length > 0) throw lacking('.list', `the listing of snapshot ${copy.snapshot}`);
  const entries = checked(context, listing.entries);

  const local = new History(storeOf(context, copy.id));
  const isLocalSound = local.sessionStore.damage() === undefined;
  const readerOf = (id: string) => (isLocalSound && local.data.locate(id) ? local.data : history.data);
  const absent = (): string[] => entries.flatMap((entry) => entry.chunks).filter((id) => !readerOf(id).locate(id));
  const packs = names.filter((name) => name.endsWith('.pack'));
  await download(mayHold(packs, absent(), staged.dir));
  history.data.refresh();
  // An index may itself be damaged.
  if (absent().length > 0) await download(packs);
  history.data.refresh();
  if (absent().length > 0) throw lacking('.pack', 'its data');

  const readChunk = (id: string) => readerOf(id).read(id, true);
  async function* content({ path, chunks, size }: Entry): AsyncGenerator<Buffer> {
    if (sum(chunks, (id) => readerOf(id).locate(id)?.length ?? Number.NaN) !== size)
      throw new DamageError(`data of ${path} has the wrong length`);
    for (const id of chunks) yield await readChunk(id);
  }
  async function store(draft: Draft, wanted: Entry[]): Promise<Entry[]> {
    const stored: Entry[] = [];
    const total = sum(wanted, ({ size }) => size);
    let done = 0;
    for (const entry of history.data.inStoredOrder(wanted, ({ chunks }) => chunks[0])) {
      stored.push({ ...entry, chunks: await draft.addContent(content(entry)) });
      done += entry.size;
      onProgress?.(done, total);
    }
    return stored;
  }
  const deletions = copy.deletions ?? [
    ...builtOn.flatMap((other) => other.deletions ?? []),
    ...(await deletionsIn(history)),
  ];
  return { copy, manifest, entries, deletions, readChunk, content, store };
}

/** Whether the remote has, in full, each file of that kind that the snapshot was committed with. */
const hasAll = ({ sizes }: Copy, { packs = {} }: Manifest, ending: string): boolean =>
  Object.entries(packs).every(([name, size]) => !name.endsWith(ending) || sizes.get(name) === size);

/** A pull has the distrust of an import. */
function checked({ config }: Context, listing: Entry[]): Entry[] {
  const entries = listing.filter((entry) => isCurrent(entry) || isSpare(entry));
  const inState = (state?: string): Entry[] => entries.filter((entry) => entry.state === state);
  const fault = [undefined, 'earlier', 'torn'].map((state) => faultOfListing(inState(state), config)).find(Boolean);
  if (fault) throw new CrError(fault);
  return entries;
}

function mayHold(packs: string[], chunks: string[], dir: string): string[] {
  const keys = new Set(chunks.map(indexKey));
  return packs.filter((pack) => {
    const index = bestEffort(() => fs.readFileSync(path.join(dir, indexName(pack)), 'latin1'));
    return index?.split('\n').some((key) => keys.has(key)) ?? keys.size > 0;
  });
}
