// What the user had erased, so that another machine's copy does not bring it back. An expiry leaves no such note.

import fs from 'node:fs';
import path from 'node:path';
import { makeFolder, syncFolder } from '../../base/durable.ts';
import { bestEffort } from '../../base/errors.ts';
import { PRIVATE_FILE, removeFile } from '../../base/files.ts';
import { forgottenDir, storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';

type Part = 'session' | 'conversation';

const noteFile = (store: string, id: string, part: Part): string => path.join(forgottenDir(store), `${id}.${part}`);

/** Call it before erasing. A full disk does not stop an erasure. */
export function noteForgotten({ store, config }: Context, id: string, part: Part): void {
  if (!config.remote && !fs.existsSync(storeOf({ store }, id).syncFile)) return;
  bestEffort(() => {
    makeFolder(forgottenDir(store));
    fs.writeFileSync(noteFile(store, id, part), '', PRIVATE_FILE);
    syncFolder(forgottenDir(store));
  });
}

/** It counts only until that part is saved again. */
export const wasForgotten = ({ store }: Context, id: string, part: Part): boolean =>
  fs.existsSync(noteFile(store, id, part));

export const clearNote = ({ store }: Context, id: string, part: Part): void => removeFile(noteFile(store, id, part));
