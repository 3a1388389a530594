// When a volume is unmounted, its path still leads somewhere. A long-lived process must not start a new store there.

import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError } from '../base/errors.ts';
import { nearestExisting, PRIVATE_FILE, readableNamesIn, uniqueSuffix } from '../base/files.ts';

const ID_PREFIX = 'id-';

/** By store: whether its path still leads where it did. */
const tests = new Map<string, () => boolean>();

const idOf = (root: string): string | undefined => readableNamesIn(root).find((name) => name.startsWith(ID_PREFIX));

/** From now on, this process writes to the store only while its path leads to the same place. */
export function holdToRoot(root: string): void {
  const id = idOf(root);
  const nearest = nearestExisting(root);
  const place = (): string => {
    const stats = bestEffort(() => fs.statSync(nearest));
    return `${stats?.dev}:${stats?.ino}`;
  };
  const before = place();
  tests.set(root, id ? () => fs.existsSync(path.join(root, id)) : () => place() === before);
}

export function assertSameRoot(root: string): void {
  if (tests.get(root)?.() === false)
    throw new CrError(`the store ${root} has vanished, as if its volume were unmounted`, ['Mount it again.']);
}

/** Gives a store the empty file by which it is recognised, however its volume is mounted. */
export function identifyRoot(root: string): void {
  if (!idOf(root)) bestEffort(() => fs.writeFileSync(path.join(root, ID_PREFIX + uniqueSuffix()), '', PRIVATE_FILE));
  if (tests.has(root) && idOf(root)) holdToRoot(root);
}
