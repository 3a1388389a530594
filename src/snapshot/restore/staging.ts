import fs from 'node:fs';
import { bestEffort, codeOf } from '../../base/errors.ts';
import { lacksHardLinks, lstatIfPresent, namesIn, PRIVATE_DIR, removeTree, uniqueSuffix } from '../../base/files.ts';
import { OWN_PREFIX, onDisk, parentOf } from '../../base/names.ts';
import { isRunning } from '../../base/processes.ts';
import type { Entry } from '../../store/entry.ts';
import { describe, type LiveEntry, sameStamp } from '../live-entry.ts';

const PREFIX = `${OWN_PREFIX}restoring-`;

/** Missing files and whole missing folders are built here, out of sight, and then moved into place. */
export class Staging {
  private readonly root: string;
  private readonly dir: string;
  private readonly paths = new Map<string, string>();
  /** The entries that go into a folder that already exists. All the others move with one of them. */
  readonly tops: Entry[] = [];

  constructor(root: string, missing: Entry[]) {
    this.root = root;
    this.dir = `${root}/${PREFIX}${uniqueSuffix()}`;
    for (const name of namesIn(root)) {
      const isLeftOver = name.startsWith(PREFIX) && !isRunning(Number.parseInt(name.slice(PREFIX.length), 10));
      if (isLeftOver) bestEffort(() => removeTree(`${root}/${name}`));
    }
    for (const entry of missing) {
      const parent = parentOf(entry.path);
      const staged = this.paths.get(parent);
      this.paths.set(
        entry.path,
        staged ? staged + entry.path.slice(parent.length) : `${this.dir}/${this.tops.push(entry)}`,
      );
    }
    fs.mkdirSync(this.dir, PRIVATE_DIR);
  }

  pathOf(entry: Entry): string | Buffer {
    return onDisk(this.paths.get(entry.path) as string);
  }

  /** False if something has appeared at the path meanwhile, or if what was to be replaced has changed. */
  moveIntoPlace(entry: Entry, replacing: LiveEntry | undefined): boolean {
    const from = this.pathOf(entry);
    const to = onDisk(`${this.root}/${entry.path}`);
    return withWritable(onDisk(`${this.root}/${parentOf(entry.path)}`), () => {
      const stats = lstatIfPresent(to);
      if (stats && !(replacing && isStill(replacing, describe(entry.path, stats)))) return false;
      if (stats && entry.type === 'dir') fs.unlinkSync(to);
      try {
        if (stats || entry.type === 'dir') fs.renameSync(from, to);
        else moveWithoutReplacing(entry, from, to);
        return true;
      } catch (error) {
        if (codeOf(error) === 'EEXIST' || codeOf(error) === 'ENOTEMPTY') return false;
        throw error;
      }
    });
  }

  remove(): void {
    bestEffort(() => removeTree(this.dir));
  }
}

/** Replacing one name of a hardlinked file moves the ctime of its other names. */
const isStill = (planned: LiveEntry, now: LiveEntry | undefined): boolean =>
  sameStamp(planned, now && planned.hardlink ? { ...now, ctime: planned.ctime } : now);

function moveWithoutReplacing(entry: Entry, from: fs.PathLike, to: fs.PathLike): void {
  try {
    // On macOS, link() follows a symbolic link.
    if (entry.type === 'link' && process.platform !== 'linux') fs.renameSync(from, to);
    else fs.linkSync(from, to);
  } catch (error) {
    if (!lacksHardLinks(error)) throw error;
    fs.renameSync(from, to);
  }
  bestEffort(() => fs.unlinkSync(from));
}

/** Opens a read-only folder for as long as it takes to fill a gap in it. */
function withWritable<T>(dir: fs.PathLike, action: () => T): T {
  const stats = fs.lstatSync(dir);
  if (!stats.isDirectory()) throw new Error('something else is in place of its folder');
  if (stats.mode & 0o200) return action();
  fs.chmodSync(dir, stats.mode | 0o200);
  try {
    return action();
  } finally {
    fs.chmodSync(dir, stats.mode);
  }
}
