// Another folder or machine can give the same bytes a new mode or mtime. They are set in place, since a job may have
// the file open.
import fs from 'node:fs';
import { clock } from '../../base/clock.ts';
import { bestEffort } from '../../base/errors.ts';
import type { History } from '../../store/history.ts';
import { lookAt } from './live-content.ts';
import { atPath } from './long-paths.ts';
import { versionFinder } from './older-versions.ts';
import { type Placed, placedAs } from './plan.ts';
import type { RestoreRequest } from './restore.ts';
import { toSeconds } from './write-file.ts';

/** Returns `identical` as it is afterwards. A mode or an mtime that was set here is left alone. */
export async function retouched(history: History, identical: Placed[], request: RestoreRequest): Promise<Placed[]> {
  const { root, manifest, isFreshened } = request;
  const versionsOf = versionFinder(history, manifest);
  const isBehind = async ({ entry, live }: Placed): Promise<boolean> => {
    const { type, path, mode, mtime } = live;
    if (type !== 'file' || isFreshened?.(path)) return false;
    if (mode === entry.mode && mtime === entry.mtime) return false;
    return (await versionsOf(path)).some(
      (held) => held.state === 'stale' && held.mode === mode && held.mtime === mtime,
    );
  };
  const result: Placed[] = [];
  for (const placed of identical) result.push((await isBehind(placed)) ? retouch(root, placed) : placed);
  return result;
}

function retouch(root: string, placed: Placed): Placed {
  const { entry, live: before } = placed;
  const live = bestEffort(() => {
    // A write since the comparison must not pass for the saved version.
    if (lookAt(root, entry.path)?.ctime !== before.ctime) return undefined;
    atPath(`${root}/${entry.path}`, (name) => {
      fs.chmodSync(name, entry.mode);
      fs.utimesSync(name, clock.now() / 1000, toSeconds(entry.mtime));
    });
    return lookAt(root, entry.path);
  });
  return live?.size === entry.size ? placedAs(entry, live) : placed;
}
