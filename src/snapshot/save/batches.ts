import type { Omission } from '../../base/errors.ts';
import { MiB, SECOND } from '../../base/units.ts';
import { withPin } from '../../store/amend.ts';
import { Draft } from '../../store/draft.ts';
import { type Entry, isCurrent, totalsOf } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import type { Head, LiveFolder, Manifest } from '../../store/manifest.ts';
import { isLargeDrop, MOST_DROPS } from '../../store/retention.ts';
import type { LiveEntry } from '../live-entry.ts';
import { keepHomes, type Observation, reconcile } from './reconcile.ts';
import type { SaveRequest } from './save.ts';

export const MAX_RECORDED_OMISSIONS = 100;
const LARGE_FILE_BYTES = 64 * MiB;
const LONGEST_BATCH_MS = 3 * SECOND;

interface Settings extends Pick<SaveRequest, 'cause' | 'run' | 'config' | 'placed'> {
  about: object;
  homes: LiveFolder[];
  damaged: Set<string> | undefined;
  followsWipe: boolean;
}

/** Commits one save as one snapshot, or as several if it is long, so that a crash loses only the last of them. */
export class Batches {
  draft: Draft;
  committed = 0;
  readonly conflicts: string[] = [];
  private readonly history: History;
  private readonly settings: Settings;
  private head: Head;
  private entries: Entry[];
  private news: Observation[] = [];
  private startedAt = Date.now();
  /** How much of the draft's data belongs to files that were read to the end. */
  private usefulBytes = 0;

  constructor(history: History, head: Head, entries: Entry[], settings: Settings) {
    this.history = history;
    this.head = head;
    this.entries = entries;
    this.settings = settings;
    this.draft = this.newDraft();
  }

  get manifest(): Manifest | undefined {
    return this.head.manifest;
  }

  add(news: Observation[]): void {
    for (const item of news) this.news.push(item);
    this.usefulBytes = this.draft.addedBytes;
  }

  /** Whether an entry's chunks may be named again without reading the file. */
  holds(entry: Entry): boolean {
    return entry.chunks.every((id) => this.draft.has(id));
  }

  isDueBefore(next: LiveEntry): boolean {
    return this.usefulBytes > 0 && (next.size >= LARGE_FILE_BYTES || Date.now() - this.startedAt > LONGEST_BATCH_MS);
  }

  async commitSoFar(): Promise<void> {
    await this.commit(this.manifest?.skipped ?? [], undefined);
    this.history.data.refresh();
    this.draft = this.newDraft();
  }

  /** A large file has a batch to itself, so the space of one that was given up comes back at once. */
  dropPartialFile(): void {
    if (this.usefulBytes > 0 || this.draft.addedBytes === 0) return;
    this.draft.abandon();
    this.draft = this.newDraft();
  }

  async finish(skipped: Omission[], fingerprint: string | undefined, isNeededAnyway: boolean): Promise<void> {
    const recorded = skipped.slice(0, MAX_RECORDED_OMISSIONS);
    const hasNewOmissions = JSON.stringify(recorded) !== JSON.stringify(this.manifest?.skipped ?? []);
    if (this.news.length > 0 || hasNewOmissions || isNeededAnyway) await this.commit(recorded, fingerprint);
  }

  abandon(): void {
    this.draft.abandon();
  }

  private async commit(skipped: Omission[], _fingerprint: string | undefined): Promise<void> {
    const { cause, run, about, homes, placed, followsWipe } = this.settings;
    const parent = this.manifest;
    const now = Date.now();
    const reconciled = reconcile(this.entries, this.news, now);
    const entries = keepHomes(reconciled, new Set(homes.map((home) => home.id)));
    const outvoted = entries.filter(({ state }) => state === 'displaced');
    // A restore from history makes old versions current, and must not be the end of the newer ones.
    const rewinds = placed && this.draft.addedBytes > 0;
    const pinned = (followsWipe && this.committed === 0) || rewinds ? withPin(parent) : [...(parent?.pinned ?? [])];
    if (outvoted.length > 0) pinned.push(this.draft.number);
    const isDrop = parent && isLargeDrop(parent, totalsOf(entries.filter(isCurrent)));
    const drops = isDrop ? [...(parent.drops ?? []), parent.number].slice(-MOST_DROPS) : parent?.drops;
    const manifest = await this.draft.commit(entries, {
      cause,
      run,
      about,
      homes,
      pinned,
      drops,
      skipped,
    });
    for (const { path } of outvoted) {
      this.conflicts.push(
        `${path} differs between two of the session's folders; the newer is kept, and the other is in snapshot ${manifest.number}`,
      );
    }
    this.head = { manifest, highest: manifest.number, problems: [] };
    this.entries = outvoted.length > 0 ? entries.filter(({ state }) => state !== 'displaced') : entries;
    this.news = [];
    this.committed++;
  }

  private newDraft(): Draft {
    this.startedAt = Date.now();
    this.usefulBytes = 0;
    const { config, damaged } = this.settings;
    const draft = new Draft(this.history, this.head, { minFreeSpace: config.minFreeSpace, damaged });
    draft.mayReuse(this.entries.filter((entry) => entry.chunks.every((id) => this.history.data.locate(id))));
    return draft;
  }
}
