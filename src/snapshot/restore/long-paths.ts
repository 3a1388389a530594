// A path that could be saved may be too long for one system call once it lies in a staging folder or a longer target.
import fs from 'node:fs';
import { unlessAbsent } from '../../base/errors.ts';
import { encodeName, onDisk } from '../../base/names.ts';

const LONGEST = { linux: 4095, win32: Number.POSITIVE_INFINITY }[process.platform as string] ?? 1023;

const isTooLong = (file: string): boolean => file.length * 3 > LONGEST && encodeName(file).length > LONGEST;

/**
 * Calls `action` with a name for `file` that the system takes. Node has no `openat`, so a long one is reached from
 * a folder on its way: `action` must be synchronous, and any other path that it uses absolute.
 */
export function atPath<T>(file: string, action: (name: fs.PathLike) => T): T {
  if (!isTooLong(file)) return action(onDisk(file));
  const cwd = process.cwd();
  try {
    let rest = file;
    for (let slash = rest.indexOf('/'); slash >= 0 && isTooLong(rest); slash = rest.indexOf('/')) {
      process.chdir(rest.slice(0, slash + 1));
      rest = rest.slice(slash + 1);
    }
    return action(onDisk(rest));
  } finally {
    process.chdir(cwd);
  }
}

export const statsAt = (file: string): fs.Stats | undefined =>
  unlessAbsent(() => atPath(file, (name) => fs.lstatSync(name, { throwIfNoEntry: false })));
