import path from 'node:path';
import { CrError, DamageError, isAbsence, isRefusal, type Omission, reasonOf } from '../base/errors.ts';
import { lstatIfPresent, readRegularFile } from '../base/files.ts';
import { isObject } from '../base/jsonc.ts';
import { isCount, isText, isTime, listOf, oneOf, optional, shaped } from '../base/shape.ts';
import { attachmentOf } from './entry.ts';
import { isPart, type Part } from './part.ts';
import { isHash, seal, unseal } from './seal.ts';
import type { SessionStore } from './session-store.ts';

export const FORMAT = 2;

/** How many paths a manifest names as skipped, and how many as pending. */
export const MOST_OMISSIONS = 100;

export type Cause =
  'checkpoint' | 'exit' | 'manual' | 'before force' | 'restore' | 'import' | 'pull' | 'salvage' | 'forget';

/** A live folder of the session. */
export interface LiveFolder {
  id: number;
  dir: string;
  /** The stamp of its marker, while that is unbroken. */
  marker?: string;
  /** When a save planted that marker, beside files that were there before it. */
  plantedAt?: number;
  /** How many entries it holds, and how many it has lost to wipes. */
  held: number;
  lost: number;
  /** When the latest wipe was first seen, and when it was last seen to take something. */
  wipedSince?: number;
  wipedAt?: number;
  /** Why that counted as a wipe. */
  wipeReason?: string;
  /** `cr` itself has emptied it. */
  freed?: true;
  doubt?: Doubt;
}

/** Deletions that may yet turn out to be the start of a sweep. */
export interface Doubt {
  id: number;
  /** When the last of them was seen. */
  latest: number;
  /** The run that saw them, if one did. */
  run?: string;
  /** Tells the live folder from a later one at the same path. */
  birth: string;
}

export interface Manifest {
  format: number;
  number: number;
  time: number;
  /** When its files were last read. Earlier than `time` for a snapshot that only does bookkeeping. */
  savedAt: number;
  cause: Cause;
  /** The same for all snapshots of one run of claude. */
  run?: string;
  files: number;
  bytes: number;
  /** What is known of the session besides its files. The store only carries it. */
  about: object;
  homes: LiveFolder[];
  /** Snapshots that thinning must keep. Each manifest carries the list forward. */
  pinned: number[];
  /** Likewise, the snapshots before the latest large drops. */
  drops?: number[];
  /** The snapshot that the latest `forget` made, which may since have been thinned. */
  lastForget?: number;
  /** The first of the paths that were not saved. */
  skipped: Omission[];
  /** Paths that had changed, and whose turn to be read had not come. */
  pending?: string[];
  /** Ranks the last save of files, and of anything, among all sessions. See recency.ts. */
  order?: { files: number; any: number };
  /** The packs that held its chunks, with their sizes. See inventory.ts. */
  packs?: Record<string, number>;
  parts: Part[];
  /** Listing chunks that `forget` is about to hand to older snapshots. */
  holds?: string[];
}

export const folderAt = (manifest: Manifest | undefined, dir: string): LiveFolder | undefined =>
  manifest?.homes.find((folder) => folder.dir === dir);

export const nextFolderId = (manifest: Manifest | undefined): number =>
  Math.max(-1, ...(manifest?.homes ?? []).map(({ id }) => id)) + 1;

export const hasAttached = (manifest: Manifest | undefined, name: string): boolean =>
  manifest?.parts.some(({ first, summary }) => attachmentOf(first) === name && summary?.files !== 0) ?? false;

class NewerFormatError extends CrError {
  constructor(sessionStore: SessionStore, format: number) {
    super(`session ${sessionStore.id} was saved in store format ${format}, and this cr reads up to ${FORMAT}`, [
      'Upgrade cr.',
    ]);
  }
}

export const encodeManifest = (manifest: Manifest): string => seal(manifest);

/** Undefined if there is no such snapshot. */
export function readManifest(sessionStore: SessionStore, number: number): Manifest | undefined {
  const file = sessionStore.fileFor(number, 'snapshot');
  let bytes: Buffer;
  try {
    bytes = readRegularFile(manifestFile(file));
  } catch (error) {
    if (isAbsence(error) && !lstatIfPresent(file)) return undefined;
    // Passing over a sound snapshot would lose what only it lists, so a refusal is no damage.
    if (isRefusal(error)) throw error;
    throw new DamageError(`snapshot ${number} cannot be read: ${reasonOf(error)}`);
  }
  const manifest = unseal(bytes);
  if (typeof manifest?.format === 'number' && manifest.format > FORMAT)
    throw new NewerFormatError(sessionStore, manifest.format);
  if (!isManifest(manifest) || manifest.number !== number) throw new DamageError(`snapshot ${number} is damaged`);
  return manifest;
}

/** On a volume without hard links, a snapshot is a folder with the manifest inside. */
export const manifestFile = (snapshot: string): string =>
  lstatIfPresent(snapshot)?.isDirectory() ? path.join(snapshot, 'manifest') : snapshot;

export interface Head {
  /** The newest manifest that can be read. */
  manifest?: Manifest;
  highest: number;
  /** What was wrong with the newer ones. */
  problems: string[];
}

export function readHead(sessionStore: SessionStore): Head {
  const { snapshots, highest } = sessionStore.numbers();
  const problems = highest > (snapshots[0] ?? 0) ? [`snapshot ${highest} is missing`] : [];
  const next = readable(sessionStore, snapshots, problems).next();
  // Others may have committed and pruned since the folder was listed.
  if (next.value?.number !== highest && sessionStore.numbers().highest !== highest) return readHead(sessionStore);
  return { manifest: next.value, highest, problems };
}

/** Newest first. Damaged ones are passed over and named in `problems`. */
export const readManifests = (sessionStore: SessionStore, problems: string[] = []): Manifest[] => [
  ...readable(sessionStore, sessionStore.numbers().snapshots, problems),
];

export const manifestsUpTo = (sessionStore: SessionStore, last: number): Manifest[] =>
  readManifests(sessionStore).filter(({ number }) => number <= last);

function* readable(sessionStore: SessionStore, numbers: number[], problems: string[]): Generator<Manifest, undefined> {
  for (const number of numbers) {
    try {
      const manifest = readManifest(sessionStore, number);
      if (manifest) yield manifest;
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      problems.push(error.message);
    }
  }
}

export const isOmission = shaped<Omission>({ path: isText, reason: isText, harmless: oneOf(undefined, true) });

const isManifest = shaped<Manifest>({
  format: oneOf(1, FORMAT),
  number: isCount,
  time: isTime,
  savedAt: isTime,
  cause: isText,
  run: optional(isText),
  files: isCount,
  bytes: isCount,
  about: isObject,
  homes: listOf(
    shaped<LiveFolder>({
      id: isCount,
      dir: isText,
      marker: optional(isText),
      held: isCount,
      lost: isCount,
      plantedAt: optional(isTime),
      wipedSince: optional(isTime),
      wipedAt: optional(isTime),
      wipeReason: optional(isText),
      freed: oneOf(undefined, true),
      doubt: optional(shaped<Doubt>({ id: isCount, latest: isTime, run: optional(isText), birth: isText })),
    }),
  ),
  pinned: listOf(isCount),
  drops: optional(listOf(isCount)),
  lastForget: optional(isCount),
  skipped: listOf(isOmission),
  pending: optional(listOf(isText)),
  order: optional(shaped({ files: isCount, any: isCount })),
  packs: optional(isObject),
  parts: listOf(isPart),
  holds: optional(listOf(isHash)),
});
