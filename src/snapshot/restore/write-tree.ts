import fs from 'node:fs';
import { bestEffort, CrError, type Omission, reasonOf } from '../../base/errors.ts';
import { needsBreak, type Progress, takeBreak } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { parentOf } from '../../base/names.ts';
import { roomIn } from '../../base/space.ts';
import { type Entry, entriesAt, sameContent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { describe, type LiveEntry } from '../live-entry.ts';
import { makeLink } from './links.ts';
import { lookAt } from './live-content.ts';
import { atPath } from './long-paths.ts';
import { type Placed, type Plan, type PlannedUnit, placedAs } from './plan.ts';
import { Staging } from './staging.ts';
import { writeFile } from './write-file.ts';

export interface WriteTreeOptions {
  /** Must exist, unless this is a dry run. */
  root: string;
  minFreeSpace?: number;
  /** Files that get the present time in place of their own. */
  isFreshened?: (path: string) => boolean;
  /** Whether each file reaches the disk before it gets its name. */
  isSynced?: boolean;
  /** The folder will not be saved, so nobody needs `placed`. */
  isCopy?: boolean;
  onProgress?: Progress;
  signal?: AbortSignal;
}

export interface WrittenTree {
  written: Entry[];
  /** How `written` lay on disk before anybody else could touch it. */
  placed: Placed[];
  /** Those that are now as they were saved. */
  units: PlannedUnit[];
  failed: Omission[];
  /** Something else took their place while they were being written. */
  raced: Entry[];
}

/** Carries out a plan. Each file appears whole and checked, or not at all. */
export async function writeTree(history: History, plan: Plan, options: WriteTreeOptions): Promise<WrittenTree> {
  if (plan.missing.length + plan.replacing.size === 0)
    return { written: [], placed: [], units: plan.units, failed: [], raced: [] };
  const writer = new TreeWriter(history, plan, options);
  try {
    await writer.makeFolders();
    await writer.writeFiles();
    // Links come last, so that nothing is ever written through one.
    await writer.makeLinks();
    await writer.moveIntoPlace();
    return await writer.finish();
  } finally {
    writer.staging.remove();
  }
}

class TreeWriter {
  readonly staging: Staging;
  private readonly history: History;
  private readonly plan: Plan;
  private readonly options: WriteTreeOptions;
  private readonly failures = new Map<string, string>();
  private readonly raced = new Set<string>();
  private readonly placed: Placed[] = [];
  /** The mtimes of files whose ctime will change once more. */
  private readonly mtimes = new Map<Entry, number>();

  constructor(history: History, plan: Plan, options: WriteTreeOptions) {
    this.history = history;
    this.plan = plan;
    this.options = options;
    this.staging = new Staging(options.root, plan);
  }

  makeFolders(): Promise<void> {
    return this.makeEach('dir', (name) => fs.mkdirSync(name, 0o700));
  }

  async writeFiles(): Promise<void> {
    const { root, minFreeSpace, isFreshened, isSynced, onProgress, signal } = this.options;
    const files = this.ofType('file');
    const firstNames = new Map<string | undefined, { entry: Entry; file: string }>();
    for (const { entry } of this.plan.identical)
      if (entry.hardlink) firstNames.set(entry.hardlink, { entry, file: `${root}/${entry.path}` });
    const total = sum(files, (entry) => entry.size);
    let done = 0;
    const onBytes = (bytes: number): void => {
      if (signal?.aborted) throw new CrError('the restore was stopped');
      done += bytes;
      onProgress?.(done, total);
    };
    const hasRoom = (): boolean => roomIn(root, minFreeSpace) > 0;
    for (const entry of this.history.data.inStoredOrder(files, (file) => file.chunks[0])) {
      if (needsBreak()) await takeBreak();
      const file = this.staging.pathOf(entry);
      const twin = firstNames.get(entry.hardlink);
      if (twin && sameContent(twin.entry, entry) && this.staging.addName(twin.file, file)) continue;
      try {
        onBytes(0);
        const mtime = isFreshened?.(entry.path) ? undefined : entry.mtime;
        const stats = await writeFile(file, entry, this.history.content(entry), { mtime, isSynced, hasRoom, onBytes });
        const live = describe(entry.path, stats) as LiveEntry;
        if (!this.keepsItsStats(entry)) this.mtimes.set(entry, live.mtime);
        else if (!this.options.isCopy) this.placed.push(placedAs(entry, live));
        if (entry.hardlink) firstNames.set(entry.hardlink, { entry, file });
      } catch (error) {
        this.failures.set(entry.path, reasonOf(error));
      }
    }
  }

  makeLinks(): Promise<void> {
    return this.makeEach('link', (name, link) => makeLink(name, link, this.options.root, this.plan.missing));
  }

  async moveIntoPlace(): Promise<void> {
    const { staging, failures, plan } = this;
    const whole = plan.units.filter((unit) => !this.discardIfBroken(unit));
    const inUnits = new Set(plan.units.flatMap(({ paths }) => paths));
    for (const [path, entry] of staging.tops) {
      if (needsBreak()) await takeBreak();
      if (!failures.has(path) && !inUnits.has(path)) this.move([path], () => staging.moveIntoPlace(entry));
    }
    // Last, so that git's objects are there before the refs that name them.
    for (const { paths } of whole) {
      if (needsBreak()) await takeBreak();
      this.move(paths, () => staging.moveTogether(paths));
    }
  }

  async finish(): Promise<WrittenTree> {
    const { failures, raced, plan } = this;
    const result: WrittenTree = { written: [], placed: [], units: [], failed: [], raced: [] };
    const unplaced: Entry[] = [];
    for (const entry of plan.missing) {
      const { path } = entry;
      const reason = failures.get(parentOf(path)) ?? failures.get(path);
      if (reason) {
        failures.set(path, reason);
        result.failed.push({ path, reason });
      } else if (raced.has(path) || raced.has(parentOf(path))) {
        raced.add(path);
        result.raced.push(entry);
      }
      (reason || raced.has(path) ? unplaced : result.written).push(entry);
    }
    for (const entry of unplaced.reverse()) this.staging.discard(entry);
    result.placed = this.placed.filter(({ entry: { path } }) => !failures.has(path) && !raced.has(path));
    result.units = plan.units.filter(({ paths }) => !paths.some((path) => failures.has(path) || raced.has(path)));
    // A read-only folder can be neither filled nor moved, so modes come at the very end, deepest first.
    for (const entry of result.written.toReversed()) {
      if (needsBreak()) await takeBreak();
      if (entry.type === 'dir' && entry.mode !== 0o700)
        bestEffort(() => atPath(`${this.options.root}/${entry.path}`, (name) => fs.chmodSync(name, entry.mode)));
      const live = this.keepsItsStats(entry) || this.options.isCopy ? undefined : this.lookIfUntouched(entry);
      if (live) result.placed.push(placedAs(entry, live));
    }
    return result;
  }

  private discardIfBroken({ paths }: PlannedUnit): boolean {
    const failed = paths.find((path) => this.failures.has(path));
    if (!failed) return false;
    for (const path of paths.toReversed()) {
      if (!this.failures.has(path)) this.failures.set(path, `it is of no use without ${failed}`);
      for (const entry of entriesAt(this.plan.missing, path)) this.staging.discard(entry);
    }
    return true;
  }

  /** Moving a file, or giving it another name, changes its ctime. Moving its folder does not. */
  private keepsItsStats({ type, hardlink, path }: Entry): boolean {
    return type === 'file' && !hardlink && !this.staging.tops.has(path);
  }

  private lookIfUntouched(entry: Entry): LiveEntry | undefined {
    const live = bestEffort(() => lookAt(this.options.root, entry.path));
    const isUntouched =
      entry.type !== 'file' || Math.abs((live?.mtime ?? 0) - (this.mtimes.get(entry) ?? entry.mtime)) <= 1;
    return live?.type === entry.type && live.size === entry.size && isUntouched ? live : undefined;
  }

  private ofType(type: Entry['type']): Entry[] {
    return this.plan.missing.filter((entry) => entry.type === type);
  }

  private async makeEach(type: Entry['type'], make: (name: fs.PathLike, entry: Entry) => void): Promise<void> {
    for (const entry of this.ofType(type)) {
      if (needsBreak()) await takeBreak();
      this.attempt([entry.path], () => atPath(this.staging.pathOf(entry), (name) => make(name, entry)));
    }
  }

  private move(paths: string[], action: () => boolean): void {
    this.attempt(paths, () => {
      if (!action()) for (const path of paths) this.raced.add(path);
    });
  }

  private attempt(paths: string[], action: () => void): void {
    try {
      action();
    } catch (error) {
      for (const path of paths) this.failures.set(path, reasonOf(error));
    }
  }
}
