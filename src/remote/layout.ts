// What lies on the remote. `sessions/<id>/<writer>/` is a copy of one store's folder for that session, with a summary
// of its newest snapshot, which is uploaded last, and an index beside each large pack.
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { readRegularFile } from '../base/files.ts';
import { groupBy } from '../base/lists.ts';
import { isCount, isText, oneOf, optional, shaped } from '../base/shape.ts';
import { MiB } from '../base/units.ts';
import { isSessionId } from '../claude/paths.ts';
import { seal, unseal } from '../store/seal.ts';
import type { Remote } from './rclone/remote.ts';
import { UndecryptableError } from './rclone/run.ts';
import { covers, isVersion, type Version } from './version.ts';

export interface Summary {
  snapshot: number;
  version: Version;
  machine: string;
  title?: string;
  project?: string;
  files: number;
  bytes: number;
}

/** One writer's folder for a session. */
interface CopyFolder {
  id: string;
  writer: string;
  dir: string;
  /** The size of each of its files, by name. */
  sizes: Map<string, number>;
}

export type Copy = CopyFolder & Summary;

const SUMMARY_FORMAT = 1;
const MAX_SUMMARY_BYTES = MiB;

/** The second group is what rclone adds to the name of an unfinished upload. */
const OWN_NAME = /^\d{6,12}(?:-[\w-]+)?\.(snapshot|pack|list|index|summary)(\.\w+\.partial)?$/;

export const isWriter = (value: unknown): boolean => typeof value === 'string' && /^[0-9a-f]{16}$/.test(value);
export const isSummaryName = (name: string): boolean => name.endsWith('.summary');
export const sessionDir = (id: string): string => `sessions/${id}`;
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

/** Downloads the summaries. Each copy comes before those that it builds on, and otherwise the newest is first. */
export async function readCopies(
  remote: Remote,
  folders: Iterable<CopyFolder>,
  staging: string,
  problems: string[],
): Promise<Copy[]> {
  const summaries = [...folders].map((folder) => ({
    folder,
    files: [...folder.sizes]
      .filter(([name, size]) => isSummaryName(name) && size <= MAX_SUMMARY_BYTES)
      .map(([name]) => `${folder.dir}/${name}`)
      .sort()
      .reverse(),
  }));
  let fault = 'it is damaged, or a newer cr wrote it';
  const names = summaries.flatMap(({ files }) => files);
  await remote.download('', names, staging).catch((error) => {
    if (!(error instanceof UndecryptableError)) throw error;
    fault = error.message;
  });
  const copies: Copy[] = [];
  for (const { folder, files } of summaries) {
    for (const file of files) {
      const summary = bestEffort(() => unseal(readRegularFile(path.join(staging, file))));
      if (isSummary(summary)) {
        copies.push({ ...summary, ...folder });
        break;
      }
      problems.push(`${remote.shownPath(file)} cannot be read: ${fault}`);
    }
  }
  return inOrder(copies);
}

function inOrder(copies: Copy[]): Copy[] {
  const bySession = groupBy(copies, ({ id }) => id);
  const buildsOn = ({ version: a }: Copy, { version: b }: Copy): boolean =>
    covers(a.clock, b.clock) && !covers(b.clock, a.clock);
  const successors = (copy: Copy): number =>
    bySession.get(copy.id)?.filter((other) => buildsOn(other, copy)).length ?? 0;
  return copies
    .map((copy) => ({ copy, successors: successors(copy) }))
    .sort((a, b) => a.successors - b.successors || b.copy.version.changedAt - a.copy.version.changedAt)
    .map(({ copy }) => copy);
}
