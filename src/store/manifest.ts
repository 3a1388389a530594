import path from 'node:path';
import { CrError, codeOf, DamageError, isAbsence, type Omission, reasonOf } from '../base/errors.ts';
import { lstatIfPresent, readRegularFile } from '../base/files.ts';
import { isHash, seal, unseal } from './seal.ts';
import { isCount, isText, isTime, listOf, oneOf, optional, shaped } from './shape.ts';
import type { Vault } from './vault.ts';

export const FORMAT = 1;

export type Cause = 'checkpoint' | 'exit' | 'manual' | 'before force' | 'restore' | 'import' | 'salvage' | 'forget';

/** What is known of the session besides its files. The store only carries it. */
export interface About {
  title?: string;
  /** A title of a higher rank replaces one of a lower rank. */
  titleRank?: number;
  project?: string;
  slug?: string;
  /** Other sessions whose folders hold this one's task output. */
  uses?: string[];
  /** The scratchpad that the conversation was last told of. */
  announced?: string;
  /** How far the transcript has been read for the above. */
  transcriptBytes?: number;
}

/** A live folder of the session. */
export interface Home {
  id: number;
  dir: string;
  /** The stamp of its marker, while that is unbroken. */
  marker?: string;
  /** How many entries it holds, and how many it has lost to wipes. */
  held: number;
  lost: number;
  /** When a wipe was last seen to take something. */
  wipedAt?: number;
}

/** A stretch of the listing, from the path `first` up to the next part. */
export interface Part {
  first: string;
  chunks: string[];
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
  about: About;
  homes: Home[];
  /** Snapshots that thinning must keep. Each manifest carries the list forward. */
  pinned: number[];
  /** Likewise, the snapshots before the latest large drops. */
  drops?: number[];
  /** The first of the paths that were not saved. */
  skipped: Omission[];
  /** Of all stats in the live folders, when the snapshot left nothing undone. */
  fingerprint?: string;
  parts: Part[];
  /** Listing chunks that `forget` is about to hand to older snapshots. */
  holds?: string[];
}

export class NewerFormatError extends CrError {
  constructor(vault: Vault, format: number) {
    super(`session ${vault.id} was saved in store format ${format}, and this cr reads up to ${FORMAT}`, [
      'Upgrade cr.',
    ]);
  }
}

export const encodeManifest = (manifest: Manifest): string => seal(manifest);

/** Undefined if there is no such snapshot. */
export function readManifest(vault: Vault, number: number): Manifest | undefined {
  const file = vault.fileFor(number, 'snapshot');
  let bytes: Buffer;
  try {
    bytes = readRegularFile(manifestFile(file));
  } catch (error) {
    if (isAbsence(error) && !lstatIfPresent(file)) return undefined;
    // Passing over a sound snapshot would lose what only it lists, so a refusal that can be mended is no damage.
    if (codeOf(error) && !isAbsence(error) && codeOf(error) !== 'EIO') throw error;
    throw new DamageError(`snapshot ${number} cannot be read: ${reasonOf(error)}`);
  }
  const manifest = unseal(bytes);
  if (typeof manifest?.format === 'number' && manifest.format > FORMAT)
    throw new NewerFormatError(vault, manifest.format);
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

export function readHead(vault: Vault): Head {
  const { snapshots, highest } = vault.numbers();
  const problems = highest > (snapshots[0] ?? 0) ? [`snapshot ${highest} is missing`] : [];
  const next = readable(vault, snapshots, problems).next();
  // Others may have committed and pruned since the folder was listed.
  if (next.value?.number !== highest && vault.numbers().highest !== highest) return readHead(vault);
  return { manifest: next.value, highest, problems };
}

/** Newest first. Damaged ones are passed over and named in `problems`. */
export const readManifests = (vault: Vault, problems: string[] = []): Manifest[] => [
  ...readable(vault, vault.numbers().snapshots, problems),
];

function* readable(vault: Vault, numbers: number[], problems: string[]): Generator<Manifest, undefined> {
  for (const number of numbers) {
    try {
      const manifest = readManifest(vault, number);
      if (manifest) yield manifest;
    } catch (error) {
      if (!(error instanceof DamageError)) throw error;
      problems.push(error.message);
    }
  }
}

export const isAbout = shaped<About>({
  title: optional(isText),
  titleRank: optional(isCount),
  project: optional(isText),
  slug: optional((value) => typeof value === 'string' && /^[a-zA-Z0-9-]+$/.test(value)),
  uses: optional(listOf((value) => typeof value === 'string' && /^[0-9a-f-]{36}$/.test(value))),
  announced: optional(isText),
  transcriptBytes: optional(isCount),
});

const isManifest = shaped<Manifest>({
  format: oneOf(FORMAT),
  number: isCount,
  time: isTime,
  savedAt: isTime,
  cause: isText,
  run: optional(isText),
  files: isCount,
  bytes: isCount,
  about: isAbout,
  homes: listOf(
    shaped<Home>({
      id: isCount,
      dir: isText,
      marker: optional(isText),
      held: isCount,
      lost: isCount,
      wipedAt: optional(isTime),
    }),
  ),
  pinned: listOf(isCount),
  drops: optional(listOf(isCount)),
  skipped: listOf(shaped<Omission>({ path: isText, reason: isText, harmless: oneOf(undefined, true) })),
  fingerprint: optional(isText),
  parts: listOf(shaped<Part>({ first: isText, chunks: listOf(isHash) })),
  holds: optional(listOf(isHash)),
});
