// Files that are sound only together: a SQLite database with its sidecars, and a git repository.
import fs from 'node:fs';
import { bestEffort } from '../base/errors.ts';
import { lstatIfPresent, READ_WITHOUT_WAITING, readAt, withFile } from '../base/files.ts';
import { onDisk } from '../base/names.ts';

const DATABASE_MAGIC = Buffer.from('SQLite format 3\0', 'latin1');
const SIDECAR = /[^/](-journal|-wal|-shm)$/;

export const isDatabaseHeader = (bytes: Buffer): boolean =>
  bytes.length >= DATABASE_MAGIC.length && DATABASE_MAGIC.compare(bytes, 0, DATABASE_MAGIC.length) === 0;

export function isDatabaseFile(file: string): boolean {
  const header = bestEffort(() =>
    lstatIfPresent(onDisk(file))?.isFile()
      ? withFile(onDisk(file), READ_WITHOUT_WAITING, (fd) => readAt(fd, Buffer.alloc(16), 0))
      : undefined,
  );
  return header !== undefined && isDatabaseHeader(header);
}

/** `-shm` is only an index, which SQLite builds again, so it is never saved. */
export const sidecarsOf = (database: string): string[] => ['-journal', '-wal', '-shm'].map((end) => database + end);

/** The file that `path` is a sidecar of, going by its name alone. */
export function databaseOf(path: string): string | undefined {
  const ending = SIDECAR.exec(path)?.[1];
  return ending && path.slice(0, -ending.length);
}

const IN_DOT_GIT = /^(.*?\/)??\.git(?=\/)/s;
/** A working tree can have such a name too, so only git's own files count. */
const IN_BARE = /^.*?\.git(?=\/(HEAD$|packed-refs$|(refs|objects)(\/|$)))/s;

/** The `.git` folder, or bare `name.git`, that `path` lies beneath. */
export const repositoryOf = (path: string): string | undefined =>
  path.includes('.git/') ? (IN_DOT_GIT.exec(path) ?? IN_BARE.exec(path))?.[0] : undefined;

/** The folder that `path` would make a repository under any name, if that has a `HEAD` and `objects`. */
export const possibleRepositoryOf = (path: string): string | undefined =>
  /^(.*?)\/(?:HEAD$|packed-refs$|refs\/|objects\/)/s.exec(path)?.[1];

export const isRepository = (dir: string): boolean =>
  ['HEAD', 'objects/', 'refs/'].every((name) => fs.existsSync(onDisk(`${dir}/${name}`)));

/** A lock or a half-written object. It belongs to a process that will be dead by the time of a restore. */
export const isGitLeftover = (path: string): boolean =>
  path.includes('.git/') &&
  /(^|\/)\.git\/(.*\.lock|(.*\/)?objects\/.*\/(tmp_|\.tmp-)[^/]*)$|\.git\/(refs\/.*|HEAD|index|config|packed-refs|shallow)\.lock$/s.test(
    path,
  );

/** A loose ref, or the state of an operation. Git removes these as it goes, and an old one would mislead it. */
export const isGitState = (path: string): boolean =>
  /\.git\/((.*\/)?(refs\/.|\w+_HEAD$|MERGE_\w+$|AUTO_MERGE$|rebase-(merge|apply)(\/|$)|sequencer(\/|$)))/s.test(path);

/** A loose object or a pack, or the folder of one. Its name says what it holds. */
export const isGitObject = (path: string): boolean => /\/objects\/([0-9a-f]{2}(\/|$)|pack\/pack-)/.test(path);
