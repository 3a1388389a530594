import type { Config } from '../../base/config.ts';
import type { Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import type { Cause, Manifest } from '../../store/manifest.ts';
import type { ScanOptions } from '../scan.ts';
import type { Scope } from '../scope.ts';
import type { Mount } from '../source.ts';
import type { Activity } from './judge.ts';
import type { BaseCache } from './open-base.ts';

/** What is being saved. */
export interface Subject {
  config: Config;
  /** The top folder whose small files are read first, and the one whose large files are read last. */
  order: { first: string; last: string };
  /** Given the snapshot that the save builds on. */
  locate(parent: Manifest | undefined): Session;
}

/** The session as it is now. */
export interface Session {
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

/** Why a save is made. */
export type Intent =
  /** By a run, while claude is there. `maxUnseenMs`: how long some of the folder may go unseen between two looks. */
  | { kind: 'checkpoint'; run: string; maxUnseenMs?: number }
  /** A run's last save of a session. If it was cut off, programs may still be writing. */
  | { kind: 'exit'; run: string; maxUnseenMs?: number; isCutOff?: boolean }
  /** `cr save`. `isVouched`: the user says that the folder is as it should be, which cron cannot. */
  | { kind: 'manual'; isVouched: boolean; isBeforeFree?: boolean }
  /** Nobody is at work in the session, as before a restore or a pull, though somebody may have been until now. */
  | { kind: 'catch up'; wasAtWork?: boolean; run?: string };

/** How much of the session a save takes on. By default, all of it. Whatever the scope, a unit is taken whole. */
export interface Slice extends Pick<ScanOptions, 'treeSize' | 'onFolder'> {
  scope?: Scope;
  /** Whether to leave something for another save, having taken on `bytes` and `count` already. */
  defers?(task: { path: string; size: number }, taken: { bytes: number; count: number }): boolean;
  /** Whether a tree that it does not enter is known to await a scan. */
  isBehind?(tree: string): boolean;
  /** Paths outside its scope that have changed, and that another save is about to read. */
  unsavedElsewhere?(): string[];
}

export interface Control {
  /** Stops the reading. What is done by then is committed. */
  signal?: AbortSignal;
  onProgress?: Progress;
  baseCache?: BaseCache;
}

export interface SaveRequest {
  intent: Intent;
  slice?: Slice;
  control?: Control;
}

/** What follows from an intent. */
export interface Rules {
  cause: Cause;
  run?: string;
  maxUnseenMs?: number;
  /** Deletions, these and earlier ones, can no longer be revoked. */
  settlesDeletions?: boolean;
  /** Programs may be in the middle of writing, so a file that changed just now is marked as unfinished. */
  expectsWriters?: boolean;
}

export function rulesOf(intent: Intent): Rules {
  switch (intent.kind) {
    case 'checkpoint':
      return { cause: 'checkpoint', run: intent.run, maxUnseenMs: intent.maxUnseenMs, expectsWriters: true };
    case 'exit':
      return { cause: 'exit', run: intent.run, maxUnseenMs: intent.maxUnseenMs, expectsWriters: intent.isCutOff };
    case 'manual':
      return { cause: 'manual', settlesDeletions: intent.isVouched || intent.isBeforeFree };
    case 'catch up':
      return { cause: 'checkpoint', run: intent.run };
  }
}

/** One save, as its steps see it. */
export interface Saving extends Pick<Subject, 'config' | 'order'> {
  session: Session;
  rules: Rules;
  slice: Slice;
  control: Control;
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
  /** What was skipped for lack of room, and what it would take as far as the attempt showed. */
  unfitted: { path: string; size: number }[];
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
