// What the user typed as the remote. An rclone connection string can hold credentials, so it is never shown as it is.
import os from 'node:os';
import path from 'node:path';

const NAMED = /^(:?[\p{L}\p{N}_.+@ -]+)((?:,(?:"[^"]*"|'[^']*'|[^:"'])*)?):/u;
/** A URL is no rclone remote, but people try one. */
const IN_URL = /(?<=:\/\/).+(?=@)|(?<=:\/\/.*\?).+/gs;
const SECRET_NAME = /pass|secret|token|key|credential|auth|sas_url/i;
const SHORTEST_SECRET = 4;

export const isFolder = (address: string): boolean => path.isAbsolute(address) || !NAMED.test(address);

/** A folder becomes absolute, so that it means the same in every process. */
export const normalised = (address: string): string =>
  isFolder(address) ? path.resolve(address.replace(/^~(?=$|[/\\])/, os.homedir)) : address;

export const shown = (address: string): string =>
  isFolder(address)
    ? address
    : address.replace(NAMED, (_, name, options) => `${name}${options && ',…'}:`).replace(IN_URL, '…');

export const joined = (address: string, inside: string): string =>
  !inside || /[:/]$/.test(address) ? address + inside : `${address}/${inside}`;

/** `drive:cr` becomes `drive:`. */
export const withoutPath = (address: string): string => NAMED.exec(address)?.[0] ?? address;

/** rclone's errors quote the address, and sometimes a signed URL. */
export function withoutSecrets(text: string, address: string): string {
  const options = NAMED.exec(address)?.[2] ?? '';
  const given = [...options.matchAll(/,(\w+)=(?:"([^"]*)"|'([^']*)'|([^,]*))/g)].map(
    ([, name = '', ...values]) => [name, values.find(Boolean)] as const,
  );
  const inherited = Object.entries(process.env).filter(([name]) => /^(RCLONE|AWS|AZURE)_/.test(name));
  let cleaned = options ? text.replaceAll(options, ',…') : text;
  for (const secret of address.replace(NAMED, ':').match(IN_URL) ?? []) cleaned = cleaned.replaceAll(secret, '…');
  for (const [name, value = ''] of [...given, ...inherited])
    if (SECRET_NAME.test(name) && value.length >= SHORTEST_SECRET) cleaned = cleaned.replaceAll(value, '…');
  return cleaned.replace(/(:\/\/)[^\s/@]+@/g, '$1…@').replace(/(https?:\/\/[^\s"?]+)\?[^\s"]+/g, '$1');
}
