import fs from 'node:fs';
import { isAbsence, type Omission, reasonOf } from '../base/errors.ts';
import { needsBreak, takeBreak } from '../base/event-loop.ts';
import { restrainHeapFor } from '../base/memory.ts';
import { decodeName, OWN_PREFIX, onDisk } from '../base/names.ts';
import { describe, type LiveEntry } from './live-entry.ts';

export interface Scan {
  found: LiveEntry[];
  /** Paths that could not be looked at or into. Nothing at or under them counts as absent. */
  unknown: Set<string>;
  skipped: Omission[];
}

export type IsExcluded = (path: string, isFolder: boolean) => boolean;

export async function exclusion(patterns: string[]): Promise<IsExcluded | undefined> {
  if (patterns.length === 0) return undefined;
  const rules = (await import('ignore')).default({ ignorecase: false, allowRelativePaths: true }).add(patterns);
  return (path, isFolder) => rules.ignores(isFolder ? `${path}/` : path);
}

/** Lists a folder, shallow entries first, without following links. It enters no more folders after `most` entries. */
export async function scan(root: string, most: number, isExcluded?: IsExcluded): Promise<Scan> {
  const result: Scan = { found: [], unknown: new Set(), skipped: [] };
  const giveUp = (path: string, reason: string): void => {
    result.unknown.add(path);
    result.skipped.push({ path: path || '.', reason });
  };
  const names = new Map<string, LiveEntry[]>();
  const folders = [''];
  for (const folder of folders) {
    restrainHeapFor(result.found.length);
    if (result.found.length >= most) {
      giveUp(folder, 'the session has more entries than the maxEntries setting allows');
      continue;
    }
    for (const name of list(root, folder, giveUp)) {
      const path = folder ? `${folder}/${name}` : name;
      if (!folder && name.startsWith(OWN_PREFIX)) continue;
      if (result.found.length % 64 === 0 && needsBreak()) await takeBreak();
      try {
        const stats = fs.lstatSync(onDisk(`${root}/${path}`));
        if (isExcluded?.(path, stats.isDirectory())) continue;
        const found = describe(path, stats);
        if (found) result.found.push(found);
        else result.skipped.push({ path, reason: 'sockets, FIFOs and devices hold no data', harmless: true });
        if (found?.type === 'dir') folders.push(path);
        if (found?.type === 'file' && stats.nlink > 1) addTo(names, `${stats.dev}:${stats.ino}`, found);
      } catch (error) {
        if (!isAbsence(error)) giveUp(path, reasonOf(error));
      }
    }
  }
  for (const group of names.values()) if (group.length > 1) for (const found of group) found.hardlink = group[0]?.path;
  return result;
}

/** Strings are much faster than buffers, and lose something only when they hold a replacement character. */
function readNames(dir: string): string[] {
  const names = fs.readdirSync(onDisk(dir));
  if (!names.some((name) => name.includes('\ufffd'))) return names;
  return fs.readdirSync(onDisk(dir), 'buffer').map(decodeName);
}

function list(root: string, folder: string, giveUp: (path: string, reason: string) => void): string[] {
  try {
    return readNames(`${root}/${folder}`);
  } catch (error) {
    if (!isAbsence(error)) giveUp(folder, reasonOf(error));
    return [];
  }
}

function addTo(groups: Map<string, LiveEntry[]>, key: string, found: LiveEntry): void {
  const group = groups.get(key);
  if (group) group.push(found);
  else groups.set(key, [found]);
}
