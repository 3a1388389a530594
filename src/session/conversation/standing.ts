// Which transcript is the conversation: the one in claude's folder, or the saved one. docs/conversations.md has the table.

import { isExpected } from '../../base/errors.ts';
import { READ_WITHOUT_WAITING, readAt, withFile } from '../../base/files.ts';
import { shortId } from '../../base/text.ts';
import { MiB } from '../../base/units.ts';
import { LineSplitter } from '../../claude/lines.ts';
import { hasMessages, isMessage } from '../../claude/transcripts.ts';
import type { LiveEntry } from '../../snapshot/live-entry.ts';
import type { Entry } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { readHead } from '../../store/manifest.ts';

/** How the live transcript stands to the saved one. The saved one wins only over one that is `behind` or `damaged`. */
export type Standing = 'continues' | 'behind' | 'damaged' | 'differs';

export interface Transcripts {
  history: History;
  file: string;
  live: LiveEntry;
  /** What cr last saw in claude's folder. After a pull, that is not the current version. */
  held: Entry | undefined;
  current: Entry;
}

export async function standingOf(transcripts: Transcripts): Promise<Standing> {
  try {
    return await compare(transcripts);
  } catch (error) {
    if (!isExpected(error)) throw error;
    // Under this answer both are kept.
    return 'differs';
  }
}

async function compare({ history, file, live, held, current }: Transcripts): Promise<Standing> {
  const common = await commonLength(file, history.content(current));
  if (common === current.size) return 'continues';
  if (!hasMessages(file) && (await holdsMessages(history.content(current)))) return 'damaged';
  // Whoever trims a file moves its time on. A crash does not.
  const wasTrimmed = held !== undefined && live.size < held.size && live.mtime > held.mtime;
  if (common === live.size) return wasTrimmed ? 'differs' : 'behind';
  // Claude never writes a zero byte. Rows that follow zeros can be worth something only if they are newer.
  const zerosEnd = live.mtime > current.mtime ? live.size : common + 1;
  return isZero(file, common, zerosEnd) ? 'damaged' : 'differs';
}

/** What a save does with a transcript that does not continue the saved one. */
export async function weighTranscript(transcripts: Transcripts): Promise<{ wins: boolean; notice?: string }> {
  const { sessionStore } = transcripts.history;
  const restore = `cr restore ${shortId(sessionStore.id)} --conversation`;
  const standing = await standingOf(transcripts);
  if (standing === 'damaged')
    return {
      wins: false,
      notice: `claude's transcript is damaged or empty; a resume, or \`${restore}\`, puts back the saved one`,
    };
  if (standing !== 'differs') return { wins: standing === 'continues' };
  const before = `${restore} --at ${readHead(sessionStore).manifest?.number} --force`;
  return { wins: true, notice: `its transcript was trimmed or rewritten; \`${before}\` brings back the one before` };
}

const read = (file: string, at: number, length: number): Buffer =>
  withFile(file, READ_WITHOUT_WAITING, (fd) => readAt(fd, Buffer.allocUnsafe(length), at));

async function commonLength(file: string, saved: AsyncIterable<Buffer>): Promise<number> {
  let at = 0;
  for await (const expected of saved) {
    const found = read(file, at, expected.length);
    if (!found.equals(expected)) return at + expected.findIndex((byte, i) => byte !== found[i]);
    at += expected.length;
  }
  return at;
}

async function holdsMessages(saved: AsyncIterable<Buffer>): Promise<boolean> {
  const splitter = new LineSplitter();
  for await (const block of saved) for (const line of splitter.push(block)) if (isMessage(line)) return true;
  return false;
}

function isZero(file: string, from: number, to: number): boolean {
  for (let at = from; at < to; at += MiB) {
    const length = Math.min(MiB, to - at);
    if (!read(file, at, length).equals(Buffer.alloc(length))) return false;
  }
  return true;
}
