// Which session was saved last. A clock can be set back, so the store keeps a count of its own that only rises.

import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../base/clock.ts';
import { bestEffort } from '../base/errors.ts';
import { withFile } from '../base/files.ts';
import { isTime } from '../base/shape.ts';
import type { Manifest } from './manifest.ts';

/** What is new in a snapshot: the temp folder's files, attached ones alone, or only bookkeeping. */
export type Saved = 'files' | 'attached' | 'nothing';

/** Higher for the later save. `files` gives 0 for a session whose temp folder never held anything. */
export const recency = (manifest: Manifest | undefined, of: 'files' | 'any'): number =>
  manifest?.order?.[of] ?? manifest?.savedAt ?? 0;

export function timesAfter(parent: Manifest | undefined, saved: Saved, root: string) {
  const time = clock.now();
  const any =
    saved === 'nothing' ? recency(parent, 'any') : nextOrder(root, Math.max(time, recency(parent, 'any') + 1));
  const files = saved === 'files' ? any : recency(parent, 'files');
  const isLater = saved === 'files' || (saved === 'attached' && files === 0);
  return { time, savedAt: isLater || !parent ? time : parent.savedAt, order: { files, any } };
}

function nextOrder(root: string, least: number): number {
  const file = path.join(root, 'clock');
  const last = Number(bestEffort(() => fs.readFileSync(file, 'latin1')));
  const order = Math.max(least, isTime(last) ? last + 1 : 0);
  // Written over, never emptied, so that another writer does not read it as zero.
  const overwrite = fs.constants.O_WRONLY | fs.constants.O_CREAT;
  bestEffort(() => withFile(file, overwrite, (fd) => fs.writeSync(fd, String(order).padStart(16), 0)));
  return order;
}

export const hasHadFiles = (manifest: Manifest | undefined): boolean => recency(manifest, 'files') > 0;
