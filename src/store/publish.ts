import fs from 'node:fs';
import path from 'node:path';
import { makeFolder, syncFolder, writeNewFile } from '../base/durable.ts';
import { bestEffort, CrError, codeOf } from '../base/errors.ts';
import { lacksHardLinks, PRIVATE_DIR, PRIVATE_FILE, removeTree } from '../base/files.ts';
import { encodeManifest, type Manifest } from './manifest.ts';
import type { Vault } from './vault.ts';

export class OvertakenError extends CrError {
  constructor() {
    super('other processes keep saving this session first', ['Try again.']);
  }
}

/**
 * Makes `manifest` the newest snapshot, or throws and leaves the store as it was. There is no lock to go stale:
 * link() lets exactly one writer have each number. `onVisible` runs as soon as others can build on the snapshot.
 */
export function publish(vault: Vault, manifest: Manifest, onVisible: () => void): void {
  const { number } = manifest;
  const temp = vault.fileFor(number, 'tmp');
  makeFolder(vault.dir);
  try {
    writeNewFile(temp, encodeManifest(manifest));
    syncFolder(vault.dir); // the names of the packs must be durable before a manifest needs them
    linkAsNumber(vault, temp, number);
    onVisible();
    syncFolder(vault.dir);
  } finally {
    bestEffort(() => fs.unlinkSync(temp));
  }
  bestEffort(() => markLast(vault, number));
}

function linkAsNumber(vault: Vault, temp: string, number: number): void {
  const final = vault.fileFor(number, 'snapshot');
  // link() alone would accept a number that was used and then pruned. A pruner removes temp files before snapshots,
  // so a temp file that was made before this check and is still there after it has a number that nobody used.
  const claim = (source: string, move: (from: string, to: string) => void): void => {
    if (vault.numbers().highest !== number - 1) throw new OvertakenError();
    try {
      move(source, final);
    } catch (error) {
      if (['EEXIST', 'ENOTEMPTY', 'ENOTDIR', 'ENOENT'].includes(codeOf(error) ?? '')) throw new OvertakenError();
      if (vault.numbers().highest >= number && codeOf(error) === 'EPERM') throw new OvertakenError();
      throw error;
    }
  };
  try {
    claim(temp, fs.linkSync);
  } catch (error) {
    if (!lacksHardLinks(error)) throw error;
    // Renaming a folder is exclusive too: it never replaces one that has something in it.
    const folder = vault.fileFor(number, 'tmp');
    try {
      fs.mkdirSync(folder, PRIVATE_DIR);
      fs.renameSync(temp, path.join(folder, 'manifest'));
      syncFolder(folder);
      claim(folder, fs.renameSync);
    } finally {
      removeTree(folder);
    }
  }
}

/** An empty file that remembers the number, so that the loss of the newest snapshot is noticed. */
function markLast(vault: Vault, number: number): void {
  fs.writeFileSync(vault.fileFor(number, 'last'), '', PRIVATE_FILE);
  for (const last of vault.files('last')) if (last.number < number) fs.unlinkSync(last.file);
}
