// Which rows of a transcript are work. Claude also adds rows to a session that is only opened and left.
import { isObject } from '../base/jsonc.ts';
import { parseRow, textsIn } from './metadata.ts';

/** What claude itself stores as the user's words: commands such as `/exit`, their output, and its own reminders. */
const NOT_A_PROMPT = /^\s*<(command-|local-command-|task-notification|system-reminder)/;

/** A prompt, a reply or a tool's result. A row that cannot be read may have been any of them. */
export function isTurn(line: Buffer): boolean {
  const row = parseRow(line);
  if (!row) return line.toString().trim() !== '';
  if (row.type === 'assistant') return !(isObject(row.message) && row.message.model === '<synthetic>');
  if (row.type !== 'user' || row.isMeta) return false;
  return textsIn(row).some((text) => !NOT_A_PROMPT.test(text));
}

/** `blocks` are those of a transcript of `size` bytes, last first. `end` is the offset just past the row. */
export async function lastTurnIn(blocks: AsyncIterable<Buffer>, size: number) {
  let [tail, end] = [Buffer.alloc(0), size];
  for await (const block of blocks) {
    tail = Buffer.concat([block, tail]);
    while (tail.length > 0) {
      const start = tail.subarray(0, -1).lastIndexOf('\n') + 1;
      const beginsEarlier = start === 0 && end > tail.length;
      if (beginsEarlier) break;
      const row = tail.subarray(start);
      if (isTurn(row)) return { row, end };
      [tail, end] = [tail.subarray(0, start), end - row.length];
    }
  }
  return undefined;
}
