// Putting back what a wipe takes from a running session. It touches no file that exists.
import { clock } from '../../base/clock.ts';
import { bestEffort, isExpected, isSerious, messageOf, type Omission } from '../../base/errors.ts';
import { log } from '../../base/log.ts';
import { DAY, MINUTE, SECOND } from '../../base/units.ts';
import { DEFAULT_CLEANUP_DAYS } from '../../claude/conversation.ts';
import type { SessionMetadata } from '../../claude/metadata.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import { refillableFolders } from '../../session/known-folders.ts';
import { withLock } from '../../session/running.ts';
import { ABSENCES_ONLY, saveSession } from '../../session/save.ts';
import { hasItsMarker, markerGoneAt, readMarker } from '../../snapshot/marker.ts';
import { QUIET_MS } from '../../snapshot/save/judge.ts';
import { type Entry, isAttached, isCurrent, isLostFrom, sightingIn, totalsOf } from '../../store/entry.ts';
import { openNewest } from '../../store/history.ts';
import { type LiveFolder, type Manifest, readHead } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import { gaveUpNotice, healNotices, remadeNotice } from '../notes.ts';
import { TREE_ENTRIES } from './backlog.ts';
import type { Hosting } from './hosting.ts';
import type { Outcome } from './session-schedule.ts';

const MOST_HEALS = 3;
const HEAL_WINDOW = 10 * MINUTE;

export class Healer {
  private readonly hosting: Hosting;
  private readonly id: string;
  private readonly visited: () => string[];
  /** Each wipe is tried once. A restore clears `wipedAt`, and so what it could not bring back is not tried again. */
  private readonly heals: { time: number; wipedAt: number }[] = [];
  private marked: string[] = [];
  private lacksTranscript = false;

  constructor(hosting: Hosting, id: string, visited: () => string[]) {
    this.hosting = hosting;
    this.id = id;
    this.visited = visited;
  }

  /** True once, when a marker has gone that the last pass saw. */
  hasJustLostMarker(): boolean {
    const before = this.marked.length;
    this.marked = this.marked.filter(readMarker);
    return this.marked.length < before;
  }

  /** What awaits healing after a pass. While saves fail, a wipe is not on record, and only the marker shows it. */
  wipeIn(manifest: Manifest | undefined, isRecorded: boolean, metadata: SessionMetadata = {}): Outcome['wipe'] {
    this.marked = (manifest?.homes ?? []).map(({ dir }) => dir).filter(readMarker);
    const wiped = this.foldersIn(manifest).filter(
      (folder) => this.awaitsHealing(folder) || (!isRecorded && lacksMarker(folder)),
    );
    // Another claude's clean-up takes even an open conversation, whose next row would then start a transcript afresh.
    const { transcriptTime = clock.now() } = metadata;
    const isExpired = this.visited().length > 0 && clock.now() - transcriptTime > DEFAULT_CLEANUP_DAYS * DAY;
    this.lacksTranscript = isExpired && !findTranscript(this.hosting.context.configDir, this.id);
    if (wiped.length === 0 && !this.lacksTranscript) return undefined;
    // A sweep must be over before its marker is planted again. With nothing left to take, it is.
    const quietFor = isRecorded && wiped.some(({ held }) => held > 0) ? QUIET_MS : SECOND;
    return { key: [this.lacksTranscript, ...wiped.map(({ wipedAt }) => wipedAt)].join(), quietFor };
  }

  /** A prompt waits for this, so it starts with a look at the marker. */
  async heal(signal?: AbortSignal): Promise<void> {
    const { context } = this.hosting;
    if (this.lacksTranscript) {
      this.lacksTranscript = false;
      const { restoreConversation } = await import('../../session/conversation/restore.ts');
      await withLock(context, this.id, () => restoreConversation(context, this.id, context.cwd), signal);
    }
    const manifest = bestEffort(() => readHead(storeOf(context, this.id)).manifest);
    // The folder's own time moves when a top folder goes, which can leave the marker.
    const mayBeWiped = (folder: LiveFolder): boolean =>
      this.awaitsHealing(folder) ||
      (folder.held > 0 && (!hasItsMarker(folder) || markerGoneAt(folder.dir) > (manifest?.time ?? 0)));
    if (this.foldersIn(manifest).some(mayBeWiped)) await withLock(context, this.id, () => this.refill(signal), signal);
  }

  /** Those that the run has visited, and those that the conversation may name. */
  private foldersIn(manifest: Manifest | undefined): LiveFolder[] {
    if (!manifest) return [];
    const dirs = [...this.visited(), ...refillableFolders(this.id, manifest)];
    return manifest.homes.filter(({ dir }) => dirs.includes(dir));
  }

  private awaitsHealing({ lost, wipedAt }: LiveFolder): boolean {
    return lost > 0 && wipedAt !== undefined && this.heals.every((heal) => heal.wipedAt !== wipedAt);
  }

  private async recordWipe(): Promise<void> {
    const { context, run, notifier } = this.hosting;
    const slice = { ...ABSENCES_ONLY, treeSize: TREE_ENTRIES };
    const { remade } = await saveSession(context, this.id, { intent: { kind: 'checkpoint', run: run.name }, slice });
    if (remade.length > 0) notifier.tell(remadeNotice(this.id, remade));
  }

  private async refill(signal: AbortSignal | undefined): Promise<void> {
    const { id, hosting } = this;
    const { context, notifier } = hosting;
    await this.recordWipe().catch((error) => log(`recording a wipe of ${id} failed: ${messageOf(error)}`));
    const { manifest, history, entries } = await openNewest(storeOf(context, id));
    const wiped = this.foldersIn(manifest).filter((folder) => this.awaitsHealing(folder) || lacksMarker(folder));
    if (!manifest || wiped.length === 0) return;
    const recent = this.heals.filter(({ time }) => clock.steady() - time < HEAL_WINDOW);
    if (recent.length >= MOST_HEALS) return notifier.tell(gaveUpNotice(id));

    const { restoreIntoLiveFolder } = await import('../../session/restore/live-folder.ts');
    const { datedFiles, unsavedPaths } = await import('../../session/restore/report.ts');
    let written: Entry[] = [];
    let failed: Omission[] = [];
    for (const folder of wiped) {
      const lost = entries.filter((entry) => isCurrent(entry) && mayBeGone(entry, folder));
      try {
        const request = { manifest, entries: lost, replace: 'nothing', hasStarted: true, signal } as const;
        const result = await restoreIntoLiveFolder(context, id, folder.dir, history, request);
        if (result.written.length > written.length) written = result.written;
        const unsaved = unsavedPaths(manifest, folder.dir, result.written);
        failed = [...failed, ...result.failed, ...unsaved.filter((skip) => isSerious(skip) && !isAttached(skip.path))];
      } catch (error) {
        if (!isExpected(error)) throw error;
        failed.push({ path: folder.dir, reason: messageOf(error) });
      }
    }
    if (signal?.aborted) return;
    this.heals.push({ time: clock.steady(), wipedAt: Math.max(...wiped.map(({ wipedAt = 0 }) => wipedAt)) });
    const { files } = totalsOf(written);
    if (files + failed.length > 0)
      notifier.tell(...healNotices(id, files, manifest.savedAt, failed, datedFiles(manifest, entries, written)));
  }
}

const lacksMarker = ({ marker, dir }: LiveFolder): boolean => marker !== undefined && !readMarker(dir);

/**
 * A marker that is still on record means that the wipe is not, and then anything may have gone. Nor is the loss of a
 * version that another folder had outdated.
 */
const mayBeGone = (entry: Entry, { id, marker, lost }: LiveFolder): boolean =>
  (marker !== undefined && lost === 0) || !sightingIn(entry, id) || isLostFrom(entry, id);
