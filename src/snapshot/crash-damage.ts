import { isExpected } from '../base/errors.ts';
import { READ_WITHOUT_WAITING, readAt, withFile } from '../base/files.ts';
import { onDisk } from '../base/names.ts';
import type { Entry } from '../store/entry.ts';
import type { History } from '../store/history.ts';
import type { LiveEntry } from './live-entry.ts';

/**
 * A power cut can leave a file with its time, and with nothing or zeros in place of its last bytes. Whoever does that on
 * purpose moves its time on, so such a remnant of the saved version that is no newer was cut short.
 */
export async function isCutShort(history: History, file: string, live: LiveEntry, saved: Entry): Promise<boolean> {
  if (live.type !== 'file' || saved.type !== 'file') return false;
  if (live.size > saved.size || live.mtime > saved.mtime) return false;
  const read = (position: number, length: number): Buffer =>
    withFile(onDisk(file), READ_WITHOUT_WAITING, (fd) => readAt(fd, Buffer.allocUnsafe(length), position));
  try {
    const isShorter = live.size < saved.size;
    if (!isShorter && (live.size === 0 || read(live.size - 1, 1)[0] !== 0)) return false;
    let position = 0;
    let isZeroed = false;
    for await (const data of history.content(saved)) {
      const found = read(position, Math.min(data.length, live.size - position));
      if (isZeroed || !found.equals(data.subarray(0, found.length))) {
        const left = found.findLastIndex((byte) => byte !== 0) + 1;
        if (left > 0 && isZeroed) return false;
        if (!found.subarray(0, left).equals(data.subarray(0, left))) return false;
        isZeroed = true;
      }
      position += data.length;
      if (position >= live.size) break;
    }
    return isShorter || isZeroed;
  } catch (error) {
    if (isExpected(error)) return false;
    throw error;
  }
}
