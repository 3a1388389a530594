import fs from 'node:fs';
import { clock } from '../../base/clock.ts';
import { bestEffort, codeOf } from '../../base/errors.ts';
import {
  lacksHardLinks,
  namesIn,
  PRIVATE_DIR,
  removeEmptyFolder,
  removeFile,
  removeTree,
  rename,
} from '../../base/files.ts';
import { OWN_PREFIX, parentOf } from '../../base/names.ts';
import { isSignerAlive, signedSuffix } from '../../base/process-name.ts';
import { DAY } from '../../base/units.ts';
import type { Entry } from '../../store/entry.ts';
import { describe, type LiveEntry, sameStamp } from '../live-entry.ts';
import { atPath, statsAt } from './long-paths.ts';
import type { Plan } from './plan.ts';

const PREFIX = `${OWN_PREFIX}restoring-`;

/** Also clears away those that killed restores left. */
export function makeStagingFolder(root: string): string {
  for (const name of namesIn(root).filter((other) => other.startsWith(PREFIX))) {
    const isOld = clock.now() - (statsAt(`${root}/${name}`)?.mtimeMs ?? 0) > DAY;
    if (isOld || isSignerAlive(name.slice(PREFIX.length)) === 'no') bestEffort(() => removeTree(`${root}/${name}`));
  }
  const dir = `${root}/${PREFIX}${signedSuffix()}`;
  fs.mkdirSync(dir, PRIVATE_DIR);
  return dir;
}

/** Missing files and whole missing folders are built here, out of sight, and then moved into place. */
export class Staging {
  private readonly root: string;
  private readonly dir: string;
  private readonly replacing: Map<string, LiveEntry>;
  /** Where each top and each folder is built. */
  private readonly places = new Map<string, string>();
  /** The entries that go into a folder that already exists, by path. All the others move with one of them. */
  readonly tops = new Map<string, Entry>();

  constructor(root: string, { missing, replacing }: Plan) {
    this.root = root;
    this.replacing = replacing;
    this.dir = makeStagingFolder(root);
    for (const entry of missing) {
      if (!this.places.has(parentOf(entry.path)))
        this.places.set(entry.path, `${this.dir}/${this.tops.set(entry.path, entry).size}`);
      else if (entry.type === 'dir') this.places.set(entry.path, this.pathOf(entry));
    }
  }

  pathOf({ path }: Entry): string {
    const parent = parentOf(path);
    const staged = this.places.get(parent);
    return staged ? staged + path.slice(parent.length) : (this.places.get(path) as string);
  }

  /** False if something has appeared at the path meanwhile, or if what was to be replaced has changed. */
  moveIntoPlace(entry: Entry): boolean {
    const from = this.pathOf(entry);
    if (!this.isAsPlanned(entry.path)) return false;
    return this.changing(entry.path, (to) => {
      const isReplacing = this.replacing.has(entry.path);
      if (isReplacing && entry.type === 'dir') removeFile(to);
      try {
        if (isReplacing || entry.type === 'dir') rename(from, to);
        else moveWithoutReplacing(entry, from, to);
        return true;
      } catch (error) {
        if (codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOTEMPTY') return false;
        throw error;
      }
    });
  }

  /**
   * The same for a unit. All that goes is gone before anything comes, so wherever this is cut off, two moments never lie
   * side by side. A database goes first and comes last. The store has whatever is removed.
   */
  moveTogether(unit: string[]): boolean {
    const changed = unit.filter((path) => this.tops.has(path) || this.replacing.has(path));
    const only = changed.length === 1 && this.tops.get(changed[0] as string);
    if (only) return this.moveIntoPlace(only);
    if (!changed.every((path) => this.isAsPlanned(path))) return false;
    const leaving = changed.flatMap((path) => this.replacing.get(path) ?? []);
    for (const { path, type } of leaving) if (type !== 'dir') this.changing(path, removeFile);
    for (const { path, type } of leaving.reverse())
      if (type === 'dir') bestEffort(() => this.changing(path, removeEmptyFolder));
    const moved: string[] = [];
    const arriving = changed.flatMap((path) => this.tops.get(path) ?? []).reverse();
    try {
      for (const entry of arriving) {
        if (!this.moveIntoPlace(entry)) return false;
        moved.push(entry.path);
      }
      return true;
    } finally {
      if (moved.length < arriving.length)
        for (const path of moved) this.changing(path, (name) => removeTree(name as string | Buffer));
    }
  }

  /** Gives `file` a second name. False if the volume cannot. Only one path of a call can be long, hence two steps. */
  addName(file: string, name: string): boolean {
    const temp = `${this.dir}/name`;
    const isAdded = bestEffort(() => {
      atPath(file, (from) => fs.linkSync(from, temp));
      atPath(name, (to) => rename(temp, to));
      return true;
    });
    if (!isAdded) bestEffort(() => removeFile(temp));
    return isAdded ?? false;
  }

  /** Takes an entry out again, before its folder is moved into place. */
  discard(entry: Entry): void {
    bestEffort(() => atPath(this.pathOf(entry), entry.type === 'dir' ? removeEmptyFolder : removeFile));
  }

  remove(): void {
    bestEffort(() => removeTree(this.dir));
  }

  private isAsPlanned(path: string): boolean {
    const [stats, planned] = [statsAt(`${this.root}/${path}`), this.replacing.get(path)];
    const now = stats && describe(path, stats);
    // Replacing one name of a hardlinked file moves the ctime of its other names.
    return (
      !stats || (!!planned && sameStamp(planned, now && planned.hardlink ? { ...now, ctime: planned.ctime } : now))
    );
  }

  private changing<T>(path: string, action: (name: fs.PathLike) => T): T {
    const [file, dir] = [`${this.root}/${path}`, `${this.root}/${parentOf(path)}`];
    return withWritable(dir, () => atPath(file, action));
  }
}

export function moveWithoutReplacing({ type }: Pick<Entry, 'type'>, from: fs.PathLike, to: fs.PathLike): void {
  try {
    // On macOS, link() follows a symbolic link.
    if (type === 'link' && process.platform !== 'linux') rename(from, to);
    else fs.linkSync(from, to);
  } catch (error) {
    if (!lacksHardLinks(error)) throw error;
    rename(from, to);
  }
  bestEffort(() => removeFile(from));
}

/** Opens a read-only folder for as long as it takes to fill a gap in it. */
export function withWritable<T>(dir: fs.PathLike, action: () => T): T {
  const atDir = <R>(use: (name: fs.PathLike) => R): R => (typeof dir === 'string' ? atPath(dir, use) : use(dir));
  const stats = atDir((name) => fs.lstatSync(name));
  if (!stats.isDirectory()) throw new Error('something else is in place of its folder');
  if (stats.mode & 0o200) return action();
  atDir((name) => fs.chmodSync(name, stats.mode | 0o200));
  try {
    return action();
  } finally {
    atDir((name) => fs.chmodSync(name, stats.mode));
  }
}
