// The parts of a session that cost much to look at or to read: large trees, and large or many changed files.
// Each kind has a lane of its own, beside the quick pass that saves the rest, so no large thing delays a small one.
import { groupBy } from '../../base/lists.ts';
import { MINUTE, MiB, SECOND } from '../../base/units.ts';
import type { SaveResult, SessionSave } from '../../session/save.ts';
import { BaseCache } from '../../snapshot/save/open-base.ts';
import type { Deferred } from '../../snapshot/save/request.ts';
import { covers, Scope } from '../../snapshot/scope.ts';
import { databaseOf, repositoryOf, sidecarsOf } from '../../snapshot/sqlite-and-git.ts';
import { Lane } from './lane.ts';
import { MOST_HINTS, TreeEvents } from './tree-events.ts';

export const TREE_ENTRIES = 2000;
const LARGE_BYTES = 8 * MiB;
const QUICK_PASS = { bytes: 16 * MiB, count: 2000 };
/** Between whole scans of the trees. With events they only catch what was missed, and are kept near 1% of a core. */
const SCAN_EVERY = { withoutEvents: 22 * SECOND, withEvents: MINUTE, perEntry: 3 };

export type Part = Pick<
  SessionSave,
  'scope' | 'defers' | 'treeSize' | 'onFolder' | 'isBehind' | 'unsavedElsewhere' | 'baseCache'
>;

export class SlowParts {
  private readonly save: (part: Part) => Promise<SaveResult | undefined>;
  private readonly lanes = new Map<string, Lane>();
  private readonly baseCache = new BaseCache();
  private readonly events = new TreeEvents();
  /** By the unit's path. They stay here until their job is done. */
  private readonly deferred = new Map<string, Deferred>();
  private trees = new Set<string>();
  /** Trees that have gone, and whose absence is yet to be recorded. */
  private readonly vanished = new Set<string>();
  /** Trees that are new or gone, or have changed more than events can tell. They are scanned as soon as may be. */
  private readonly behind = new Set<string>();
  /** Hints wait for a quick pass, which saves what has moved out of a tree before the tree is seen to lack it. */
  private dueHints: string[] = [];
  /** The hints that the running job, or the next scan, answers for. */
  private taken: string[] = [];
  private scanAt = 0;
  private hintsAt = 0;

  /** `save` gives undefined if it failed. */
  constructor(save: (part: Part) => Promise<SaveResult | undefined>) {
    this.save = save;
  }

  get isEmpty(): boolean {
    return this.trees.size + this.vanished.size + this.deferred.size === 0;
  }

  /** How long a change in a tree can go unseen. */
  get blindFor(): number {
    if (this.trees.size === 0) return 0;
    return this.events.isComplete && this.behind.size === 0 ? 0 : SCAN_EVERY.withoutEvents;
  }

  /** The quick pass. It saves all that is not a slow part, and finds out which those are. */
  async saveRest(): Promise<SaveResult | undefined> {
    const hints = [...this.events.hints];
    const result = await this.save({ ...this.rest, baseCache: this.baseCache });
    if (result) this.takeOver(result);
    if (result) this.dueHints = hints;
    return result;
  }

  private get rest(): Part {
    return {
      scope: new Scope([''], [...this.trees, ...this.vanished]),
      treeSize: TREE_ENTRIES,
      isBehind: (tree) => this.behind.has(tree) || !this.trees.has(tree),
      unsavedElsewhere: () =>
        [...this.taken, ...this.events.hints, ...this.deferred.keys()].filter((path) => covers(this.trees, path)),
      defers: ({ path, size }, { bytes, count }) =>
        size > 0 &&
        (size >= LARGE_BYTES ||
          bytes + size > QUICK_PASS.bytes ||
          count >= QUICK_PASS.count ||
          this.deferred.has(path)),
    };
  }

  private takeOver({ trees, deferred }: SaveResult): void {
    const met = new Set(trees);
    for (const tree of this.trees) if (!met.has(tree)) this.vanished.add(tree);
    for (const tree of met) this.vanished.delete(tree);
    this.fallBehind([...met, ...this.trees].filter((tree) => met.has(tree) !== this.trees.has(tree)));
    this.trees = met;
    this.defer(deferred);
  }

  startDueJobs(): void {
    // Files of a like size share a lane.
    const laneOf = ({ size }: Deferred): Lane =>
      this.lane(`files ${Math.ceil(Math.log2(Math.max(1, size / LARGE_BYTES)) / 3)}`);
    for (const [lane, units] of groupBy(this.deferred.values(), laneOf))
      if (lane.isFree) lane.start(() => this.saveFiles(units));

    // Hints have a lane of their own, or one busy file would use up every turn that a scan is waiting for.
    const [scans, hints] = [this.lane('scans'), this.lane('hints')];
    if (this.isInTrees || this.trees.size + this.vanished.size === 0) return;
    if (performance.now() >= this.scanAt || (this.behind.size > 0 && scans.isFree)) scans.start(() => this.scanTrees());
    else if (this.dueHints.length > 0 && performance.now() >= this.hintsAt)
      hints.start(() => this.followHints(this.dueHints.splice(0)));
  }

  get isInTrees(): boolean {
    return this.lane('scans').job !== undefined || this.lane('hints').job !== undefined;
  }

  lane(name: string): Lane {
    const lane = this.lanes.get(name) ?? new Lane();
    this.lanes.set(name, lane);
    return lane;
  }

  /** Waits for the jobs, which must have been told to stop, and saves what events have reported since. */
  async finish(): Promise<void> {
    await Promise.all([...this.lanes.values()].map(({ job }) => job));
    await this.followHints([...this.events.hints]);
    this.events.reset();
  }

  private fallBehind(trees: Iterable<string>): void {
    for (const tree of trees) this.behind.add(tree);
    if (this.behind.size > 0) this.scanSoon();
  }

  private scanSoon(): void {
    this.scanAt = Math.min(this.scanAt, performance.now() + SCAN_EVERY.withoutEvents);
  }

  private defer(deferred: Deferred[]): void {
    for (const unit of deferred) this.deferred.set(unit.paths[0] as string, unit);
  }

  private async saveFiles(units: Deferred[]): Promise<void> {
    const result = await this.save({ scope: new Scope(units.flatMap(({ paths }) => paths)) });
    const done = new Set(result ? units : []);
    // One that was deferred again meanwhile has changed since it was opened.
    for (const [path, unit] of this.deferred) if (done.has(unit)) this.deferred.delete(path);
  }

  private async scanTrees(): Promise<void> {
    const vanished = [...this.vanished];
    this.behind.clear();
    this.dueHints = [];
    this.taken.push(...this.events.hints);
    this.events.reset();
    const startedAt = performance.now();
    const result = await this.saveInTrees([...this.trees, ...vanished]);
    if (result) for (const tree of vanished) this.vanished.delete(tree);
    this.taken = [];
    const withEvents = Math.max(SCAN_EVERY.withEvents, (result?.scanned ?? 0) * SCAN_EVERY.perEntry);
    const wait = result && this.events.isComplete && this.behind.size === 0 ? withEvents : SCAN_EVERY.withoutEvents;
    this.scanAt = Math.max(startedAt + wait, performance.now() + wait / 2);
  }

  private async followHints(hints: string[]): Promise<void> {
    const startedAt = performance.now();
    const isOverflow = this.events.hints.size > MOST_HINTS;
    for (const path of hints) this.events.hints.delete(path);
    const paths = isOverflow ? [] : hints.filter((path) => covers(this.trees, path)).flatMap(withItsUnit);
    const earlier = this.taken;
    this.taken = [...earlier, ...hints].slice(0, 2 * MOST_HINTS);
    if (isOverflow || (paths.length > 0 && !(await this.saveInTrees(paths)))) this.fallBehind(this.trees);
    else this.taken = earlier;
    if (!this.events.isComplete) this.scanSoon();
    this.hintsAt = performance.now() + 2 * (performance.now() - startedAt);
  }

  private async saveInTrees(paths: string[]): Promise<SaveResult | undefined> {
    const result = await this.save({
      scope: new Scope(paths),
      defers: ({ path, size }) => size >= LARGE_BYTES || this.deferred.has(path),
      unsavedElsewhere: () => [...this.deferred.keys(), ...this.behind],
      onFolder: (path, file) => this.events.watch(path, file),
    });
    this.defer(result?.deferred ?? []);
    for (const path of result?.unsettled ?? []) this.events.hint(path);
    return result;
  }
}

/** A repository, or a database with its sidecars, is never looked at in part. */
function withItsUnit(path: string): string[] {
  const database = databaseOf(path) ?? path;
  return [repositoryOf(path) ?? [database, ...sidecarsOf(database)]].flat();
}
