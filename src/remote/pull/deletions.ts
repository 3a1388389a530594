// A path that another machine no longer lists may have been deleted by its agent, or only excluded or forgotten there.
import path from 'node:path';
import { parentOf } from '../../base/names.ts';
import { isCurrent } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { manifestsUpTo } from '../../store/manifest.ts';
import type { Copy } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { stagedStore } from './fetch.ts';

/**
 * Those of `paths` that were last listed as deleted, or lay in a folder that was. A listing carries only so many deleted
 * files, and a pull carries none on, so older snapshots and then the copies that the first builds on are asked too.
 */
export async function deletedAmong(paths: string[], remote: Remote, copies: Copy[], staging: string) {
  const open = new Set(paths);
  const deleted = new Set<string>();
  for (const copy of copies) {
    const staged = stagedStore(staging, copy);
    const names = [...copy.sizes.keys()].filter((name) => /\.(list|snapshot)$/.test(name));
    const newest = path.basename(staged.fileFor(copy.snapshot, 'snapshot'));
    for (const due of [names.filter((name) => name === newest || name.endsWith('.list')), names]) {
      if (open.size === 0) break;
      const here = new Set(staged.files().map(({ file }) => path.basename(file)));
      const absent = due.filter((name) => !here.has(name));
      await remote.download(copy.dir, absent, staged.dir);
      const manifests = manifestsUpTo(staged, copy.snapshot);
      for await (const { entries } of new History(staged).allEntries(manifests, [], 'all')) {
        for (const entry of entries) if (isCurrent(entry)) open.delete(entry.path);
        for (const entry of entries) if (entry.state === 'deleted' && open.delete(entry.path)) deleted.add(entry.path);
        if (open.size === 0) break;
      }
    }
  }
  const isDeleted = (listed: string): boolean => listed !== '' && (deleted.has(listed) || isDeleted(parentOf(listed)));
  return paths.filter(isDeleted);
}
