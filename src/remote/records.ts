// What a store remembers of its remote. Losing any of it costs a larger push or a false "both sides changed", and
// never a snapshot.

import crypto from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { makeFolder, replaceFile } from '../base/durable.ts';
import { bestEffort, unlessAbsent } from '../base/errors.ts';
import { namesIn, PRIVATE_FILE, readRegularFile } from '../base/files.ts';
import { isObject } from '../base/jsonc.ts';
import { isCount, isText, isTime, listOf, oneOf, optional, shaped } from '../base/shape.ts';
import type { Context } from '../session/context.ts';
import { withLock } from '../session/running.ts';
import { assertSameRoot } from '../store/root.ts';
import { seal, sha256, unseal } from '../store/seal.ts';
import { forgottenDir, type SessionStore } from '../store/session-store.ts';
import { type CopyFolder, isSummaryName, isWriter } from './layout.ts';
import type { Remote } from './rclone/remote.ts';
import {
  type Clock,
  type Content,
  covers,
  isClock,
  isContent,
  isRuling,
  isVersion,
  type Ruling,
  type Version,
} from './version.ts';

/** One for each session, in its folder. A session that is lost and saved again is thus a new writer. */
export interface SyncRecord {
  /** The identity of the store that `writer` belongs to. */
  store?: string;
  writer: string;
  /** The last summaries that this writer uploaded. Any other in its folder is a twin's. */
  summaries: string[];
  /** What was last pushed or pulled. */
  version?: Version;
  /** The snapshot here that `version` was taken from. */
  snapshot?: number;
  /** The content that it had when its clock last moved, before any erasure or expiry. */
  origin?: Content;
  /** Written before a pull commits, so that a crash just after does not make the pulled work look like ours. */
  arriving?: Version;
  /** Other machines' diverging work, and the snapshots that hold it. */
  setAside: { clock: Clock; snapshot: number }[];
  rulings?: Ruling[];
  /** See deletions.ts. */
  deletions?: string[];
  /** The first two runs that worked on the session here. */
  runs?: string[];
  pushed?: Pushed;
  /** The work that this store last sent to, or took from, the remote with that key. */
  seen?: { remote: string; clock: Clock };
}

export interface Pushed {
  remote: string;
  snapshot: number;
  /** A hash of the names of the session's files. */
  files: string;
  /** A hash for each manifest, since `forget` rewrites them under the same name. */
  manifests: Record<string, string>;
  /** The copy failed `verify --remote`, so all of it is to be sent again. */
  isDamaged?: true;
}

const isSyncRecord = shaped<SyncRecord>({
  store: optional(isText),
  writer: isWriter,
  summaries: listOf(isText),
  version: optional(isVersion),
  snapshot: optional(isCount),
  origin: optional(isContent),
  arriving: optional(isVersion),
  setAside: listOf(shaped({ clock: isClock, snapshot: isCount })),
  rulings: optional(listOf(isRuling)),
  deletions: optional(listOf(isText)),
  runs: optional(listOf(isText)),
  pushed: optional(
    shaped<Pushed>({
      remote: isText,
      snapshot: isCount,
      files: isText,
      manifests: isObject,
      isDamaged: oneOf(undefined, true),
    }),
  ),
  seen: optional(shaped({ remote: isText, clock: isClock })),
});

export const recordsDir = (store: string): string => path.join(store, 'remote');
const identityFile = (store: string): string => path.join(recordsDir(store), 'identity');

/** A copy of a file has another inode and birth time, so a copied store does not inherit this. */
function identityOf(store: string): string | undefined {
  const stats = unlessAbsent(() => fs.statSync(identityFile(store), { bigint: true }));
  return stats && `${stats.ino}-${stats.birthtimeNs}`;
}

export function makeRecordsDir(store: string): string {
  assertSameRoot(store);
  makeFolder(recordsDir(store));
  if (!identityOf(store)) fs.appendFileSync(identityFile(store), '', PRIVATE_FILE);
  return recordsDir(store);
}

function readSealed<T>(file: string, isSound: (value: unknown) => value is T): T | undefined {
  const bytes = bestEffort(() => readRegularFile(file));
  const value = bytes && unseal(bytes);
  return isSound(value) ? value : undefined;
}

export const asNewWriter = (record: Omit<SyncRecord, 'writer' | 'summaries'>): SyncRecord => ({
  ...record,
  writer: crypto.randomBytes(8).toString('hex'),
  summaries: [],
  pushed: undefined,
});

export function readRecord({ root, syncFile }: SessionStore): SyncRecord {
  const record = readSealed(syncFile, isSyncRecord);
  return record?.store && record.store === identityOf(root) ? record : asNewWriter(record ?? { setAside: [] });
}

export const writeRecord = ({ root, syncFile }: SessionStore, record: SyncRecord): void =>
  replaceFile(syncFile, seal({ ...record, store: identityOf(root) }));

/** Keeps a pull and a push from changing the newest snapshot or the record between the reading of one and of the other. */
export const withRecord = <T>(context: Context, id: string, remote: Remote, action: () => Promise<T>): Promise<T> =>
  withLock(context, `${id}.sync`, action, remote.signal);

/** The latest snapshot that holds another machine's diverging work, or the one that holds `work`. */
export function setAsideIn(sessionStore: SessionStore, work: Clock = {}): number | undefined {
  const { snapshots } = sessionStore.numbers();
  const { setAside } = readRecord(sessionStore);
  return setAside.findLast(({ clock, snapshot }) => covers(clock, work) && snapshots.includes(snapshot))?.snapshot;
}

/** The work that this store knows the remote to have had. Earlier releases recorded only that it had some. */
export function seenOn({ key }: Remote, { seen, pushed }: SyncRecord): Clock | undefined {
  if (seen?.remote === key) return seen.clock;
  return pushed?.remote === key ? {} : undefined;
}

/** What a push sends. Packs above the newest snapshot belong to a save that has not committed. */
export function committedFiles(sessionStore: SessionStore) {
  const files = sessionStore.files().filter(({ kind }) => kind !== 'tmp' && kind !== 'last');
  const newest = Math.max(0, ...files.filter(({ kind }) => kind === 'snapshot').map(({ number }) => number));
  const committed = files.filter(({ number }) => number <= newest);
  const names = committed.map(({ file }) => path.basename(file)).sort();
  return { files: committed, newest, hash: sha256(names.join()) };
}

/** A disk image or a rolled-back machine keeps even its inodes, and shows only by a summary that this store did not write. */
export const isWrittenBy = ({ writer, summaries }: Pick<SyncRecord, 'writer' | 'summaries'>, folder: CopyFolder) =>
  folder.writer === writer && [...folder.sizes.keys()].filter(isSummaryName).every((name) => summaries.includes(name));

export interface Erasure {
  id: string;
  writer: string;
  summaries: string[];
  /** The remote is known to have had the session. */
  wasSeen: boolean;
  /** The note that it is due. */
  file: string;
}

/** `SessionStore.remove` leaves a session's record among the notes, where it stays until the remote copy is erased. */
export function dueErasures(store: string, remote: Remote): Erasure[] {
  return namesIn(forgottenDir(store)).flatMap((name) => {
    const file = path.join(forgottenDir(store), name);
    const record = readSealed(file, isSyncRecord);
    const isDue = record && record.store === identityOf(store) && (record.pushed?.remote ?? remote.key) === remote.key;
    if (!isDue) return [];
    const { writer, summaries } = record;
    return { id: name.split('.')[0] as string, file, writer, summaries, wasSeen: !!seenOn(remote, record) };
  });
}

/** How pushing last went, since most pushes run where nobody sees them. */
export interface Health {
  remote: string;
  failure?: { since: number; reason: string };
}

const isHealth = shaped<Health>({
  remote: isText,
  failure: optional(shaped({ since: isTime, reason: isText })),
});

const healthFile = (store: string): string => path.join(recordsDir(store), 'health');

export function readHealth(store: string, remote: Remote): Health {
  const health = readSealed(healthFile(store), isHealth);
  return health?.remote === remote.key ? health : { remote: remote.key };
}

export function writeHealth(store: string, health: Health): void {
  bestEffort(() => {
    makeRecordsDir(store);
    replaceFile(healthFile(store), seal(health));
  });
}
