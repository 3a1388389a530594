import fs from 'node:fs';
import { bestEffort, CrError, isAbsence, isExpected, type Omission, reasonOf } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { decodeName, isAtOrUnder, OWN_PREFIX, onDisk } from '../base/names.ts';
import { describe, type LiveEntry } from './live-entry.ts';
import { Scope } from './scope.ts';
import { Source } from './source.ts';
import { databaseOf, isDatabaseFile, isGitLeftover, repositoryOf } from './sqlite-and-git.ts';

export interface Scan {
  found: LiveEntry[];
  /** Paths that could not be looked at or into. Nothing at or under them counts as absent. */
  unknown: Set<string>;
  skipped: Omission[];
  /** Folders that were left out whole: those that the scope excepts, and those found too large. */
  trees: string[];
  /** Whether something went between being listed and being looked at. */
  isShaky: boolean;
}

export type IsExcluded = (path: string, isFolder: boolean) => boolean;

export interface ScanOptions {
  /** No more folders are entered after this many entries. */
  most: number;
  isExcluded?: IsExcluded;
  /** A folder with more entries beneath it than this is left out, and named in `trees`. */
  treeSize?: number;
  /** Called before a folder is listed. */
  onFolder?(path: string, file: string): void;
  signal?: AbortSignal;
}

const SMALLEST_TREE = 50;

export async function exclusion(patterns: string[]): Promise<IsExcluded | undefined> {
  if (patterns.length === 0) return undefined;
  const { default: ignore } = await import('ignore');
  const rulesOf = (some: string[]) =>
    ignore({ ignorecase: false, allowRelativePaths: true }).add(some.map((pattern) => pattern.normalize()));
  // `build` is meant for the working tree, and must not cost the repository its branch of that name.
  const [rules, gitRules] = [rulesOf(patterns), rulesOf(patterns.filter((pattern) => pattern.includes('.git/')))];
  return (path, isFolder) => {
    const name = (isFolder ? `${path}/` : path).normalize();
    const repository = repositoryOf(path)?.normalize();
    return repository ? rules.ignores(`${repository}/`) || gitRules.ignores(name) : rules.ignores(name);
  };
}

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
  readonly result: Scan = { found: [], unknown: new Set(), skipped: [], trees: [], isShaky: false };
  private readonly source: Source;
  private readonly scope: Scope;
  private readonly options: ScanOptions;
  private isExcluded: IsExcluded | undefined;

  constructor(source: Source, scope: Scope, options: ScanOptions) {
    this.source = source;
    this.scope = scope;
    this.options = options;
  }

  async start(path: string): Promise<void> {
    this.isExcluded = this.source.mountOf(path)?.isWhole ? undefined : this.options.isExcluded;
    const file = this.source.fileOf(path);
    if (path === '') return this.enter(path, file.slice(0, -1));
    const isReachable = bestEffort(() => this.source.isReachable(path));
    if (isReachable === undefined) this.result.unknown.add(path);
    const { isShaky } = this.result;
    const isFolder = isReachable && this.look(path, file);
    this.result.isShaky = isShaky;
    if (isFolder) await this.enter(path, file);
  }

  /** Returns whether it is a folder to enter. */
  private look(path: string, file: string): boolean {
    const { result } = this;
    try {
      const named = databaseOf(file);
      const database = named && isDatabaseFile(named) ? databaseOf(path) : undefined;
      // Locks and indexes mean nothing without the process that made them, and are never saved.
      const isLeftover =
        isGitLeftover(path) || (named && path.endsWith('-shm') && (database || fs.existsSync(onDisk(`${named}-wal`))));
      const stats = fs.lstatSync(onDisk(file), { throwIfNoEntry: false });
      if (!stats) result.isShaky ||= !isLeftover;
      else if (this.scope.except.has(path)) result.trees.push(path);
      else if (isLeftover && stats.isFile()) return false;
      else if (!this.isExcluded?.(database ?? path, stats.isDirectory())) {
        const live = describe(path, stats);
        if (live) result.found.push(live);
        else result.skipped.push({ path, reason: 'sockets, FIFOs and devices hold no data', harmless: true });
        return live?.type === 'dir';
      }
    } catch (error) {
      this.giveUp(path, error);
    }
    return false;
  }

  private async enter(folder: string, file: string): Promise<void> {
    const { found } = this.result;
    const { treeSize = Number.POSITIVE_INFINITY } = this.options;
    const start = found.length;
    const isTooLarge = (): boolean => found.length - start > treeSize && !repositoryOf(folder);
    // A top folder is never a tree, or nothing would be left to save quickly. Its larger subfolders are.
    const mayBeTree = folder.includes('/');
    const subfolders: string[] = [];
    for (const name of this.list(folder, file)) {
      if (!folder && name.startsWith(OWN_PREFIX)) continue;
      if (found.length % 64 === 0 && needsBreak()) await takeBreak();
      if (this.look(folder ? `${folder}/${name}` : name, `${file}/${name}`)) subfolders.push(name);
      if (mayBeTree && isTooLarge()) return this.leaveOut(folder, start);
    }
    for (const name of subfolders) {
      const path = folder ? `${folder}/${name}` : name;
      const before = found.length;
      await this.enter(path, `${file}/${name}`);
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

  /** Sorted, so that git's loose objects are listed before the packs that they move to. */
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
      this.giveUp(folder, error);
      return [];
    }
  }

  private giveUp(path: string, error: unknown): void {
    if (!isExpected(error)) throw error;
    this.result.isShaky ||= isAbsence(error);
    if (isAbsence(error)) return;
    this.result.unknown.add(path);
    const reason = reasonOf(error);
    this.result.skipped.push(path ? { path, reason } : { path: '.', reason: `the folder cannot be read: ${reason}` });
  }
}
