import fs from 'node:fs';
import path from 'node:path';
import { syncFolder, syncFoldersAbove, writeNewFile } from '../base/durable.ts';
import { bestEffort, CrError, codeOf } from '../base/errors.ts';
import { lacksHardLinks, PRIVATE_DIR, PRIVATE_FILE, removeFile, removeTree, rename } from '../base/files.ts';
import { encodeManifest, type Manifest } from './manifest.ts';
import type { SessionStore } from './session-store.ts';

export class OvertakenError extends CrError {
  constructor() {
    super('other processes keep saving this session first', ['Try again.']);
  }
}

/**
 * Makes `manifest` the newest snapshot, or throws and leaves the store as it was. There is no lock to go stale:
 * link() lets exactly one writer have each number. `onVisible` runs as soon as others can build on the snapshot.
 */
export function publish(sessionStore: SessionStore, manifest: Manifest, onVisible: () => void): void {
  const { number } = manifest;
  const temp = sessionStore.fileFor(number, 'tmp');
  sessionStore.create();
  // Whoever made the folder may have been killed before syncing its name.
  if (number === 1) syncFoldersAbove(sessionStore.dir);
  try {
    writeNewFile(temp, encodeManifest(manifest));
    syncFolder(sessionStore.dir); // the names of the packs must be durable before a manifest needs them
    linkAsNumber(sessionStore, temp, number);
    onVisible();
    syncFolder(sessionStore.dir);
  } finally {
    bestEffort(() => removeFile(temp));
  }
  bestEffort(() => markLast(sessionStore, number));
}

/**
 * A writer that was killed just after its link() leaves a snapshot that a power cut can still take. So this comes before
 * anything rests on the newest snapshot: a report that nothing has changed, or the removal of a live file or an older one.
 */
export function finishPublishing(sessionStore: SessionStore, number: number | undefined): void {
  if (!number || fs.existsSync(sessionStore.fileFor(number, 'last'))) return;
  syncFolder(sessionStore.dir);
  bestEffort(() => markLast(sessionStore, number));
}

function linkAsNumber(sessionStore: SessionStore, temp: string, number: number): void {
  const final = sessionStore.fileFor(number, 'snapshot');
  // link() alone would accept a number that was used and then pruned. A pruner removes temp files before snapshots,
  // so a temp file that was made before this check and is still there after it has a number that nobody used.
  const claim = (source: string, move: (from: string, to: string) => void): void => {
    if (sessionStore.numbers().highest !== number - 1) throw new OvertakenError();
    try {
      move(source, final);
    } catch (error) {
      if (['EEXIST', 'ENOTEMPTY', 'ENOTDIR', 'ENOENT'].includes(codeOf(error) ?? '')) throw new OvertakenError();
      if (sessionStore.numbers().highest >= number && codeOf(error) === 'EPERM') throw new OvertakenError();
      throw error;
    }
  };
  try {
    claim(temp, fs.linkSync);
  } catch (error) {
    if (!lacksHardLinks(error)) throw error;
    // Renaming a folder is exclusive too: it never replaces one that has something in it.
    const folder = sessionStore.fileFor(number, 'tmp');
    try {
      fs.mkdirSync(folder, PRIVATE_DIR);
      rename(temp, path.join(folder, 'manifest'));
      syncFolder(folder);
      claim(folder, fs.renameSync);
    } finally {
      removeTree(folder);
    }
  }
}

/** An empty file that remembers the number, so that the loss of the newest snapshot is noticed. It follows the sync. */
function markLast(sessionStore: SessionStore, number: number): void {
  fs.writeFileSync(sessionStore.fileFor(number, 'last'), '', PRIVATE_FILE);
  for (const last of sessionStore.files('last')) if (last.number < number) removeFile(last.file);
}
