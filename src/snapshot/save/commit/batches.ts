import { clock } from '../../../base/clock.ts';
import { SECOND } from '../../../base/units.ts';
import { Draft, type Fields } from '../../../store/draft.ts';
import type { Entry } from '../../../store/entry.ts';
import { type Head, type Manifest, readHead } from '../../../store/manifest.ts';
import { PartedListing } from '../../../store/parted-listing.ts';
import type { SaveBase } from '../open-base.ts';
import type { FolderUpdate } from './folders.ts';
import { assertStillTrue, type CommitSettings, type Kept, nextSnapshot } from './next-snapshot.ts';
import type { Observation } from './reconcile.ts';

const LONGEST_BATCH_MS = 3 * SECOND;
const LARGEST_BATCH = 10_000;

/** By session: the commits of this process take turns, so that its saves of different parts do not defeat each other. */
const lastCommits = new Map<string, Promise<unknown>>();

/**
 * Commits one save as one snapshot, or as several if it is long, so that a crash loses only the last of them.
 * Each is laid on whatever is the newest snapshot by then.
 */
export class Batches {
  draft: Draft;
  listing: PartedListing;
  committed = 0;
  addedBytes = 0;
  readonly problems: string[] = [];
  readonly damaged: Set<string> | undefined;
  private readonly settings: CommitSettings;
  private readonly reusable = new Map<string, string>();
  private readonly kept: Kept = { pinned: new Set(), drops: new Set() };
  private readonly firstHead: Head;
  private head: Head;
  private updates: FolderUpdate[];
  private observations: Observation[] = [];
  private startedAt = clock.steady();
  /** How much of the draft's data belongs to files that were read to the end. */
  private usefulBytes = 0;

  constructor({ head, listing, damaged }: SaveBase, updates: FolderUpdate[], settings: CommitSettings) {
    this.head = this.firstHead = head;
    this.listing = listing;
    this.damaged = damaged;
    this.updates = updates;
    this.settings = settings;
    this.draft = this.newDraft();
  }

  get manifest(): Manifest | undefined {
    return this.head.manifest;
  }

  get hasNews(): boolean {
    const changesFolder = ({ isNew, after }: FolderUpdate): boolean => isNew || Object.keys(after).length > 0;
    return this.observations.length > 0 || this.updates.some(changesFolder) || this.listing.problems.size > 0;
  }

  /** What is added at once is committed at once. */
  add(observations: Observation[]): void {
    for (const item of observations) this.observations.push(item);
    this.usefulBytes = this.draft.addedBytes;
  }

  /** Thinning is to keep the snapshot that the save began from. */
  keepParent(among: keyof Kept): void {
    if (this.firstHead.manifest) this.kept[among].add(this.firstHead.manifest.number);
  }

  /** Whether an entry's chunks may be named again without reading the file. */
  holds(entry: Entry): boolean {
    return entry.chunks.every((id) => this.draft.has(id));
  }

  isDue(isBeforeLargeRead: boolean): boolean {
    const isLong = isBeforeLargeRead || clock.steady() - this.startedAt > LONGEST_BATCH_MS;
    return this.observations.length >= LARGEST_BATCH || (this.observations.length > 0 && isLong);
  }

  /** A large file has a batch to itself, so the space of one that was given up comes back at once. */
  dropPartialFile(): void {
    if (this.usefulBytes > 0 || this.draft.addedBytes === 0) return;
    this.draft.abandon();
    this.draft = this.newDraft();
  }

  /** `fieldsFor` gives what only the save's last snapshot says. */
  async commit(fieldsFor?: (parent: Manifest | undefined) => Partial<Fields>): Promise<void> {
    await this.draft.flush();
    const { dir } = this.listing.history.sessionStore;
    const turn = Promise.allSettled([lastCommits.get(dir)]).then(() => this.commitOnNewest(fieldsFor));
    lastCommits.set(dir, turn);
    await turn;
  }

  forgetReusable(): void {
    this.reusable.clear();
  }

  abandon(): void {
    this.draft.abandon();
  }

  private async commitOnNewest(fieldsFor?: (parent: Manifest | undefined) => Partial<Fields>): Promise<void> {
    const { history } = this.listing;
    const { observations, updates, draft } = this;
    if (history.sessionStore.numbers().highest !== this.head.highest) this.moveTo(readHead(history.sessionStore));
    if (this.head !== this.firstHead) await assertStillTrue(this.listing, observations, draft.reused);
    const next = await nextSnapshot(this.listing, observations, updates, this.settings, draft.number, this.kept);
    const fields = { ...next.fields, ...fieldsFor?.(this.manifest) };
    const manifest = await draft.commitStretches(next.stretches, fields, this.listing.problems.size === 0);

    this.problems.push(...this.listing.problems.values());
    for (const path of next.outvoted) {
      this.problems.push(
        `${path} differs between two of the session's folders or machines; the newer is kept, and the other is in snapshot ${manifest.number}`,
      );
    }
    this.committed++;
    this.addedBytes += draft.addedBytes;
    this.updates = updates.map(({ before, after }) => ({ before: { ...before, ...after }, isNew: false, after: {} }));
    this.observations = [];
    this.moveTo({ manifest, highest: manifest.number, problems: [] });
    this.draft = this.newDraft();
    // Remembering every small file would cost more memory than their copies cost space.
    const isCostlyTwice = ({ kind, entry }: Observation): boolean =>
      kind === 'seen' && (entry.chunks.length > 1 || entry.hardlink !== undefined);
    this.draft.mayReuse(observations.filter(isCostlyTwice).map(({ entry }) => entry));
  }

  private moveTo(head: Head): void {
    this.head = head;
    this.listing = new PartedListing(this.listing.history, head.manifest);
    this.draft.moveTo(head);
  }

  private newDraft(): Draft {
    this.startedAt = clock.steady();
    this.usefulBytes = 0;
    const options = { minFreeSpace: this.settings.config.minFreeSpace, damaged: this.damaged };
    return new Draft(this.listing.history, this.head, options, this.reusable);
  }
}
