import type { Stats } from 'node:fs';
import { lstatIfPresent } from '../base/files.ts';
import { isAtOrUnder, onDisk, parentOf } from '../base/names.ts';
import type { Entry } from '../store/entry.ts';
import type { History } from '../store/history.ts';
import type { LiveEntry } from './live-entry.ts';

/** A file or folder on disk, and the path under which a listing has it. */
export interface Mount {
  path: string;
  file: string;
  /** Nothing that vanishes from it counts as deleted. */
  keepsAbsent?: boolean;
  /** The exclude setting does not apply to it. */
  isWhole?: boolean;
  /**
   * For a file that should only grow, in place of the rule for crash damage. Asked once it is read and does not begin
   * with the current version.
   */
  weigh?(found: {
    history: History;
    file: string;
    live: LiveEntry;
    held: Entry | undefined;
    current: Entry;
  }): Promise<{ wins: boolean; notice?: string }>;
}

/** Where a listing's paths lie on disk: in one live folder, or in several mounts. */
export class Source {
  readonly mounts: Mount[];

  constructor(place: string | Mount[]) {
    this.mounts = typeof place === 'string' ? [{ path: '', file: place }] : place;
  }

  mountOf(path: string): Mount | undefined {
    return this.mounts.find((mount) => mount.path === '' || isAtOrUnder(path, mount.path));
  }

  fileOf(path: string): string {
    const { file, path: top } = this.mountOf(path) as Mount;
    return top === '' ? `${file}/${path}` : file + path.slice(top.length);
  }

  /** Whether all above `path` are real folders. A link on the way would lead out of the session. */
  isReachable(path: string): boolean {
    const top = this.mountOf(path)?.path;
    const parent = parentOf(path);
    if (top === undefined || top === path || parent === '') return top !== undefined;
    return this.isReachable(parent) && this.hasFolder(parent);
  }

  statsOf(path: string): Stats | undefined {
    return lstatIfPresent(onDisk(this.fileOf(path)));
  }

  hasFolder(path: string): boolean {
    return this.statsOf(path)?.isDirectory() ?? false;
  }
}
