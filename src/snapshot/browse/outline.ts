// A large tree in few lines: folders that are not opened stand for all that they hold.

import { addTo } from '../../base/lists.ts';
import { byPath, parentOf } from '../../base/names.ts';
import type { Entry } from '../../store/entry.ts';

export interface Totals {
  files: number;
  bytes: number;
}

/** What each folder holds, at any depth. */
export function folderTotals(entries: Entry[]): Map<string, Totals> {
  const totals = new Map<string, Totals>();
  for (const { path, type, size } of entries) {
    for (let folder = type === 'dir' ? path : parentOf(path); folder !== ''; folder = parentOf(folder)) {
      const total = totals.get(folder) ?? { files: 0, bytes: 0 };
      totals.set(folder, type === 'dir' ? total : { files: total.files + 1, bytes: total.bytes + size });
    }
  }
  return totals;
}

export interface OutlineItem extends Totals {
  path: string;
  type: Entry['type'];
}

const MOST_FILES_TO_OPEN = 10;

/** The top folders' contents, with small folders opened too while that takes no more than `most` lines in all. */
export function outline(entries: Entry[], most: number): OutlineItem[] {
  const children = new Map<string, OutlineItem[]>();
  const add = (item: OutlineItem): void => addTo(children, parentOf(item.path), item);
  for (const [path, totals] of folderTotals(entries)) add({ path, type: 'dir', ...totals });
  for (const { path, type, size } of entries) if (type !== 'dir') add({ path, type, files: 1, bytes: size });

  const contentsOf = (item: OutlineItem): OutlineItem[] =>
    item.type === 'dir' ? (children.get(item.path) ?? []) : [item];
  const shown = new Set((children.get('') ?? []).flatMap(contentsOf));
  for (const item of shown) {
    const inside = item.type === 'dir' && item.files <= MOST_FILES_TO_OPEN ? contentsOf(item) : [];
    if (inside.length === 0 || shown.size - 1 + inside.length > most) continue;
    shown.delete(item);
    for (const child of inside) shown.add(child);
  }
  return [...shown].sort(byPath);
}
