// Kept outside the store, because an unwritable store is the usual reason for a failure.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { PRIVATE_DIR, PRIVATE_FILE, readableNamesIn, removeFile } from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import type { Folders } from '../base/places.ts';
import { localTime } from '../base/units.ts';

export interface Failure {
  since: number;
  reason: string;
}

const fileFor = (folders: Folders, id: string): string => path.join(folders.state, 'failing', id);

export function recordFailure(folders: Folders, id: string, reason: string): void {
  bestEffort(() => {
    fs.mkdirSync(fileFor(folders, ''), PRIVATE_DIR);
    fs.writeFileSync(fileFor(folders, id), JSON.stringify({ store: folders.store, reason }), {
      ...PRIVATE_FILE,
      flag: 'wx',
    });
  });
}

export function clearFailure(folders: Folders, id: string): void {
  if (fs.existsSync(fileFor(folders, id))) bestEffort(() => removeFile(fileFor(folders, id)));
}

/** The sessions whose last save failed. On a full disk only the file's name may have been written. */
export function readFailures(folders: Folders): Map<string, Failure> {
  const failures = new Map<string, Failure>();
  for (const id of readableNamesIn(fileFor(folders, ''))) {
    bestEffort(() => {
      const file = fileFor(folders, id);
      const { store = folders.store, reason = 'the disk was full' } =
        tryParseObject(fs.readFileSync(file, 'utf8')) ?? {};
      if (store === folders.store) failures.set(id, { since: fs.statSync(file).mtimeMs, reason: String(reason) });
    });
  }
  return failures;
}

export const describeLastGood = (time: number | undefined): string =>
  time ? `the last good save was at ${localTime(time)}` : 'it has no good save';
