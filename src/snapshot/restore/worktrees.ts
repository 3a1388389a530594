// A git worktree is registered in its repository. Git drops that while the worktree's folder is gone, and may then give
// its name to another.
import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../../base/errors.ts';
import { readRegularFile } from '../../base/files.ts';
import { shellWord } from '../../base/text.ts';
import type { Entry } from '../../store/entry.ts';

export interface PrunedWorktree {
  path: string;
  /** Its repository's `.git` folder. */
  repository: string;
  /** A line for sh that registers it again and touches no file in it. BRANCH stands for the branch that it was on. */
  mend: string;
}

/** Where `folder` is registered, if its `.git` is a file that says that it is a worktree. That place may be gone. */
export function registrationOf(folder: string): string | undefined {
  const text = bestEffort(() => readRegularFile(path.join(folder, '.git')).toString('utf8', 0, 8192));
  const named = /^gitdir: (.+?[\\/]worktrees[\\/][^\\/\r\n\0]+)[\\/]?\s*$/.exec(text ?? '')?.[1];
  return named && path.resolve(folder, named);
}

export function prunedWorktrees(root: string, entries: Entry[]): PrunedWorktree[] {
  return entries
    .filter((entry) => entry.type === 'file' && entry.path.endsWith('/.git'))
    .flatMap((entry) => {
      const folder = path.join(root, path.dirname(entry.path));
      const registration = registrationOf(folder);
      const repository = registration && path.resolve(registration, '../..');
      if (!repository || isRegisteredFor(root, registration) || !fs.existsSync(repository)) return [];
      const [here, spare] = [shellWord(folder), shellWord(`${folder}.new`)];
      const steps = [
        `git -C ${shellWord(repository)} worktree add --no-checkout ${spare} BRANCH`,
        `mv ${spare}/.git ${here}/.git`,
        `rmdir ${spare}`,
        `git -C ${here} worktree repair`,
        `git -C ${here} reset -q`,
      ];
      return { path: folder, repository, mend: steps.join(' && ') };
    });
}

/** Any folder of the session will do, and they all have the same name. */
function isRegisteredFor(root: string, registration: string): boolean {
  const worktree = bestEffort(() => readRegularFile(path.join(registration, 'gitdir')).toString());
  return worktree ? path.resolve(registration, worktree).includes(path.basename(root)) : fs.existsSync(registration);
}
