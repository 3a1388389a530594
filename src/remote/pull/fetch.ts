// Downloads of another machine's copy what its newest snapshot needs and this store lacks.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, DamageError } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { lstatIfPresent, PRIVATE_DIR } from '../../base/files.ts';
import { sum } from '../../base/lists.ts';
import { NoRoomError, roomIn } from '../../base/space.ts';
import type { Context } from '../../session/context.ts';
import { faultOfListing } from '../../snapshot/archive/import.ts';
import { type Entry, isCurrent, isSpare } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { type Manifest, readManifest } from '../../store/manifest.ts';
import { SessionStore, storeOf } from '../../store/session-store.ts';
import { type Copy, indexKey, indexName } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';

export interface Fetched {
  manifest: Manifest;
  entries: Entry[];
  /** Reads the downloaded packs. */
  history: History;
  /** Checks each chunk against its hash. */
  content(entry: Entry): AsyncGenerator<Buffer>;
}

export const stagedStore = (staging: string, { writer, id }: Copy): SessionStore =>
  new SessionStore(path.join(staging, 'copies', writer), id);

export async function fetchCopy(
  context: Context,
  remote: Remote,
  copy: Copy,
  staging: string,
  onProgress?: Progress,
): Promise<Fetched> {
  const fetched = stagedStore(staging, copy);
  fs.mkdirSync(fetched.dir, PRIVATE_DIR);
  const sizeOf = (name: string): number => copy.sizes.get(name) ?? 0;
  const download = async (names: string[]): Promise<void> => {
    const due = names.filter((name) => lstatIfPresent(path.join(fetched.dir, name))?.size !== sizeOf(name));
    const total = sum(due, sizeOf);
    // The bytes lie here once as they were downloaded, and once in the store.
    if (2 * total > roomIn(fetched.dir, context.config.minFreeSpace)) throw new NoRoomError();
    await remote.download(copy.dir, due, fetched.dir, (done) => onProgress?.(done, total));
  };

  const names = [...copy.sizes.keys()];
  const manifestName = path.basename(fetched.fileFor(copy.snapshot, 'snapshot'));
  await download(names.filter((name) => name === manifestName || /\.(list|index)$/.test(name)));
  const history = new History(fetched);
  const { manifest, entries } = await readListing(context, history, copy.snapshot);

  const local = new History(storeOf(context, copy.id));
  const isLocalSound = local.sessionStore.damage() === undefined;
  const readerOf = (id: string) => (isLocalSound && local.data.locate(id) ? local.data : history.data);
  const lacking = (): string[] => entries.flatMap((entry) => entry.chunks).filter((id) => !readerOf(id).locate(id));
  const packs = names.filter((name) => name.endsWith('.pack'));
  await download(mayHold(packs, lacking(), fetched.dir));
  history.data.refresh();
  // An index may itself be damaged.
  if (lacking().length > 0) await download(packs);
  history.data.refresh();

  async function* content({ path, chunks, size }: Entry): AsyncGenerator<Buffer> {
    if (sum(chunks, (id) => readerOf(id).locate(id)?.length ?? Number.NaN) !== size)
      throw new DamageError(`data of ${path} is missing`);
    for (const id of chunks) yield await readerOf(id).read(id, true);
  }
  return { manifest, entries, history, content };
}

async function readListing({ config }: Context, history: History, number: number) {
  const manifest = readManifest(history.sessionStore, number);
  if (!manifest) throw new DamageError(`snapshot ${number} is missing`);
  const listing = await history.listing(manifest, 'all');
  if (listing.problems.length > 0) throw new DamageError(`the listing of snapshot ${number} is damaged`);
  const entries = listing.entries.filter((entry) => isCurrent(entry) || isSpare(entry));
  const inState = (state?: string): Entry[] => entries.filter((entry) => entry.state === state);
  const fault = [undefined, 'earlier', 'torn'].map((state) => faultOfListing(inState(state), config)).find(Boolean);
  if (fault) throw new CrError(fault);
  return { manifest, entries };
}

function mayHold(packs: string[], chunks: string[], dir: string): string[] {
  const keys = new Set(chunks.map(indexKey));
  return packs.filter((pack) => {
    const index = bestEffort(() => fs.readFileSync(path.join(dir, indexName(pack)), 'latin1'));
    return index?.split('\n').some((key) => keys.has(key)) ?? keys.size > 0;
  });
}
