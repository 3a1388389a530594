// File-system events in large trees say where to look. They are only hints: scans stay the truth.
import fs from 'node:fs';
import { bestEffort } from '../../base/errors.ts';
import { decodeName, onDisk } from '../../base/names.ts';
import { MOST_HINTS } from './backlog.ts';

/** The user's editor and other agents draw on the same allowance of watches. */
const SHARE_OF_WATCHES = 0.2;

export class TreeEvents {
  /** False once a folder could not be watched or an event was dropped, so that changes can pass unseen. */
  isComplete = true;
  /** The paths that changed, and that the schedule has yet to hear of. */
  readonly hints = new Set<string>();
  private readonly watchers = new Map<string, fs.FSWatcher>();
  private mostWatches: number | undefined;

  takeHints(): string[] {
    const hints = [...this.hints];
    this.hints.clear();
    return hints;
  }

  /** Linux needs a watch on each folder. Elsewhere one on the top folder covers all, and holds no folder open below it. */
  watch(path: string, file: string): void {
    const recursive = process.platform !== 'linux';
    const belowTop = path.replace(/^[^/]*/, '');
    const below = recursive && file.endsWith(belowTop) ? belowTop.length : 0;
    const [watched, dir] = [path.slice(0, path.length - below), file.slice(0, file.length - below)];
    const earlier = this.watchers.get(dir);
    if (earlier && recursive) return;
    this.mostWatches ??= allowedWatches();
    const watcher =
      (earlier || this.watchers.size < this.mostWatches) &&
      bestEffort(() =>
        fs.watch(onDisk(dir), { recursive, persistent: false, encoding: 'buffer' }, (_, name) =>
          this.note(watched, name),
        ),
      );
    // The folder may be a new one under an old name, so a watch is always made afresh.
    earlier?.close();
    this.watchers.delete(dir);
    if (!watcher) this.isComplete &&= !fs.existsSync(onDisk(dir));
    else
      this.watchers.set(
        dir,
        watcher.on('error', () => (this.isComplete = false)),
      );
  }

  /** Before a whole scan, which watches all that there is now. */
  reset(): void {
    for (const watcher of this.watchers.values()) watcher.close();
    this.watchers.clear();
    this.isComplete = true;
  }

  private note(folder: string, name: Buffer | null): void {
    const inside = name && decodeName(Buffer.from(name));
    const path = inside && process.platform === 'win32' ? inside.replaceAll('\\', '/') : inside;
    if (this.hints.size > MOST_HINTS) this.isComplete = false;
    else this.hints.add(path ? `${folder}/${path}` : folder);
  }
}

const allowedWatches = (): number =>
  SHARE_OF_WATCHES *
  Number(bestEffort(() => fs.readFileSync('/proc/sys/fs/inotify/max_user_watches', 'latin1')) ?? 8192);
