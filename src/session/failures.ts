// Kept outside the store, because an unwritable store is the usual reason for a failure.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { PRIVATE_DIR, PRIVATE_FILE, readableNamesIn, removeFile, rename } from '../base/files.ts';
import { tryParseObject } from '../base/jsonc.ts';
import type { Folders } from '../base/places.ts';
import { localTime } from '../base/units.ts';

export interface Failure {
  since: number;
  reason: string;
  /** False if the session had no live folder then, and so no work at risk. */
  hadFolder: boolean;
}

/** `failing`: its saves fail. `missed`: they work again, but a wipe came first, and no resume has told of that yet. */
type Stage = 'failing' | 'missed';

const fileFor = (folders: Folders, stage: Stage, id: string): string => path.join(folders.state, stage, id);

export function recordFailure(folders: Folders, id: string, reason: string, hadFolder = true): void {
  bestEffort(() => {
    fs.mkdirSync(fileFor(folders, 'failing', ''), PRIVATE_DIR);
    fs.writeFileSync(fileFor(folders, 'failing', id), JSON.stringify({ store: folders.store, reason, hadFolder }), {
      ...PRIVATE_FILE,
      flag: 'wx',
    });
  });
}

export function markMissed(folders: Folders, id: string): void {
  bestEffort(() => {
    fs.mkdirSync(fileFor(folders, 'missed', ''), PRIVATE_DIR);
    rename(fileFor(folders, 'failing', id), fileFor(folders, 'missed', id));
  });
}

export function clearFailure(folders: Folders, id: string, stages: Stage[] = ['failing', 'missed']): void {
  for (const file of stages.map((stage) => fileFor(folders, stage, id)))
    if (fs.existsSync(file)) bestEffort(() => removeFile(file));
}

/** On a full disk only the file's name may have been written. */
export function readFailure(folders: Folders, id: string, stage: Stage): Failure | undefined {
  return bestEffort(() => {
    const file = fileFor(folders, stage, id);
    const record = tryParseObject(fs.readFileSync(file, 'utf8')) ?? {};
    const { store = folders.store, reason = 'the disk was full', hadFolder } = record;
    if (store !== folders.store) return undefined;
    return { since: fs.statSync(file).mtimeMs, reason: String(reason), hadFolder: hadFolder !== false };
  });
}

/** The sessions whose last save failed. */
export function readFailures(folders: Folders): Map<string, Failure> {
  const failures = new Map<string, Failure>();
  for (const id of readableNamesIn(fileFor(folders, 'failing', ''))) {
    const failure = readFailure(folders, id, 'failing');
    if (failure) failures.set(id, failure);
  }
  return failures;
}

export const describeLastGood = (time: number | undefined): string =>
  time ? `the last good save was at ${localTime(time)}` : 'it has no good save';
