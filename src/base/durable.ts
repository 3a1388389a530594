import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, codeOf } from './errors.ts';
import { PRIVATE_DIR, PRIVATE_FILE, removeFile, rename, uniqueSuffix, withFile } from './files.ts';

/** Creates a file whose bytes survive a power cut. Its name does so only after `syncFolder`. */
export function writeNewFile(file: string, data: string | Buffer, mode: number = PRIVATE_FILE.mode): void {
  withFile(file, 'wx', (fd) => {
    if (mode !== PRIVATE_FILE.mode) fs.fchmodSync(fd, mode);
    fs.writeFileSync(fd, data);
    fs.fsyncSync(fd);
  });
}

export function replaceFile(file: string, data: string | Buffer, mode?: number): void {
  const temp = `${file}.${uniqueSuffix()}.tmp`;
  try {
    writeNewFile(temp, data, mode);
    rename(temp, file);
  } catch (error) {
    bestEffort(() => removeFile(temp));
    throw error;
  }
  syncFolder(path.dirname(file));
}

export function makeFolder(dir: string): void {
  const firstMade = fs.mkdirSync(dir, PRIVATE_DIR);
  if (!firstMade) return;
  for (let made = dir; made.length >= firstMade.length; made = path.dirname(made)) syncFolder(path.dirname(made));
}

/** A folder that cannot be read was not made by cr, and is passed over. */
export function syncFoldersAbove(dir: string): void {
  const parent = path.dirname(dir);
  if (parent === dir) return;
  bestEffort(() => syncFolder(parent));
  syncFoldersAbove(parent);
}

export function syncFolder(dir: string): void {
  if (process.platform === 'win32') return;
  try {
    withFile(dir, 'r', fs.fsyncSync);
  } catch (error) {
    // Some network and FUSE volumes cannot sync a folder at all.
    if (codeOf(error) !== 'EINVAL' && codeOf(error) !== 'ENOTSUP') throw error;
  }
}
