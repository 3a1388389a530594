// Looks for text in a file's bytes as they stream past, in constant memory.

/** How much of a long line is shown on each side of the match. */
const MARGIN_BYTES = 100;

export interface TextTest {
  /** Where the text begins in `bytes`, or -1. */
  indexIn(bytes: Buffer): number;
  /** No match is longer. */
  mostBytes: number;
}

export function textTest(text: string, ignoresCase = false): TextTest {
  const exact = Buffer.from(text);
  if (!ignoresCase) return { indexIn: (bytes) => bytes.indexOf(exact), mostBytes: exact.length };
  // A chunk can end inside a character, so the pattern is made of bytes: those of each character in each case.
  const asBytes = (form: string): string => Buffer.from(form).toString('hex').replace(/../g, '\\x$&');
  const formsOf = (char: string): string[] => [...new Set([char, char.toLowerCase(), char.toUpperCase()])];
  const pattern = new RegExp([...text].map((char) => `(?:${formsOf(char).map(asBytes).join('|')})`).join(''));
  return { indexIn: (bytes) => bytes.toString('latin1').search(pattern), mostBytes: 3 * exact.length };
}

export async function firstMatch(
  content: AsyncIterable<Buffer>,
  { indexIn, mostBytes }: TextTest,
): Promise<{ line: string | undefined } | undefined> {
  let [window, at] = [Buffer.alloc(0), -1];
  for await (const data of content) {
    window = Buffer.concat([window.subarray(-2 * (MARGIN_BYTES + mostBytes)), data]);
    at = indexIn(window);
    // A match near the end waits for the next chunk, which has the rest of its line.
    if (at >= 0 && window.length - at > mostBytes + MARGIN_BYTES) break;
  }
  return at < 0 ? undefined : { line: lineAround(window, at, mostBytes) };
}

/** Undefined where the bytes are not text. */
export function lineAround(bytes: Buffer, at: number, length: number): string | undefined {
  const start = at === 0 ? 0 : bytes.lastIndexOf(0x0a, at - 1) + 1;
  const newline = bytes.indexOf(0x0a, at);
  const end = newline < 0 ? bytes.length : newline;
  const [from, to] = [Math.max(start, at - MARGIN_BYTES), Math.min(end, at + length + MARGIN_BYTES)];
  const shown = bytes.subarray(from, to);
  if (shown.includes(0)) return undefined;
  const text = shown.toString().replace(/^\ufffd+|\ufffd+$/g, '');
  return `${from > start ? '…' : ''}${text.trim()}${to < end ? '…' : ''}`;
}
