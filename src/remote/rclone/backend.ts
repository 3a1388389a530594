// What lies behind an address. A name can stand for a folder on this machine, as an `alias` or a `crypt` over a drive does.
import path from 'node:path';
import { isObject, textOf, tryParse, tryParseObject } from '../../base/jsonc.ts';
import { isFolder } from './address.ts';
import { type Output, RemoteError } from './run.ts';

export interface Backend {
  /** Where on this machine its files end up, perhaps under other names. */
  folder?: string;
  /** rclone's settings name that folder, or one above it. */
  isWrapped?: boolean;
  /** The crypt remote that it is a part of, and its path in that. */
  crypt?: { name: string; root: string };
}

/** A remote that wraps another names that one only in its debug log. */
export const DESCRIBE_BACKEND = ['backend', 'features', '-vv'];
const WRAPPED = /^Creating backend with remote (".*")$/;

export function backendIn({ stdout, notices }: Output): Backend {
  const described = tryParseObject(stdout);
  if (!described) throw new RemoteError("rclone's description of the remote cannot be read", ['Upgrade rclone.']);
  const { String: description, Name: name, Root: root, Features: features } = described;
  const wrapped = notices
    .flatMap((notice) => textOf(tryParse(WRAPPED.exec(notice)?.[1] ?? '')) ?? [])
    .filter(isFolder)
    .map((folder) => path.resolve(folder));
  // A crypt tries a name as a file, and then as a folder. A union names several places, and none is the one.
  const isOnePlace = new Set(wrapped.map((folder) => path.dirname(folder))).size === 1;
  const innermost = isOnePlace ? wrapped.at(-1) : undefined;
  return {
    folder: isObject(features) && features.IsLocal ? textOf(root) : innermost,
    isWrapped: isOnePlace,
    crypt: String(description).startsWith('Encrypted drive') ? { name: String(name), root: String(root) } : undefined,
  };
}
