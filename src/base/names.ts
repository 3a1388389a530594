// File names are bytes. A byte that is not UTF-8 travels as the lone surrogate U+DC00 + byte, which JSON can hold.
import { isUtf8 } from 'node:buffer';

const RAW_BYTE = /([\udc80-\udcff])/u;

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  let name = '';
  for (let at = 0; at < bytes.length; ) {
    const length = [1, 2, 3, 4].find((n) => isUtf8(bytes.subarray(at, at + n)));
    name += length ? bytes.toString('utf8', at, at + length) : String.fromCharCode(0xdc00 + bytes.readUInt8(at));
    at += length ?? 1;
  }
  return name;
}

export const encodeName = (name: string): Buffer =>
  Buffer.concat(name.split(RAW_BYTE).map((part, i) => (i % 2 ? Buffer.of(part.charCodeAt(0)) : Buffer.from(part))));

/** The form of a path that `fs` needs. */
export const onDisk = (file: string): string | Buffer => (file.isWellFormed() ? file : encodeName(file));

// Paths inside a session folder always use '/', and '' is the folder itself.

export const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/')));

export const isAtOrUnder = (path: string, dir: string): boolean => path === dir || path.startsWith(`${dir}/`);

export const byPath = (a: { path: string }, b: { path: string }): number =>
  a.path < b.path ? -1 : a.path > b.path ? 1 : 0;

/** Names at the top of a session folder that are cr's own and never part of a snapshot. */
export const OWN_PREFIX = '.cr-';

const ESCAPES = /(^|\/)\.{0,2}(\/|$)|\0/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: Windows forbids them
const FORBIDDEN_ON_WINDOWS = /[\0-\x1f<>:"\\|?*]|[. ](\/|$)|(^|\/)(con|prn|aux|nul|(com|lpt)[1-9])(\/|$)/i;

export const isContainedPath = (path: string): boolean => !ESCAPES.test(path) && !path.startsWith(OWN_PREFIX);

export const isWritableName = (path: string): boolean =>
  process.platform !== 'win32' || !FORBIDDEN_ON_WINDOWS.test(path);

/** For matching what people type: any letter case, either Unicode form. */
export const fold = (text: string): string => text.toLowerCase().normalize('NFC');
