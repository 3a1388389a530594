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

/** One word of a command that is shown for pasting into the user's shell. Control characters stay visible. */
export function shownWord(text: string, shell = process.env.SHELL, platform = process.platform): string {
  // On Windows only Git Bash and its kin set SHELL.
  if (shell ? /(pwsh|powershell)(\.exe)?$/i.test(shell) : platform === 'win32') return windowsWord(text);
  if (shell?.endsWith('fish')) return fishWord(text);
  return printable(text) === text ? shellWord(text) : `$'${printable(text.replace(/['\\]/g, asHexEscape))}'`;
}

/** A shell without `$'…'` would take `\'` for the end of the quotes. */
const asHexEscape = (char: string): string => `\\x${hex(char.charCodeAt(0), 2)}`;

/** Fish reads escapes only outside quotes. Put there, those of quotes and backslashes suit sh too. */
function fishWord(text: string): string {
  if (shellWord(text) === text) return text;
  return `'${text.replace(/['\\]/g, "'\\$&'").replace(UNPRINTABLE, (char) => `'${printable(char)}'`)}'`;
}

/** For both cmd.exe and PowerShell where one form suits both, and otherwise for PowerShell. */
function windowsWord(text: string): string {
  if (/^[\w+:./\\-]+$/.test(text)) return text;
  const escaped = text
    .replace(/[$`"\u201c-\u201e]/g, '`$&')
    .replace(UNPRINTABLE, (char) => `$([char]${char.charCodeAt(0)})`);
  return `"${escaped}"`;
}

export const shortId = (id: string): string => id.slice(0, 8);

export const someIds = (ids: string[], most: number): string =>
  ids.slice(0, most).map(shortId).join(', ') + (ids.length > most ? ', …' : '');

export const count = (n: number, noun: string): string =>
  `${String(n).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${n === 1 ? '' : 's'}`;

/** A text file as editors save it: UTF-8, or UTF-16 with a byte order mark. */
export function decodeText(bytes: Buffer): string {
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes);
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8').replace(/^\ufeff/, '');
}

const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');
