import fs from 'node:fs';
import { bestEffort, CrError, isAbsence, isExpected, type Omission, reasonOf } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { decodeName, isAtOrUnder, OWN_PREFIX, onDisk, parentOf } from '../base/names.ts';
import { describe, type LiveEntry } from './live-entry.ts';
import { Scope } from './scope.ts';
import { Source } from './source.ts';
import { hasRole, Known, type Unit } from './units.ts';

export interface Scan {
  found: LiveEntry[];
  /** Paths that could not be looked at or into. Nothing at or under them counts as absent. */
  unknown: Set<string>;
  skipped: Omission[];
  /** Folders that were left out whole: those that the scope excepts, and those found too large. */
  trees: string[];
  /** Whether something went between being listed and being looked at. */
  isShaky: boolean;
  known: Known;
  /** When the file that has gone unused for longest was last read or changed, in milliseconds. */
  oldestUse: number;
}

export type IsExcluded = (path: string, isFolder: boolean, unit?: Unit) => boolean;

export interface ScanOptions {
  /** No more folders are entered after this many entries. */
  most: number;
  isExcluded?: IsExcluded;
  /** What is known of the folders above the scope. The scan adds to it. */
  known?: Known;
  /** A folder with more entries beneath it than this is left out, and named in `trees`. */
  treeSize?: number;
  /** Called before a folder is listed. */
  onFolder?(path: string, file: string): void;
  signal?: AbortSignal;
}

const SMALLEST_TREE = 50;
const MAY_BE_ABSENT = { throwIfNoEntry: false } as const;

/** Joined, since V8 would keep the pieces of a template beside the whole, for each of a great many paths. */
const pathIn = (folder: string, name: string): string => (folder ? [folder, name].join('/') : name);

export async function exclusion(patterns: string[]): Promise<IsExcluded | undefined> {
  if (patterns.length === 0) return undefined;
  const { default: ignore } = await import('ignore');
  const rulesOf = (some: string[]) =>
    ignore({ ignorecase: false, allowRelativePaths: true }).add(some.map((pattern) => pattern.normalize()));
  // `build` or `*.log` is meant for other files, and must not cost a repository its branch or a database its log.
  const [rules, gitRules] = [rulesOf(patterns), rulesOf(patterns.filter((pattern) => pattern.includes('.git/')))];
  const byNameAlone = new Known(() => false);
  return (path, isFolder, unit = byNameAlone.folderAround(path)) => {
    const name = (isFolder ? `${path}/` : path).normalize();
    if (!unit || !hasRole('vital', path, unit)) return rules.ignores(name);
    if (unit.make === 'file') return rules.ignores(unit.name.normalize());
    return rules.ignores(`${unit.name.normalize()}/`) || gitRules.ignores(name);
  };
}

export const nothingKnown = (source: Source): Known =>
  new Known((path) => source.mountOf(path) !== undefined && bestEffort(() => source.hasFolder(path)) === true);

export const scan = (root: string, isExcluded?: IsExcluded): Promise<Scan> =>
  scanScope(new Source(root), new Scope(), { most: Number.POSITIVE_INFINITY, isExcluded });

/** Lists what is in the scope, without following links. After `signal`, it enters no more folders. */
export async function scanScope(source: Source, scope: Scope, options: ScanOptions): Promise<Scan> {
  const scanner = new Scanner(source, scope, options);
  const starts = [
    ...source.mounts.map(({ path }) => path).filter((path) => scope.has(path)),
    ...[...scope.only].filter((path) => ![undefined, path].includes(source.mountOf(path)?.path)),
  ];
  for (const path of starts) await scanner.start(path);
  const { result } = scanner;
  const trees = new Set(result.trees);
  return trees.size === 0 ? result : { ...result, found: result.found.filter(({ path }) => !trees.has(path)) };
}

class Scanner {
  readonly result: Scan;
  private readonly source: Source;
  private readonly scope: Scope;
  private readonly options: ScanOptions;
  private isExcluded: IsExcluded | undefined;

  constructor(source: Source, scope: Scope, options: ScanOptions) {
    this.source = source;
    this.scope = scope;
    this.options = options;
    const known = options.known ?? nothingKnown(source);
    this.result = { found: [], unknown: new Set(), skipped: [], trees: [], isShaky: false, known, oldestUse: Infinity };
  }

  async start(path: string): Promise<void> {
    this.isExcluded = this.source.mountOf(path)?.isWhole ? undefined : this.options.isExcluded;
    const file = this.source.fileOf(path);
    if (path === '') return this.enter(path, file.slice(0, -1));
    if (bestEffort(() => this.source.statsOf(path) === undefined)) return;
    const isReachable = bestEffort(() => this.source.isReachable(path));
    if (isReachable === undefined) this.result.unknown.add(path);
    if (!isReachable) return;
    const { isShaky, known } = this.result;
    known.addPath(path);
    const around = known.folderAround(`${parentOf(path)}/`);
    const isFolder = this.look(path, file, around);
    this.result.isShaky = isShaky;
    if (isFolder) await this.enter(path, file, around);
  }

  /** Returns whether it is a folder to enter. `around` is the folder unit that it lies beneath. */
  private look(path: string, file: string, around: Unit | undefined): boolean {
    const { result } = this;
    try {
      const unit = around ?? result.known.fileAround(path);
      const isLeftover = unit !== undefined && hasRole('leftover', path, unit);
      const stats = fs.lstatSync(onDisk(file), MAY_BE_ABSENT);
      if (!stats) result.isShaky ||= !isLeftover;
      else if (this.scope.except.has(path)) result.trees.push(path);
      else if (isLeftover && stats.isFile()) return false;
      else if (!this.isExcluded?.(path, stats.isDirectory(), this.unlessOrphan(unit))) return this.add(path, stats);
    } catch (error) {
      this.markUnknown(path, error);
    }
    return false;
  }

  /** A file that is only named like a log is excluded by its own name. */
  private unlessOrphan(unit: Unit | undefined): Unit | undefined {
    const isOrphan = unit?.make === 'file' && !(this.source.mountOf(unit.name) && this.source.statsOf(unit.name));
    return isOrphan ? undefined : unit;
  }

  private add(path: string, stats: fs.Stats): boolean {
    const { result } = this;
    const live = describe(path, stats);
    if (live) result.found.push(live);
    else result.skipped.push({ path, reason: 'sockets, FIFOs and devices hold no data', harmless: true });
    if (live?.type === 'file')
      result.oldestUse = Math.min(result.oldestUse, Math.max(stats.atimeMs, stats.mtimeMs, stats.ctimeMs));
    return live?.type === 'dir';
  }

  private async enter(folder: string, file: string, around?: Unit): Promise<void> {
    const { found, known } = this.result;
    const { treeSize = Number.POSITIVE_INFINITY } = this.options;
    const start = found.length;
    // A unit can be a tree, but no part of one can.
    const isTooLarge = (): boolean => found.length - start > treeSize && !around;
    // A top folder is never a tree, or nothing would be left to save quickly. Its larger subfolders are.
    const mayBeTree = folder.includes('/');
    const subfolders: string[] = [];
    const names = this.list(folder, file);
    for (const name of names) known.add(folder, name);
    const unit = around ?? known.folderAround(`${folder}/`);
    for (const name of names) {
      if (!folder && name.startsWith(OWN_PREFIX)) continue;
      if (found.length % 64 === 0 && needsBreak()) await takeBreak();
      if (this.look(pathIn(folder, name), `${file}/${name}`, unit)) subfolders.push(name);
      if (mayBeTree && isTooLarge()) return this.leaveOut(folder, start);
    }
    for (const name of subfolders) {
      const path = pathIn(folder, name);
      const before = found.length;
      await this.enter(path, `${file}/${name}`, unit);
      if (!folder || !isTooLarge()) continue;
      if (mayBeTree) return this.leaveOut(folder, start);
      if (found.length - before >= SMALLEST_TREE) this.leaveOut(path, before);
    }
  }

  /** `start` is where the entries beneath the folder begin. */
  private leaveOut(folder: string, start: number): void {
    const { result } = this;
    result.found.length = start;
    result.trees = [...result.trees.filter((tree) => !isAtOrUnder(tree, folder)), folder];
  }

  /** Sorted, so that two scans can be compared. */
  private list(folder: string, file: string): string[] {
    const { most, signal, onFolder } = this.options;
    if (signal?.aborted) return [];
    try {
      if (this.result.found.length >= most)
        throw new CrError('the session has more entries than the maxEntries setting allows');
      onFolder?.(folder, file);
      // Strings are much faster than buffers, and lose something only when they hold a replacement character.
      const names = fs.readdirSync(onDisk(file));
      const isExact = !names.some((name) => name.includes('\ufffd'));
      return (isExact ? names : fs.readdirSync(onDisk(file), 'buffer').map(decodeName)).sort();
    } catch (error) {
      this.markUnknown(folder, error);
      return [];
    }
  }

  private markUnknown(path: string, error: unknown): void {
    if (!isExpected(error)) throw error;
    this.result.isShaky ||= isAbsence(error);
    if (isAbsence(error)) return;
    this.result.unknown.add(path);
    const reason = reasonOf(error);
    this.result.skipped.push(path ? { path, reason } : { path: '.', reason: `the folder cannot be read: ${reason}` });
  }
}
