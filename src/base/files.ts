import fs from 'node:fs';
import path from 'node:path';
import { bestEffort, CrError, codeOf, unlessAbsent } from './errors.ts';

export const PRIVATE_DIR = { recursive: true, mode: 0o700 } as const;
export const PRIVATE_FILE = { mode: 0o600 } as const;

export const namesIn = (dir: string): string[] => unlessAbsent(() => fs.readdirSync(dir)) ?? [];

/** Empty also for a folder that cannot be read. */
export const readableNamesIn = (dir: string): string[] => bestEffort(() => namesIn(dir)) ?? [];

export const lstatIfPresent = (file: fs.PathLike): fs.Stats | undefined =>
  unlessAbsent(() => fs.lstatSync(file, { throwIfNoEntry: false }));

/** False too if the system will not say. */
export const isSurelyGone = (file: string): boolean => bestEffort(() => !lstatIfPresent(file)) ?? false;

const HELD_UP = ['EPERM', 'EBUSY', 'EACCES'];
const PAUSES_MS = [10, 20, 50, 100, 200, 400, 800, 1400];

/** On Windows a virus scanner or an indexer opens each new file for a moment, and until then it cannot move or go. */
function outwaitScanner(action: () => void, codes = HELD_UP): void {
  for (const pause of process.platform === 'win32' ? PAUSES_MS : []) {
    try {
      action();
      return;
    } catch (error) {
      if (!codes.includes(codeOf(error) ?? '')) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, pause);
    }
  }
  action();
}

export const rename = (from: fs.PathLike, to: fs.PathLike): void => outwaitScanner(() => fs.renameSync(from, to));

export const removeFile = (file: fs.PathLike): void => unlessAbsent(() => outwaitScanner(() => fs.unlinkSync(file)));

export const removeEmptyFolder = (dir: fs.PathLike): void =>
  unlessAbsent(() => outwaitScanner(() => fs.rmdirSync(dir)));

/** Removes a file, or a folder with all in it, or throws. On Windows, `fs.rmSync` can skip a non-ASCII path in silence. */
export function removeTree(top: string | Buffer): void {
  const stats = lstatIfPresent(top);
  if (stats?.isDirectory()) {
    if (process.platform !== 'win32' && (stats.mode & 0o700) !== 0o700) bestEffort(() => fs.chmodSync(top, 0o700));
    for (const name of unlessAbsent(() => fs.readdirSync(top, 'buffer')) ?? [])
      removeTree(Buffer.concat([Buffer.from(top), Buffer.from(path.sep), name]));
    // A deleted file keeps its name until the scanner closes it.
    unlessAbsent(() => outwaitScanner(() => fs.rmdirSync(top), [...HELD_UP, 'ENOTEMPTY']));
  } else if (stats) removeFile(top);
}

export const uniqueSuffix = (): string => `${process.pid}-${Math.random().toString(36).slice(2, 10)}`;

/** True when link() failed because the volume has no hard links. */
export const lacksHardLinks = (error: unknown): boolean =>
  ['EPERM', 'ENOTSUP', 'ENOSYS', 'EISDIR'].includes(codeOf(error) ?? '');

/** The real path, also when its last parts do not exist yet. */
export function realPath(file: string): string {
  const parent = path.dirname(file);
  return (
    bestEffort(() => fs.realpathSync.native(file)) ??
    (parent === file ? file : path.join(realPath(parent), path.basename(file)))
  );
}

export function withFile<T>(file: fs.PathLike, flags: fs.OpenMode, use: (fd: number) => T): T {
  const fd = fs.openSync(file, flags, PRIVATE_FILE.mode);
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** Opening a FIFO without this flag waits for a writer, and not even process.exit ends that. */
export const READ_WITHOUT_WAITING = fs.constants.O_RDONLY | (fs.constants.O_NONBLOCK ?? 0);

/** Never opens a pipe: `--settings <(…)` can be read only once, and that read is claude's. */
export function readRegularFile(file: string): Buffer {
  if (!fs.statSync(file).isFile()) throw new CrError(`${file} is not a regular file`);
  return fs.readFileSync(file);
}

/** Fills `buffer` from `position`, and returns less only at the end of the file. */
export function readAt(fd: number, buffer: Buffer, position: number): Buffer {
  let filled = 0;
  while (filled < buffer.length) {
    const count = fs.readSync(fd, buffer, filled, buffer.length - filled, position + filled);
    if (count === 0) break;
    filled += count;
  }
  return buffer.subarray(0, filled);
}

export function writeAll(fd: number, data: Uint8Array, position?: number): void {
  for (let done = 0; done < data.length; ) {
    done += fs.writeSync(fd, data, done, data.length - done, position === undefined ? null : position + done);
  }
}

/** The path itself, or the deepest folder above it that exists. */
export const nearestExisting = (file: string): string =>
  fs.existsSync(file) || file === path.dirname(file) ? file : nearestExisting(path.dirname(file));

/** The link, on the way to `file` or at it, whose target is missing. Such a file is out of reach, and not absent. */
export function brokenLinkTo(file: string): string | undefined {
  if (fs.existsSync(file) || file === path.dirname(file)) return undefined;
  return lstatIfPresent(file) ? file : brokenLinkTo(path.dirname(file));
}
