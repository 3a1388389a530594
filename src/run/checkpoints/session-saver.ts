import { bestEffort, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { DAY, SECOND } from '../../base/units.ts';
import { DEFAULT_CLEANUP_DAYS } from '../../claude/conversation.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { takeTurn } from '../../session/running.ts';
import { type SaveMemory, type SaveResult, type SessionSave, saveSession } from '../../session/save.ts';
import { isThinningDue, thin } from '../../session/thinning.ts';
import { readMarker } from '../../snapshot/marker.ts';
import { QUIET_MS } from '../../snapshot/save/classify-absences.ts';
import { startsAtTop } from '../../snapshot/scope.ts';
import { type Manifest, readHead } from '../../store/manifest.ts';
import { encodeRecord } from '../../store/packs/frame.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Run } from '../journal.ts';
import { awaitsHealing, foldersInUse, heal } from './heal.ts';
import type { KeptSession } from './loop.ts';
import { tellOfRemade } from './remade.ts';
import { SlowParts } from './slow-parts.ts';

/** What a saver needs of its loop. */
export interface SaverHost {
  context: Context;
  run: Run;
  /** Stops whatever is being read. */
  readonly signal: AbortSignal;
  /** How much longer than usual the wait between quick passes is. */
  readonly extraWait: number;
  afterCommit(id: string, addedBytes: number): void;
}

export const warmUp = async (): Promise<void> => void (await encodeRecord(Buffer.from('warm'), []));

/** Looks after one session for the length of a run. */
export class SessionSaver {
  readonly id: string;
  readonly memory: SaveMemory = {};
  readonly problems = new Set<string>();
  session: KeptSession;
  manifest: Manifest | undefined;
  /** Of the last save that started at the top, unless that failed. */
  result: SaveResult | undefined;
  /** The latest stretch of failing saves. It stays after they recover. */
  trouble: { reason: string; from: number; to: number; lastGood: number | undefined; isOver?: true } | undefined;
  committed = 0;
  private readonly host: SaverHost;
  private readonly slowParts = new SlowParts((part) => this.save(part));
  private lastGood: number | undefined;
  private needsThinning = false;
  private wasMarkerGone = false;
  /** The time of the last transcript that went, so that each is tried once. */
  private healedTranscript: number | undefined;
  /** The wipes that await healing, and when they will have been quiet for long enough. */
  private wipes: { key: string; healAt: number } | undefined;

  constructor(host: SaverHost, session: KeptSession) {
    this.host = host;
    this.session = session;
    this.id = session.id;
  }

  /** Saves all that is quick to save, and hands the rest to the slow lanes. */
  async saveQuickly(): Promise<void> {
    this.result = await this.slowParts.saveRest();
  }

  startSlowWork(): void {
    this.slowParts.startDueJobs();
    const lane = this.slowParts.lane('thinning');
    // Thinning, like a scan, can hold a large tree's whole listing in memory, so it waits for a gap.
    if (!this.needsThinning || !lane.isFree || this.slowParts.isInTrees) return;
    this.needsThinning = false;
    lane.start(() => this.thin());
  }

  /** Slow work must have been told to stop. The small files go first, in case there is no time for more. */
  async prepareExit(): Promise<void> {
    if (!this.slowParts.isEmpty) await this.saveQuickly();
    await this.slowParts.finish();
  }

  async saveAtExit(isCutOff: boolean, onProgress?: Progress): Promise<void> {
    const lastRun = this.session.isOwn ? (isCutOff ? 'open' : 'ended') : undefined;
    this.result = await this.save({ cause: 'exit', lastRun, expectsWriters: isCutOff, onProgress });
    if (this.needsThinning && !isCutOff) await this.thin();
  }

  /** True once when a marker has gone that no pass has missed yet, and when a wipe has been quiet for long enough. */
  isPassUrgent(): boolean {
    return (
      (isMarkerGone(this.manifest) && !this.wasMarkerGone) ||
      performance.now() >= (this.wipes?.healAt ?? Number.POSITIVE_INFINITY)
    );
  }

  async healIfDue(): Promise<void> {
    const { context, run, signal } = this.host;
    const { manifest, id, session } = this;
    const folders = manifest ? foldersInUse(id, manifest, session.folders) : [];
    const { heals } = run.read();
    // While saves fail, a wipe is not on record, and only the marker shows it.
    const wiped = folders.filter(
      (folder) => awaitsHealing(folder, heals) || (!this.result && folder.marker && !readMarker(folder.dir)),
    );
    const key = wiped.map(({ wipedAt }) => wipedAt).join();
    // A sweep must be over before its marker is planted again. With nothing left to take, it is.
    const quiet = wiped.some(({ held }) => held > 0) && this.result ? QUIET_MS : SECOND;
    if (wiped.length === 0) this.wipes = undefined;
    else if (key !== this.wipes?.key) this.wipes = { key, healAt: performance.now() + quiet };
    if (!this.wipes || performance.now() < this.wipes.healAt) return;
    this.wipes.healAt = Number.POSITIVE_INFINITY;
    await heal(context, run, id, session.folders, signal).catch((error) =>
      log(`healing ${id} failed: ${messageOf(error)}`),
    );
    this.readManifest();
  }

  /** Another claude's clean-up takes even an open conversation, whose next row would then start a transcript afresh. */
  async healConversation(): Promise<void> {
    const { context } = this.host;
    const { transcriptTime = Date.now() } = this.memory.metadata ?? {};
    const isDue = Date.now() - transcriptTime > DEFAULT_CLEANUP_DAYS * DAY && transcriptTime !== this.healedTranscript;
    if (!isDue || !this.session.isOwn || findTranscript(context.configDir, this.id)) return;
    this.healedTranscript = transcriptTime;
    const { restoreConversation } = await import('../../session/conversation/restore.ts');
    await takeTurn(context, this.id, () => restoreConversation(context, this.id, context.cwd));
  }

  /** Undefined if it failed. */
  private async save(options: Partial<SessionSave>): Promise<SaveResult | undefined> {
    const { context, run, signal, extraWait } = this.host;
    const { folders, cwd, isOwn } = this.session;
    const isFromTop = startsAtTop(options);
    if (isFromTop) this.wasMarkerGone = isMarkerGone(this.manifest);
    try {
      const result = await saveSession(context, this.id, {
        ...{ cause: 'checkpoint', run: run.name, folders, cwd, signal, memory: this.memory },
        ...{ isAtWork: true, expectsWriters: true, thinsLater: true, lastRun: isOwn ? 'open' : undefined },
        blindFor: this.slowParts.blindFor + extraWait,
        ...options,
      });
      if (isFromTop) this.manifest = result.manifest;
      if (isFromTop) this.lastGood = Date.now();
      if (isFromTop && this.trouble) this.trouble.isOver = true;
      for (const problem of result.problems) this.problems.add(problem);
      tellOfRemade(run, this.id, result.remade);
      this.needsThinning ||= isThinningDue(result);
      this.committed += result.committed;
      if (result.committed > 0) this.host.afterCommit(this.id, result.addedBytes);
      return result;
    } catch (error) {
      this.noteFailure(messageOf(error));
      return undefined;
    }
  }

  private async thin(): Promise<void> {
    const { context, signal } = this.host;
    const warnings = await thin(context, storeOf(context, this.id), signal).catch((error) => [messageOf(error)]);
    for (const warning of warnings) this.problems.add(warning);
  }

  private noteFailure(reason: string): void {
    this.readManifest();
    const ongoing = this.trouble?.isOver ? undefined : this.trouble;
    if (reason !== this.trouble?.reason) log(`saving ${this.id} failed: ${reason}`);
    const lastGood = this.lastGood ?? this.manifest?.savedAt;
    this.trouble = { reason, from: ongoing?.from ?? Date.now(), to: Date.now(), lastGood };
  }

  private readManifest(): void {
    this.manifest = bestEffort(() => readHead(storeOf(this.host.context, this.id)).manifest) ?? this.manifest;
  }
}

const isMarkerGone = (manifest: Manifest | undefined): boolean =>
  manifest?.homes.some(({ marker, dir }) => marker && !readMarker(dir)) ?? false;
