import { isExpected } from '../base/errors.ts';
import { READ_WITHOUT_WAITING, readAt, withFile } from '../base/files.ts';
import { onDisk } from '../base/names.ts';
import type { Entry } from '../store/entry.ts';
import type { History } from '../store/history.ts';
import type { LiveEntry } from './live-entry.ts';

/**
 * A power cut can leave a file with its time and without its last bytes. Whoever shortens a file on purpose moves its
 * time on, so a strict prefix of the saved version that is no newer was cut short.
 */
export async function isCutShort(history: History, file: string, live: LiveEntry, saved: Entry): Promise<boolean> {
  if (live.type !== 'file' || saved.type !== 'file' || live.size >= saved.size || live.mtime > saved.mtime)
    return false;
  let position = 0;
  try {
    for await (const data of history.content(saved)) {
      const length = Math.min(data.length, live.size - position);
      const read = withFile(onDisk(file), READ_WITHOUT_WAITING, (fd) =>
        readAt(fd, Buffer.allocUnsafe(length), position),
      );
      if (!read.equals(data.subarray(0, length))) return false;
      position += length;
      if (position === live.size) break;
    }
    return true;
  } catch (error) {
    if (isExpected(error)) return false;
    throw error;
  }
}
