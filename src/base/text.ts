// Controls, line separators, direction overrides, and the lone surrogates that stand for raw bytes.
// biome-ignore lint/suspicious/noControlCharactersInRegex: finding them is the purpose
const UNPRINTABLE = /[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]/gu;
const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Text that a terminal shows and does not obey. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (char) => {
    const code = char.charCodeAt(0);
    const isByte = code < 0x80 || (code >= 0xdc80 && code <= 0xdcff);
    return SHORT_ESCAPES[char] ?? (isByte ? `\\x${hex(code & 0xff, 2)}` : `\\u${hex(code, 4)}`);
  });
}

/** One word for sh, whatever it holds. */
export const shellWord = (text: string): string =>
  /^[\w@%+:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

/** One word for a command that is shown for pasting, where control characters must stay visible. */
export const shownWord = (text: string): string =>
  printable(text) === text ? shellWord(text) : `$'${printable(text.replace(/['\\]/g, '\\$&'))}'`;

export const shortId = (id: string): string => id.slice(0, 8);

export const count = (n: number, noun: string): string =>
  `${String(n).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${n === 1 ? '' : 's'}`;

/** A text file as editors save it: UTF-8, or UTF-16 with a byte order mark. */
export function decodeText(bytes: Buffer): string {
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8').replace(/^\ufeff/, '');
}

const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');
