// Copies a SQLite database with its journal and write-ahead log as of one moment. It takes no lock, since a writer
// with no busy timeout would fail. It copies the bytes fast, and keeps them if the database was not written meanwhile.
import fs from 'node:fs';
import { bestEffort } from '../../../base/errors.ts';
import { needsBreak, sleep, takeBreak } from '../../../base/event-loop.ts';
import { PRIVATE_FILE, READ_WITHOUT_WAITING, readAt, removeFile, withFile, writeAll } from '../../../base/files.ts';
import { sum } from '../../../base/lists.ts';
import { onDisk } from '../../../base/names.ts';
import { roomIn } from '../../../base/space.ts';
import { MINUTE, SECOND } from '../../../base/units.ts';
import { type Entry, isCurrent, sameContent, sightingIn } from '../../../store/entry.ts';
import { UNNUMBERED } from '../../../store/packs/pack-writer.ts';
import {
  changedWithin,
  DISTRUSTED,
  describe,
  entryOf,
  isFresh,
  isUnchanged,
  type LiveEntry,
  sameStamp,
} from '../../live-entry.ts';
import { onLive, openLive, readBlocks, statLive, UnreadError } from '../../read-entry.ts';
import type { Source } from '../../source.ts';
import { sidecarsOf } from '../../sqlite-and-git.ts';
import type { Observation } from '../commit/reconcile.ts';
import type { Place } from '../survey.ts';
import { assertWithinLimit, type Reading } from './file.ts';

const HEADER_BYTES = { database: 100, log: 32 };
/** One that has not been written for this long is read straight into the store. */
const QUIET_FOR = 2 * SECOND;
/** One that looks unfinished for longer than this is taken to be meant so, as a preallocated one is. */
const LONGEST_PAUSE = MINUTE;

/** The database first, and then the sidecars that exist. */
interface State {
  members: LiveEntry[];
  /** A commit changes the first, and a log that starts over changes the second. */
  headers: string;
  isFresh: boolean;
  /** It is being copied, or is in a transaction that keeps no journal on disk. */
  isUnfinished: boolean;
}

/** Tries for `patience` milliseconds. If no whole copy can be had by then, it gives a torn one or, if allowed to, `busy`. */
export async function readDatabase(
  reading: Reading,
  place: Place,
  path: string,
  { patience, mayPostpone }: { patience: number; mayPostpone: boolean },
): Promise<Observation[] | 'busy'> {
  const versions = new Map<string, Entry[]>();
  for (const member of [path, ...sidecarsOf(path)])
    versions.set(member, await reading.batches.listing.versionsOf(member));
  reading.batches.draft.mayReuse([...versions.values()].flat());
  const end = performance.now() + patience;
  for (;;) {
    const isLast = performance.now() >= end || reading.signal?.aborted === true;
    if (isLast && mayPostpone) return 'busy';
    const copy = await tryCopy(reading, place, path, versions, isLast);
    if (copy) return observationsOf(copy.entries, copy.isWhole, place.folder.id, versions);
    await sleep(2 + Math.random() * 10); // at random, so as not to keep step with a writer
  }
}

async function tryCopy(
  reading: Reading,
  { source, folder }: Place,
  path: string,
  versions: Map<string, Entry[]>,
  isLast: boolean,
) {
  const before = stateOf(source, path);
  const [database] = before.members as [LiveEntry];
  // A write within the tick of the last one leaves no trace, unless it needs a sidecar that would have been seen.
  const isProvable = ({ members }: State): boolean => (!before.isFresh || members.length === 1) && !before.isUnfinished;
  const isStill = (): boolean => sameStamp(database, lookAt(source, path));
  if (!isLast && !isProvable(before)) return undefined;
  const store = reading.batches.listing.history.sessionStore;
  const isBusy = before.members.some((member) => changedWithin(member, QUIET_FOR));
  if (isBusy) store.create();
  const copiesFirst = isBusy && roomIn(store.dir, 0) > 2 * sum(before.members, ({ size }) => size);
  const opened: number[] = [];
  try {
    const pending: (() => Promise<Entry>)[] = [];
    for (const member of before.members) {
      const held = versions.get(member.path)?.find((version) => isUnchanged(member, version, folder.id));
      if (held && !held.writing && reading.batches.holds(held)) {
        pending.push(async () => entryOf(member, folder.id, held.chunks));
        continue;
      }
      let fd = openLive(source, member.path);
      opened.push(fd);
      const live = assertWithinLimit(statLive(source, member, fd), reading);
      const stamped = { ...live, inode: isFresh(live) || before.isFresh ? DISTRUSTED : live.inode };
      if (copiesFirst) {
        const from = fd;
        fd = openScratchFile(store.fileFor(UNNUMBERED, 'tmp'));
        opened.push(fd);
        if (!(await copyBytes(from, fd, live.size, () => isLast || isStill(), reading))) return undefined;
      }
      const hash = async (): Promise<Entry> => {
        const { chunks, size } = await readBlocks(fd, live.size, reading.batches.draft, reading);
        return entryOf({ ...stamped, size }, folder.id, chunks);
      };
      const entry = copiesFirst ? undefined : await hash();
      pending.push(entry ? async () => entry : hash);
    }
    const after = stateOf(source, path);
    const isWhole =
      isProvable(before) &&
      isProvable(after) &&
      after.headers === before.headers &&
      sameStamp(database, after.members[0]);
    if (!isWhole && !isLast) return undefined;
    const entries: Entry[] = [];
    for (const next of pending) entries.push(await next());
    return { entries, isWhole };
  } catch (error) {
    // A journal goes with each commit.
    if (error instanceof UnreadError && error.isGone && lookAt(source, path)) return undefined;
    throw error;
  } finally {
    for (const fd of opened) fs.closeSync(fd);
  }
}

function observationsOf(
  entries: Entry[],
  isWhole: boolean,
  folder: number,
  versions: Map<string, Entry[]>,
): Observation[] {
  const heldAt = (path: string) => versions.get(path)?.find((version) => sightingIn(version, folder));
  const [database] = entries as [Entry];
  const current = versions.get(database.path)?.find(isCurrent);
  const observe = (kind: Observation['kind'], entry: Entry): Observation => ({
    kind,
    folder,
    entry,
    held: heldAt(entry.path),
    unit: kind === 'torn' ? undefined : database.path,
  });
  if (!isWhole && current && !current.writing) return entries.map((entry) => observe('torn', entry));

  const seen = entries.map((entry) => observe('seen', isWhole ? entry : { ...entry, writing: true }));
  const hasMovedOn = !(current && sameContent(current, database));
  const gone = [...versions]
    .filter(([path]) => !entries.some((entry) => entry.path === path))
    .flatMap(([, all]) => all.find((version) => isCurrent(version) || version.doubt !== undefined) ?? []);
  return hasMovedOn ? [...seen, ...gone.map((entry) => observe('superseded', entry))] : seen;
}

function stateOf(source: Source, path: string): State {
  const database = lookAt(source, path);
  if (!database) throw new UnreadError('it went while it was being saved', true);
  const wasFresh = isFresh(database);
  const [journal, log] = sidecarsOf(path).map((sidecar) => lookAt(source, sidecar));
  const headers = [headerOf(source, database, HEADER_BYTES.database), log && headerOf(source, log, HEADER_BYTES.log)];
  const members = [database, journal, log].filter((member) => member !== undefined);
  const isUnfinished =
    members.length === 1 && changedWithin(database, LONGEST_PAUSE) && hasWrongSize(headers[0] as Buffer, database.size);
  return { members, isUnfinished, headers: headers.map((header) => header?.toString('hex')).join(), isFresh: wasFresh };
}

/** The header's count of pages holds only if it was written by the last commit. */
function hasWrongSize(header: Buffer, size: number): boolean {
  if (header.length < HEADER_BYTES.database || header.readUInt32BE(24) !== header.readUInt32BE(92)) return false;
  const stated = header.readUInt32BE(28) * (header.readUInt16BE(16) === 1 ? 65536 : header.readUInt16BE(16));
  return stated > 0 && stated !== size;
}

function lookAt(source: Source, path: string): LiveEntry | undefined {
  const stats = source.mountOf(path) && onLive(() => source.statsOf(path));
  return stats?.isFile() ? describe(path, stats) : undefined;
}

function headerOf(source: Source, { path }: LiveEntry, bytes: number): Buffer {
  const read = (fd: number): Buffer => readAt(fd, Buffer.alloc(bytes), 0);
  return bestEffort(() => withFile(onDisk(source.fileOf(path)), READ_WITHOUT_WAITING, read)) ?? Buffer.alloc(0);
}

/** It has no name, so it goes with its descriptor whatever happens to the process. */
function openScratchFile(file: string): number {
  const fd = fs.openSync(file, 'wx+', PRIVATE_FILE.mode);
  removeFile(file);
  return fd;
}

/** False as soon as the copy is no longer worth finishing. */
async function copyBytes(
  from: number,
  to: number,
  size: number,
  isWorthIt: () => boolean,
  { buffer }: Reading,
): Promise<boolean> {
  for (let at = 0; at < size; at += buffer.length) {
    if (needsBreak()) await takeBreak();
    if (!isWorthIt()) return false;
    writeAll(
      to,
      onLive(() => readAt(from, buffer.subarray(0, Math.min(buffer.length, size - at)), at)),
    );
  }
  return true;
}
