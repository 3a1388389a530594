import fs from 'node:fs';
import { bestEffort, CrError, codeOf, type Omission, reasonOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { onDisk, parentOf } from '../../base/names.ts';
import { roomIn } from '../../base/space.ts';
import { type Entry, entriesAt, sameContent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { describe, type LiveEntry } from '../live-entry.ts';
import { lookAt } from './live-content.ts';
import { atPath } from './long-paths.ts';
import type { Placed, Plan } from './plan.ts';
import { Staging } from './staging.ts';
import { toSeconds, writeFile } from './write-file.ts';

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
  /** What had to go with a unit, and has no saved version. */
  removed: string[];
  failed: Omission[];
  /** Something else took their place while they were being written. */
  raced: Entry[];
}

/** Carries out a plan. Each file appears whole and checked, or not at all. */
export async function writeTree(history: History, plan: Plan, options: WriteTreeOptions): Promise<WrittenTree> {
  if (plan.missing.length + plan.replacing.size === 0)
    return { written: [], placed: [], removed: [], failed: [], raced: [] };
  const writer = new TreeWriter(history, plan, options);
  try {
    writer.makeFolders();
    await writer.writeFiles();
    // Links come last, so that nothing is ever written through one.
    writer.makeLinks();
    writer.moveIntoPlace();
    return writer.finish();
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

  makeFolders(): void {
    for (const entry of this.ofType('dir'))
      this.attempt([entry.path], () => atPath(this.staging.pathOf(entry), (name) => fs.mkdirSync(name, 0o700)));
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
      const file = this.staging.pathOf(entry);
      const twin = firstNames.get(entry.hardlink);
      if (twin && sameContent(twin.entry, entry) && this.staging.addName(twin.file, file)) continue;
      try {
        onBytes(0);
        const mtime = isFreshened?.(entry.path) ? undefined : entry.mtime;
        const stats = await writeFile(file, entry, this.history.content(entry), { mtime, isSynced, hasRoom, onBytes });
        const live = describe(entry.path, stats) as LiveEntry;
        if (!this.keepsItsStats(entry)) this.mtimes.set(entry, live.mtime);
        else if (!this.options.isCopy) this.placed.push({ entry, live });
        if (entry.hardlink) firstNames.set(entry.hardlink, { entry, file });
      } catch (error) {
        this.failures.set(entry.path, reasonOf(error));
      }
    }
  }

  makeLinks(): void {
    for (const entry of this.ofType('link'))
      this.attempt([entry.path], () => atPath(this.staging.pathOf(entry), (name) => makeLink(name, entry)));
  }

  moveIntoPlace(): void {
    const { staging, failures, plan } = this;
    for (const unit of plan.units) {
      const failed = unit.find((path) => failures.has(path));
      if (!failed) this.move(unit, () => staging.moveTogether(unit));
      for (const path of unit) {
        if (!failed || failures.has(path)) continue;
        failures.set(path, `it is of no use without ${failed}`);
        for (const entry of entriesAt(plan.missing, path)) staging.discard(entry);
      }
    }
    const inUnits = new Set(plan.units.flat());
    for (const [path, entry] of staging.tops)
      if (!failures.has(path) && !inUnits.has(path)) this.move([path], () => staging.moveIntoPlace(entry));
  }

  finish(): WrittenTree {
    const { failures, raced, plan } = this;
    const result: WrittenTree = { written: [], placed: [], removed: [], failed: [], raced: [] };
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
    result.removed = plan.units
      .flat()
      .filter((path) => plan.replacing.has(path) && !this.staging.tops.has(path))
      .filter((path) => !failures.has(path) && !raced.has(path));
    // A read-only folder can be neither filled nor moved, so modes come at the very end, deepest first.
    for (const entry of result.written.toReversed()) {
      if (entry.type === 'dir' && entry.mode !== 0o700)
        bestEffort(() => atPath(`${this.options.root}/${entry.path}`, (name) => fs.chmodSync(name, entry.mode)));
      const live = this.keepsItsStats(entry) || this.options.isCopy ? undefined : this.lookIfUntouched(entry);
      if (live) result.placed.push({ entry, live });
    }
    return result;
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

function makeLink(name: fs.PathLike, { target = '', mtime }: Entry): void {
  try {
    fs.symlinkSync(onDisk(target), name);
  } catch (error) {
    if (codeOf(error) !== 'EPERM') throw error;
    throw new CrError(
      process.platform === 'win32'
        ? 'it is a symbolic link, which Windows lets you make only in Developer Mode or as an administrator'
        : 'it is a symbolic link, which this volume does not allow',
    );
  }
  bestEffort(() => fs.lutimesSync(name, Date.now() / 1000, toSeconds(mtime)));
}
