// Where Claude Code puts a session's folder: <real path of base>/claude-<uid>/<slug>/<id>. Pure.
import crypto from 'node:crypto';
import path from 'node:path';
import { placeOf } from '../base/places.ts';

export type Env = Record<string, string | undefined>;

export interface Host {
  platform: NodeJS.Platform;
  /** The process environment with the `env` of claude's settings laid over it. */
  env: Env;
  cwd: string;
  uid: number;
  realPath(file: string): string;
}

export const SCRATCHPAD = 'scratchpad';

export const UUID = '[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}';
const WHOLE_UUID = new RegExp(`^${UUID}$`, 'i');

export const isSessionId = (value: unknown): value is string => typeof value === 'string' && WHOLE_UUID.test(value);

/** The folders that may hold the temp root, the likeliest first. */
export function tempBases({ platform, env, cwd, realPath }: Host): string[] {
  const { resolve } = platform === 'win32' ? path.win32 : path.posix;
  return [...new Set(basesFor(platform, env).map((base) => realPath(resolve(cwd, base))))];
}

/** The first is where claude will write. The others are only looked in. */
export function tempRoots(host: Host): string[] {
  const bases = tempBases(host);
  if (host.platform === 'win32') return bases.map((base) => path.win32.join(base, 'claude'));
  return [`claude-${host.uid}`, 'claude'].flatMap((name) => bases.map((base) => path.posix.join(base, name)));
}

const MAX_SLUG = 200;

const dashed = (text: string): string => text.replace(/[^a-zA-Z0-9]/g, '-');

export const isSlug = (value: unknown): value is string =>
  typeof value === 'string' && value !== '' && dashed(value) === value;

/** The name of a project's folder of transcripts. `realCwd` must have its links resolved. */
export function slugOf(realCwd: string, platform = process.platform): string {
  const cwd = platform === 'darwin' ? realCwd.normalize('NFC') : realCwd;
  const slug = dashed(cwd);
  return slug.length <= MAX_SLUG ? slug : `${slug.slice(0, MAX_SLUG)}-${shortHash(cwd)}`;
}

/** Where claude keeps the transcripts of the project with this slug. Only with a config folder of its own can a host name it. */
export function transcriptFolderName(env: Env, slug: string): string {
  const chosen = env.CLAUDE_CONFIG_DIR && env.CLAUDE_CODE_PROJECT_DIR_NAME;
  return chosen && /^[\w-]+$/.test(chosen) ? chosen : slug;
}

/** No plain slug looks like this, since every absolute path gives a dash. */
export const isHashedSlug = (slug: string): boolean => /^[0-9a-f]{16}$/.test(slug);

/** The name of a project's folder in the temp root. Windows hashes it, to keep paths short. */
export const tempSlugOf = (slug: string, platform = process.platform): string =>
  platform === 'win32' && !isHashedSlug(slug)
    ? crypto.createHash('sha256').update(slug.toLowerCase()).digest('hex').slice(0, 16)
    : slug;

export function shortHash(text: string): string {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) | 0;
  return Math.abs(hash).toString(36);
}

/** Whether two slugs, plain or hashed, name one project. */
export const sameSlug = (a: string, b: string, platform = process.platform): boolean =>
  placeOf(tempSlugOf(a, platform), platform) === placeOf(tempSlugOf(b, platform), platform);

/** The slug above a session folder or a transcript, made safe to use as a name. A session folder's may be hashed. */
export const slugOfFolder = (dir: string): string => dashed(path.basename(path.dirname(dir)));

export const tempRootOf = (dir: string): string => path.dirname(path.dirname(dir));

/** The session folder above `child`, if that is exactly `<id>/<name>` at the end of a plain absolute path. */
export function folderAbove(child: unknown, id: string, name: string): string | undefined {
  if (typeof child !== 'string' || !path.isAbsolute(child) || child.includes('\0')) return undefined;
  if (child.split(/[\\/]/).includes('..') || path.basename(child) !== name) return undefined;
  const folder = path.dirname(path.resolve(child));
  return path.basename(folder).toLowerCase() === id ? folder : undefined;
}

/** The id in a pasted path to a session folder or to something inside it. */
export const idInPath = (text: string): string | undefined =>
  new RegExp(`[\\\\/](${UUID})(?:[\\\\/]|\\.jsonl$|$)`, 'i').exec(text)?.[1]?.toLowerCase();

/** Claude Code deletes old pasted images by their mtime. */
export const expiresByMtime = (file: string): boolean => file.startsWith('images/');

function basesFor(platform: NodeJS.Platform, env: Env): string[] {
  const lookUp = (name: string): string | undefined =>
    platform === 'win32' ? Object.entries(env).findLast(([key]) => key.toUpperCase() === name)?.[1] : env[name];
  const firstSet = (...names: string[]): string | undefined => names.map(lookUp).find(Boolean);
  const chosen = firstSet('CLAUDE_CODE_TMPDIR');
  if (chosen) return [chosen];
  if (platform === 'win32') return [firstSet('TEMP', 'TMP') ?? `${firstSet('SYSTEMROOT') ?? 'C:\\Windows'}\\temp`];
  // Reports disagree on whether macOS builds honour TMPDIR.
  if (platform === 'darwin') return ['/tmp', firstSet('TMPDIR') ?? '/tmp'];
  return [firstSet('TMPDIR', 'TMP', 'TEMP') ?? '/tmp'];
}
