// A hook on Windows has no shell that could look for another Node, so it must name one that no upgrade removes.
import fs from 'node:fs';
import path from 'node:path';
import { replaceFile } from '../base/durable.ts';
import { bestEffort } from '../base/errors.ts';
import { namesIn, PRIVATE_DIR, realPath, removeFile } from '../base/files.ts';
import { aroundVersion } from '../run/hooks/script.ts';

const copiesDir = (stateDir: string): string => path.join(stateDir, 'node');

/** This Node, or on Windows the place for a copy of it if it belongs to a version manager. */
export const lastingNode = (stateDir: string): string =>
  process.platform === 'win32' && aroundVersion(realPath(process.execPath))
    ? path.join(copiesDir(stateDir), `node-${process.version}.exe`)
    : process.execPath;

export function ensureNodeAt(file: string): void {
  if (fs.existsSync(file)) return;
  fs.mkdirSync(path.dirname(file), PRIVATE_DIR);
  replaceFile(file, fs.readFileSync(process.execPath), 0o700);
}

/** One that a watcher is running cannot go, and stays until the next time. */
export function clearNodeCopies(stateDir: string, except?: string): void {
  for (const name of namesIn(copiesDir(stateDir))) {
    const copy = path.join(copiesDir(stateDir), name);
    if (copy !== except) bestEffort(() => removeFile(copy));
  }
}
