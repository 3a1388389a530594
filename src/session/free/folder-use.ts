// Whether any process may still write in a session's folder, such as a job that was started with nohup.

import path from 'node:path';
import { isExpected, messageOf } from '../../base/errors.ts';
import { slugOf, slugOfFolder } from '../../claude/paths.ts';
import { listProcesses, type Process } from './processes.ts';

export type Use = { isUsed: 'no' } | { isUsed: 'yes' | 'unknown'; reason: string };

/** What the processes were doing at one moment. */
export interface FolderUse {
  of(folder: string): Use;
  /** The claudes that work in the folder's project, or beneath it. */
  claudesNear(folder: string): number[];
}

/** Its program or script. The native build is named after its version. */
const CLAUDE = /(^|\/)(claude|\d+\.\d+\.\d+)$|\/claude-code\//;

/** Lists the processes once, for questions about any number of folders. */
export async function lookAtFolderUse(): Promise<FolderUse> {
  try {
    return folderUseAmong(await listProcesses());
  } catch (error) {
    if (!isExpected(error)) throw error;
    const reason = `cr cannot tell which processes use it: ${messageOf(error)}`;
    return { of: () => ({ isUsed: 'unknown', reason }), claudesNear: () => [] };
  }
}

export function folderUseAmong(all: Process[]): FolderUse {
  const others = all.filter(({ pid }) => pid !== process.pid);
  const ancestors = new Set([process.pid]);
  for (const pid of ancestors) ancestors.add(all.find((one) => one.pid === pid)?.parent ?? pid);
  return {
    of(folder) {
      const howItUses = useFinder(folder, ancestors);
      for (const user of others) {
        const how = howItUses(user);
        if (how) return { isUsed: 'yes', reason: `process ${user.pid} (${user.name}) ${how}` };
      }
      return { isUsed: 'no' };
    },
    claudesNear: (folder) =>
      others
        .filter(({ cwd }) => `${slugOf(cwd)}-`.startsWith(`${slugOfFolder(folder)}-`))
        .filter(({ command }) => command.slice(0, 2).some((word) => CLAUDE.test(word)))
        .map(({ pid }) => pid),
  };
}

/**
 * A folder is known by its last two names, which are the same wherever a container mounts the temp root. A mount of
 * less than that shows in the table of mounts. No file is asked for its inode, since one on a stalled share would hang.
 */
function useFinder(folder: string, ancestors: Set<number>): (user: Process) => string | undefined {
  const [slug, id] = [slugOfFolder(folder), path.basename(folder).toLowerCase()];
  const inFolder = new RegExp(`/${slug}/${id}(/|\\s|$)`, 'i');
  return ({ pid, cwd, files, mounts, command, session }) => {
    if (inFolder.test(cwd) || inFolder.test(files)) return 'is using it';
    if (inFolder.test(mounts) || mounts.includes(`/${slug} `)) return 'sees a mount of it, or in it';
    if (session === id) return 'was started by the session, and may write there';
    // The shells that started this command may well name the folder.
    if (!ancestors.has(pid) && command.some((word) => inFolder.test(word))) return 'was started with a path into it';
    return undefined;
  };
}
