// What lies on the remote. `sessions/<id>/<writer>/` is a copy of one store's folder for that session, with a summary
// of its newest snapshot, which is uploaded last, and an index beside each large pack.

import path from 'node:path';
import { bestEffort, ifExpected } from '../base/errors.ts';
import { readRegularFile } from '../base/files.ts';
import { largest } from '../base/lists.ts';
import { isCount, isText, listOf, oneOf, optional, shaped } from '../base/shape.ts';
import { MiB } from '../base/units.ts';
import { isSessionId } from '../claude/paths.ts';
import { seal, unseal } from '../store/seal.ts';
import type { Remote } from './rclone/remote.ts';
import {
  byClocks,
  type Clock,
  covers,
  distinctRulings,
  isRuling,
  isVersion,
  type Ruling,
  type Version,
  withoutOverruled,
} from './version.ts';

export interface Summary {
  snapshot: number;
  version: Version;
  machine: string;
  title?: string;
  project?: string;
  files: number;
  bytes: number;
  /** See deletions.ts. Unset, like all below, by earlier releases. */
  deletions?: string[];
  rulings?: Ruling[];
  /** Claude had the session open when it was pushed. */
  isOpen?: true;
  /** Its writer served one run and it holds no pinned snapshot, so a copy that builds on it can take its place. */
  isDisposable?: true;
}

/** One writer's folder for a session. */
export interface CopyFolder {
  id: string;
  writer: string;
  dir: string;
  /** The size of each of its files, by name. */
  sizes: Map<string, number>;
}

export type Copy = CopyFolder & Summary;

/** A folder with files that are newer than any summary in it that can be read. */
export interface Unfinished extends CopyFolder {
  /** The highest snapshot number among its files. */
  highest: number;
  machine?: string;
  /** Why a summary that is there cannot be read. */
  fault?: string;
}

/** What the remote has of one session. */
export interface Holdings {
  /** Each before those that it builds on or overrules, and otherwise the newest first. */
  copies: Copy[];
  unfinished: Unfinished[];
  rulings: Ruling[];
}

const SUMMARY_FORMAT = 1;
const MAX_SUMMARY_BYTES = MiB;

/** The second group is what rclone adds to the name of an unfinished upload. */
const OWN_NAME = /^\d{6,12}(?:-[\w-]+)?\.(snapshot|pack|list|index|summary)(\.\w+\.partial)?$/;

export const isWriter = (value: unknown): boolean => typeof value === 'string' && /^[0-9a-f]{16}$/.test(value);
export const isSummaryName = (name: string): boolean => name.endsWith('.summary');
export const isManifestName = (name: string): boolean => name.endsWith('.snapshot');
/** The snapshot that a file is, or was written for. */
export const numberOf = (name: string): number => Number.parseInt(name, 10);
const sessionDir = (id: string): string => `sessions/${id}`;
export const copyDir = (id: string, writer: string): string => `${sessionDir(id)}/${writer}`;

/** An index is the start of the id of each chunk in a pack. It only lets a pull leave out packs that it does not need. */
export const indexName = (pack: string): string => pack.replace(/\.pack$/, '.index');
export const indexKey = (chunk: string): string => chunk.slice(0, 12);

export function encodeSummary(summary: Summary): { name: string; text: string } {
  const text = seal({ format: SUMMARY_FORMAT, ...summary });
  return { name: `${String(summary.snapshot).padStart(6, '0')}-${text.slice(0, 12)}.summary`, text };
}

const isSummary = shaped<Summary & { format: number }>({
  format: oneOf(SUMMARY_FORMAT),
  snapshot: isCount,
  version: isVersion,
  machine: isText,
  title: optional(isText),
  project: optional(isText),
  files: isCount,
  bytes: isCount,
  deletions: optional(listOf(isText)),
  rulings: optional(listOf(isRuling)),
  isOpen: oneOf(undefined, true),
  isDisposable: oneOf(undefined, true),
});

export interface Folders {
  /** By `copyDir`. */
  copies: Map<string, CopyFolder>;
  /** Files that no cr wrote. They are never read or removed. */
  foreign: string[];
}

/** Lists one session, in a number of requests that does not depend on the others, or else all. */
export async function listFolders(remote: Remote, only?: string): Promise<Folders> {
  const top = only ? sessionDir(only) : 'sessions';
  const folders: Folders = { copies: new Map(), foreign: [] };
  for (const [inside, size] of await remote.files(top)) {
    const [, id = '', writer = '', ...rest] = `${top}/${inside}`.split('/');
    const [dir, name] = [copyDir(id, writer), rest.join('/')];
    if (isSessionId(id) && isWriter(writer) && OWN_NAME.test(name)) {
      if (!folders.copies.has(dir)) folders.copies.set(dir, { id, writer, dir, sizes: new Map() });
      folders.copies.get(dir)?.sizes.set(name, size);
    } else if (!path.basename(inside).startsWith('.')) folders.foreign.push(remote.shownPath(`${top}/${inside}`));
  }
  return folders;
}

/** Each summary goes last, since files without one would look like newer work on its way. */
export async function removeCopies(remote: Remote, id: string, folders: CopyFolder[]): Promise<void> {
  // A bucket has no empty folders, and with its last session gone would pass for a drive that is not mounted.
  if (!remote.folder && folders.length > 0) await remote.touch('sessions/.keep').catch(ifExpected(undefined));
  for (const { dir, sizes } of folders) {
    const data = [...sizes.keys()].filter((name) => !isSummaryName(name));
    await remote.remove(dir, data);
    await remote.remove(dir, [...sizes.keys()].filter(isSummaryName));
  }
  await remote.removeEmptyFolders(sessionDir(id));
}

const summariesIn = ({ dir, sizes }: CopyFolder): string[] =>
  [...sizes]
    .filter(([name, size]) => isSummaryName(name) && size <= MAX_SUMMARY_BYTES)
    .map(([name]) => `${dir}/${name}`);

/** Downloads the summaries of `folders`. The function that it returns gives what one session's folders hold. */
export async function readSummaries(remote: Remote, folders: CopyFolder[], staging: string) {
  const undecryptable = await remote.download('', folders.flatMap(summariesIn), staging);
  const cause = undecryptable?.message ?? 'it is damaged or still arriving, or a newer cr wrote it';
  return (ofSession: CopyFolder[], known: Ruling[] = []): Holdings => {
    const copies: Copy[] = [];
    const unfinished: Unfinished[] = [];
    for (const folder of ofSession) {
      const own: Copy[] = [];
      let fault: string | undefined;
      for (const file of summariesIn(folder)) {
        const summary = bestEffort(() => unseal(readRegularFile(path.join(staging, file))));
        if (isSummary(summary)) own.push({ ...summary, ...folder });
        else fault = `${remote.shownPath(file)} cannot be read: ${cause}`;
      }
      copies.push(...own);
      const highest = largest([...folder.sizes.keys()], numberOf);
      if (own.every(({ snapshot }) => snapshot < highest))
        unfinished.push({ ...folder, highest, machine: own[0]?.machine, fault });
    }
    const rulings = distinctRulings([...known, ...copies.flatMap((copy) => copy.rulings ?? [])]);
    return { copies: inOrder(copies, rulings), unfinished, rulings };
  };
}

export async function holdingsOf(remote: Remote, folders: CopyFolder[], staging: string, known?: Ruling[]) {
  return (await readSummaries(remote, folders, staging))(folders, known);
}

function inOrder(copies: Copy[], rulings: Ruling[]): Copy[] {
  const ranked = copies.map((copy) => {
    const { clock, changedAt, revision = 0, content } = copy.version;
    const successors = copies.filter((other) => byClocks(other.version.clock, clock, rulings) === 'newer').length;
    return { copy, keys: [-successors, changedAt, Number(!!content.conversation), revision, copy.snapshot] };
  });
  const difference = (a: number[], b: number[]): number => a.map((key, i) => key - (b[i] as number)).find(Boolean) ?? 0;
  return ranked.sort((a, b) => difference(b.keys, a.keys)).map(({ copy }) => copy);
}

/** Those that may hold work which `clock` neither has nor overrules. */
export const awaitedIn = ({ unfinished, rulings }: Holdings, clock: Clock = {}): Unfinished[] =>
  unfinished.filter(({ writer, highest }) => !covers(clock, withoutOverruled({ [writer]: highest }, rulings)));
