import type { Config } from '../../base/config.ts';
import type { Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import type { Cause, Manifest } from '../../store/manifest.ts';
import type { ScanOptions } from '../scan.ts';
import type { Scope } from '../scope.ts';
import type { Mount } from '../source.ts';
import type { BaseCache } from './open-base.ts';

/**
 * What the session was doing since its files were last seen, which decides whose doing an absence is.
 * `idle`: nothing. `open`: it was running. `vouched`: the user says that the folder is as it should be.
 * `working`: it was running, and was seen to act.
 */
export type Activity = 'idle' | 'open' | 'vouched' | 'working';

/** The session as it is now. */
export interface Subject {
  /** Its live folders. */
  dirs: string[];
  /** Its files elsewhere. */
  mounts?: Mount[];
  about: object;
  /** `about` is worth a snapshot by itself. */
  hasNewFacts?: boolean;
  /** Asked only if something is absent. */
  activity(): Activity;
}

export interface SaveRequest extends Pick<ScanOptions, 'treeSize' | 'onFolder'> {
  /** Given the snapshot that the save builds on. */
  locate(parent: Manifest | undefined): Subject;
  cause: Cause;
  run?: string;
  config: Config;
  /** The top folder whose small files come first. */
  preferred?: string;
  /** Deletions, these and earlier ones, can no longer be revoked. */
  settlesDeletions?: boolean;
  /** Programs may be in the middle of writing, so a file that changed just now is marked as unfinished. */
  expectsWriters?: boolean;
  /** By default, everything. */
  scope?: Scope;
  /** Whether to leave something for another save, having taken on `bytes` and `count` already. */
  defers?(unit: { path: string; size: number }, taken: { bytes: number; count: number }): boolean;
  /** Whether a tree that it does not enter is known to await a scan. */
  isBehind?(tree: string): boolean;
  /** Paths outside its scope that have changed, and that another save is about to read. */
  unsavedElsewhere?(): string[];
  /** How long some of the folder may go unseen between two looks. */
  blindFor?: number;
  baseCache?: BaseCache;
  /** Stops the reading. What is done by then is committed. */
  signal?: AbortSignal;
  onProgress?: Progress;
}

/** Files that must be read together, and that a save has left for another. */
export interface Deferred {
  paths: string[];
  size: number;
}

export interface SaveResult {
  /** The newest snapshot. Unset for a session that has nothing to save. */
  manifest: Manifest | undefined;
  committed: number;
  /** Before compression. */
  addedBytes: number;
  skipped: Omission[];
  /** What was skipped for lack of room would take, as far as the attempt showed. */
  unfitted: number[];
  /** Damage and conflicts that the save worked around. */
  problems: string[];
  /** Files that are smaller than before a wipe, and so may have been made again from nothing. */
  remade: string[];
  /** Whether a live folder with something in it was found. */
  isLive: boolean;
  scanned: number;
  deferred: Deferred[];
  /** Files that were in motion or have moved away, and need another look even if nothing more happens to them. */
  unsettled: string[];
  /** The folders that it met and did not enter. */
  trees: string[];
}
