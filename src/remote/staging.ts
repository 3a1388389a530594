import fs from 'node:fs';
import path from 'node:path';
import { claim, release, whoHolds } from '../base/claim.ts';
import { bestEffort } from '../base/errors.ts';
import { namesIn, PRIVATE_DIR, removeTree, uniqueSuffix } from '../base/files.ts';
import { makeRecordsDir, recordsDir } from './records.ts';

const PREFIX = 'staging-';
const CLAIM = '.claim';

/** Lends a private folder on the store's volume, where packs can be hard-linked. */
export async function withStaging<T>(store: string, use: (dir: string) => Promise<T>): Promise<T> {
  const dir = path.join(makeRecordsDir(store), `${PREFIX}${uniqueSuffix()}`);
  clearAbandonedStaging(store);
  claim(dir + CLAIM);
  try {
    fs.mkdirSync(dir, PRIVATE_DIR);
    return await use(dir);
  } finally {
    discard(dir);
  }
}

/** What a killed transfer left takes space, and may hold bytes that have since been forgotten. */
export function clearAbandonedStaging(store: string): void {
  for (const name of namesIn(recordsDir(store)).filter(
    (name) => name.startsWith(PREFIX) && !name.endsWith('.clearing'),
  )) {
    const dir = path.join(recordsDir(store), path.basename(name, CLAIM));
    if (whoHolds(dir + CLAIM) === 'nobody') discard(dir);
  }
}

function discard(dir: string): void {
  bestEffort(() => removeTree(dir));
  release(dir + CLAIM);
}
