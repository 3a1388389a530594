// Where `cp` puts things: the rules of cp -R, for sources that are saved entries.
import fs from 'node:fs';
import path from 'node:path';
import { CrError, UsageError, unlessAbsent } from '../../base/errors.ts';
import { realPath } from '../../base/files.ts';
import { parentOf } from '../../base/names.ts';
import type { Entry } from '../../store/entry.ts';
import { fileOfLog } from '../units.ts';

export interface Copy {
  /** An existing folder. */
  root: string;
  /** With their paths in `root`. */
  entries: Entry[];
  /** The saved path of each, by its path in `root`. */
  sources: Map<string, string>;
}

/** `entries` are all that is at or under `named`, and the logs of any database among them. */
export function planCopy(named: string[], entries: Entry[], destination: string): Copy {
  const target = realPath(path.resolve(destination));
  const isFolder = unlessAbsent(() => fs.statSync(target).isDirectory());
  if (!isFolder) assertOneName(named, entries, destination, isFolder === false);
  const names = isFolder ? namesInFolder(named) : new Map(named.map((saved) => [saved, path.basename(target)]));
  const root = isFolder ? target : path.dirname(target);
  if (!unlessAbsent(() => fs.statSync(root).isDirectory()))
    throw new CrError(`the folder ${root} does not exist`, ['Create it, or give another destination.']);

  // A file that is named, and is also in a folder that is named, goes to both places.
  const placesOf = (saved: string): string[] => {
    if (saved === '') return [];
    const database = fileOfLog(saved);
    const top = database && names.has(database) ? database : parentOf(saved);
    return [names.get(saved) ?? [], placesOf(top).map((above) => above + saved.slice(top.length))].flat();
  };
  const sources = new Map<string, string>();
  const copies: Entry[] = [];
  for (const entry of entries) {
    for (const to of placesOf(entry.path)) {
      if (!sources.has(to)) copies.push({ ...entry, path: to, seen: [] });
      sources.set(to, entry.path);
    }
  }
  return { root, entries: copies, sources };
}

function namesInFolder(named: string[]): Map<string, string> {
  const byName = new Map<string, string>();
  for (const saved of named) {
    const name = path.posix.basename(saved);
    const other = byName.get(name);
    if (other)
      throw new CrError(`${other} and ${saved} would both be copied to ${name}`, [
        'Copy their folder, or one at a time.',
      ]);
    byName.set(name, saved);
  }
  return new Map([...byName].map(([name, saved]) => [saved, name]));
}

/** A destination that is no folder becomes the name of the one thing that is copied. */
function assertOneName(named: string[], entries: Entry[], destination: string, isFile: boolean): void {
  const isOneFile = entries.some((entry) => entry.path === named[0] && entry.type !== 'dir');
  if (named.length > 1 || (isOneFile ? /[\\/]$/.test(destination) : isFile))
    throw new UsageError(`${destination} is not a folder`, [
      named.length > 1
        ? `${named.length} paths can only be copied into a folder that exists.`
        : 'Create the folder, or give another destination.',
    ]);
}
