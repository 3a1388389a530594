import { bestEffort, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { MINUTE, SECOND, sum } from '../../base/units.ts';
import type { SessionMetadata } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import { saveSession } from '../../session/save.ts';
import { readMarker } from '../../snapshot/marker.ts';
import { QUIET_MS } from '../../snapshot/save/classify-changes.ts';
import type { SaveResult } from '../../snapshot/save/save.ts';
import { type LiveFolder, type Manifest, readHead } from '../../store/manifest.ts';
import { encodeRecord } from '../../store/packs/frame.ts';
import { SessionStore } from '../../store/session-store.ts';
import type { Run } from '../journal.ts';
import { foldersInUse, hasFreshLoss, heal } from './heal.ts';

/** An agent that never stops deleting never leaves the folder quiet, but a sweep takes the marker within this time. */
const LONGEST_DOUBT = 2 * MINUTE;

export interface Pass {
  cause: 'checkpoint' | 'exit';
  signal: AbortSignal;
  onProgress?: Progress;
}

export const warmUp = async (): Promise<void> => void (await encodeRecord(Buffer.from('warm'), []));

/** Looks after one session for the length of a run. */
export class SessionSaver {
  readonly id: string;
  readonly memory: { about?: SessionMetadata } = {};
  manifest: Manifest | undefined;
  /** Of the last save, unless that failed. */
  result: SaveResult | undefined;
  /** The latest stretch of failing saves. It stays after they recover. */
  trouble: { reason: string; from: number; to: number; lastGood: number | undefined } | undefined;
  committed = 0;
  readonly problems = new Set<string>();
  private readonly context: Context;
  private readonly run: Run;
  private missingSince = new Map<string, number>();
  private lastGood: number | undefined;
  private isFailing = false;
  private markerAlarm = false;
  private healAt: number | undefined;

  constructor(context: Context, run: Run, id: string) {
    this.context = context;
    this.run = run;
    this.id = id;
  }

  get entries(): number {
    return sum(this.manifest?.homes ?? [], (home) => home.held);
  }

  async save(pass: Pass): Promise<void> {
    const visits = this.run.all('visit').filter((visit) => visit.id === this.id);
    // Only a session that this claude ran is known to have ended.
    const isFinal = pass.cause === 'exit' && visits.length > 0;
    try {
      this.result = await saveSession(this.context, this.id, {
        ...pass,
        run: this.run.name,
        homes: visits.map(({ home }) => home),
        cwd: visits[0]?.cwd,
        memory: this.memory,
        believe: (deleted) => (isFinal ? deleted : this.settled(deleted)),
      });
      this.manifest = this.result.manifest;
      for (const problem of this.result.problems) this.problems.add(problem);
      this.committed += this.result.committed;
      this.lastGood = Date.now();
      this.isFailing = false;
    } catch (error) {
      this.noteFailure(messageOf(error));
    }
  }

  /** True once for each wipe that a pass has not seen yet, and when one has been quiet for long enough to be healed. */
  needsPassNow(): boolean {
    const isBroken = this.manifest?.homes.some((home) => home.marker && !readMarker(home.dir)) ?? false;
    const isNews = isBroken && !this.markerAlarm;
    this.markerAlarm = isBroken;
    const isRipe = this.healAt !== undefined && Date.now() >= this.healAt;
    if (isRipe) this.healAt = undefined;
    return isNews || isRipe;
  }

  async healIfDue(signal: AbortSignal): Promise<void> {
    if (!this.manifest?.homes.some((home) => home.lost > 0) && !(this.isFailing && this.markerAlarm)) return;
    const wiped = foldersInUse(this.run, this.id, this.manifest as Manifest).filter((home) =>
      hasFreshLoss(this.run, this.id, home),
    );
    const dueAt = Math.max(...wiped.map(quietAt));
    if (Date.now() < dueAt) {
      this.healAt = dueAt;
    } else if (wiped.length > 0 || this.isFailing) {
      await heal(this.context, this.run, this.id, signal).catch((error) =>
        log(`healing ${this.id} failed: ${messageOf(error)}`),
      );
      this.manifest = this.readManifest();
    }
  }

  private settled(deleted: string[]): string[] {
    const now = Date.now();
    const since = new Map(deleted.map((path) => [path, this.missingSince.get(path) ?? now]));
    const goneFor = (path: string): number => now - (since.get(path) ?? now);
    this.missingSince = since;
    return deleted.every((path) => goneFor(path) >= QUIET_MS)
      ? deleted
      : deleted.filter((path) => goneFor(path) >= LONGEST_DOUBT);
  }

  private noteFailure(reason: string): void {
    this.manifest = this.readManifest();
    if (!this.isFailing || reason !== this.trouble?.reason) log(`saving ${this.id} failed: ${reason}`);
    const from = this.isFailing && this.trouble ? this.trouble.from : Date.now();
    this.trouble = { reason, from, to: Date.now(), lastGood: this.lastGood ?? this.manifest?.savedAt };
    this.result = undefined;
    this.isFailing = true;
  }

  private readManifest(): Manifest | undefined {
    return bestEffort(() => readHead(new SessionStore(this.context.store, this.id)).manifest) ?? this.manifest;
  }
}

/** A sweep must be over before its marker is planted again. With nothing left to take, it is. */
const quietAt = (home: LiveFolder): number => (home.wipedAt ?? 0) + (home.held > 0 ? QUIET_MS : SECOND);
