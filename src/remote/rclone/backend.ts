// What lies behind an address. A name can stand for a folder on this machine, as an `alias` or a `crypt` over a drive does.
import path from 'node:path';
import { isObject, textOf, tryParse, tryParseObject } from '../../base/jsonc.ts';
import { isFolder } from './address.ts';
import type { Output } from './run.ts';

export interface Backend {
  /** Where on this machine its files end up, perhaps under other names. */
  folder?: string;
  /** The crypt remote that it is a part of, and its path in that. */
  crypt?: { name: string; root: string };
}

/** A remote that wraps another names that one only in its debug log. */
export const DESCRIBE_BACKEND = ['backend', 'features', '-vv'];
const WRAPPED = /^Creating backend with remote (".*")$/;

export function backendIn({ stdout, notices }: Output): Backend {
  const { String: description, Name: name, Root: root, Features: features } = tryParseObject(stdout) ?? {};
  if (isObject(features) && features.IsLocal) return { folder: textOf(root) };
  const innermost = notices.flatMap((notice) => textOf(tryParse(WRAPPED.exec(notice)?.[1] ?? '')) ?? []).at(-1);
  return {
    folder: innermost && isFolder(innermost) ? path.resolve(innermost) : undefined,
    crypt: String(description).startsWith('Encrypted drive') ? { name: String(name), root: String(root) } : undefined,
  };
}
