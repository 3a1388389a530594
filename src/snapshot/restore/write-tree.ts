import fs from 'node:fs';
import { bestEffort, type Omission, reasonOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { onDisk, parentOf } from '../../base/names.ts';
import { NoRoomError, roomIn } from '../../base/space.ts';
import { sum } from '../../base/units.ts';
import { type Entry, sameContent } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { byWorth } from '../save/limits.ts';
import type { Plan } from './plan.ts';
import { Staging } from './staging.ts';
import { toSeconds, writeFile } from './write-file.ts';

export interface BuildOptions {
  minFreeSpace?: number;
  /** Files that get the present time in place of their own. */
  isFreshened?: (path: string) => boolean;
  onProgress?: Progress;
  signal?: AbortSignal;
}

export interface Built {
  written: Entry[];
  failed: Omission[];
  /** Something else took their place while they were being built. */
  raced: Entry[];
}

/** Carries out a plan. Each file appears whole and checked, or not at all. */
export async function build(history: History, root: string, plan: Plan, options: BuildOptions): Promise<Built> {
  if (plan.missing.length === 0) return { written: [], failed: [], raced: [] };
  const failures = new Map<string, string>();
  const staging = new Staging(root, plan.missing);
  const ofType = (type: Entry['type']): Entry[] => plan.missing.filter((entry) => entry.type === type);
  const attempt = (entry: Entry, action: () => void): void => {
    try {
      action();
    } catch (error) {
      failures.set(entry.path, reasonOf(error));
    }
  };
  const raced = new Set<string>();
  try {
    for (const entry of ofType('dir')) attempt(entry, () => fs.mkdirSync(staging.pathOf(entry), 0o700));
    await writeFiles(history, root, ofType('file'), staging, plan, options, failures);
    // Links come last, so that nothing is ever written through one.
    for (const entry of ofType('link')) {
      attempt(entry, () => fs.symlinkSync(onDisk(entry.target ?? ''), staging.pathOf(entry)));
      bestEffort(() => fs.lutimesSync(staging.pathOf(entry), Date.now() / 1000, toSeconds(entry.mtime)));
    }
    for (const entry of staging.tops.filter(({ path }) => !failures.has(path))) {
      attempt(entry, () => staging.moveIntoPlace(entry, plan.replacing.get(entry.path)) || raced.add(entry.path));
    }
  } finally {
    staging.remove();
  }

  const built: Built = { written: [], failed: [], raced: [] };
  for (const entry of plan.missing) {
    const reason = failures.get(entry.path) ?? failures.get(parentOf(entry.path));
    if (reason) failures.set(entry.path, reason);
    else if (raced.has(entry.path) || raced.has(parentOf(entry.path))) raced.add(entry.path);
    if (reason) built.failed.push({ path: entry.path, reason });
    else built[raced.has(entry.path) ? 'raced' : 'written'].push(entry);
  }
  // A read-only folder can be neither filled nor moved, so modes come at the very end, deepest first.
  for (const { path, mode } of built.written.filter((entry) => entry.type === 'dir').reverse()) {
    if (mode !== 0o700) bestEffort(() => fs.chmodSync(onDisk(`${root}/${path}`), mode));
  }
  return built;
}

async function writeFiles(
  history: History,
  root: string,
  files: Entry[],
  staging: Staging,
  plan: Plan,
  { minFreeSpace, isFreshened, onProgress, signal }: BuildOptions,
  failures: Map<string, string>,
): Promise<void> {
  const hardlinks = new Map<string | undefined, { entry: Entry; file: fs.PathLike }>();
  for (const entry of plan.identical) {
    if (entry.hardlink) hardlinks.set(entry.hardlink, { entry, file: onDisk(`${root}/${entry.path}`) });
  }
  const tooLarge = beyondRoom(files, roomIn(root, minFreeSpace));
  const total = sum(files, (entry) => entry.size);
  let done = 0;
  const onBytes = (bytes: number): void => {
    if (signal?.aborted) throw new Error('the restore was stopped');
    done += bytes;
    onProgress?.(done, total);
  };
  const hasRoom = (): boolean => roomIn(root, minFreeSpace) > 0;
  for (const entry of history.data.inStoredOrder(files, (file) => file.chunks[0])) {
    const file = staging.pathOf(entry);
    const twin = hardlinks.get(entry.hardlink);
    if (twin && sameContent(twin.entry, entry) && bestEffort(() => fs.linkSync(twin.file, file) ?? true)) continue;
    try {
      onBytes(0);
      if (tooLarge.has(entry)) throw new NoRoomError();
      const mtime = isFreshened?.(entry.path) ? undefined : entry.mtime;
      await writeFile(file, entry, history.content(entry), { mtime, hasRoom, onBytes });
      if (entry.hardlink) hardlinks.set(entry.hardlink, { entry, file });
    } catch (error) {
      failures.set(entry.path, reasonOf(error));
    }
  }
}

function beyondRoom(files: Entry[], room: number): Set<Entry> {
  const needOf = (entry: Entry): number => (entry.sparse ? 0 : Math.ceil(entry.size / 4096) * 4096);
  if (sum(files, needOf) <= room) return new Set();
  let left = room;
  return new Set(
    files.toSorted(byWorth).filter((entry) => {
      if (needOf(entry) > left) return true;
      left -= needOf(entry);
      return false;
    }),
  );
}
