import crypto from 'node:crypto';
import { type JsonObject, tryParseObject } from '../base/jsonc.ts';

export const sha256 = (data: Uint8Array | string): string =>
  crypto.hash ? crypto.hash('sha256', data) : crypto.createHash('sha256').update(data).digest('hex');

export const isHash = (value: unknown): value is string => typeof value === 'string' && value.length === 64;

/** One self-checking line: the SHA-256 of the JSON, a space, the JSON. */
export function seal(value: object): string {
  const json = JSON.stringify(value);
  return `${sha256(json)} ${json}\n`;
}

export function unseal(line: Buffer): JsonObject | undefined {
  const json = line.subarray(65, -1);
  const isIntact = line.at(-1) === 0x0a && line.toString('latin1', 0, 65) === `${sha256(json)} `;
  return isIntact ? tryParseObject(json.toString()) : undefined;
}
