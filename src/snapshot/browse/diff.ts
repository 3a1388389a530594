// How a snapshot differs from a live folder, and the changed lines of a text file.
import { isUtf8 } from 'node:buffer';
import { messageOf, type Omission } from '../../base/errors.ts';
import { printable } from '../../base/text.ts';
import { MiB } from '../../base/units.ts';
import type { Entry } from '../../store/entry.ts';
import type { History } from '../../store/history.ts';
import { folderAt, type Manifest } from '../../store/manifest.ts';
import { isUnchanged, type LiveEntry } from '../live-entry.ts';
import { readEntry } from '../read-entry.ts';
import { holdsContent } from '../restore/live-content.ts';
import { exclusion, scan } from '../scan.ts';
import { compareTrees, type Delta } from './compare.ts';

const MAX_PATCH_BYTES = 4 * MiB;
const PATCH_TIMEOUT_MS = 5000;

export async function compareWithLive(
  { tree, manifest }: { tree: Entry[]; manifest: Manifest },
  folder: string,
  exclude: string[],
): Promise<{ deltas: Delta<LiveEntry>[]; skipped: Omission[] }> {
  const { found, skipped } = await scan(folder, await exclusion(exclude));
  const folderId = folderAt(manifest, folder)?.id;
  const deltas: Delta<LiveEntry>[] = [];
  for (const delta of compareTrees(tree, found, (before, after) => isUnchanged(after, before, folderId))) {
    const { path, before, after } = delta;
    try {
      if (!before || before.mode !== after?.mode || !(await holdsContent(folder, after, before))) deltas.push(delta);
    } catch (error) {
      skipped.push({ path, reason: messageOf(error) });
    }
  }
  return { deltas, skipped };
}

/** Undefined for what is not text, or is too large to compare. */
export async function patchOf(
  { path, before, after }: Delta<Entry | LiveEntry>,
  history: History,
  folder: string,
): Promise<string | undefined> {
  const [oldText, newText] = [await textOf(before, history, folder), await textOf(after, history, folder)];
  if (oldText === undefined || newText === undefined || oldText === newText) return undefined;
  const { createTwoFilesPatch } = await import('diff');
  const [oldName, newName] = [
    before ? `a/${printable(path)}` : '/dev/null',
    after ? `b/${printable(path)}` : '/dev/null',
  ];
  return createTwoFilesPatch(oldName, newName, oldText, newText, undefined, undefined, {
    context: 3,
    timeout: PATCH_TIMEOUT_MS,
  })?.replace(/^=+\n/, '');
}

async function textOf(
  item: Entry | LiveEntry | undefined,
  history: History,
  folder: string,
): Promise<string | undefined> {
  if (!item) return '';
  if (item.type !== 'file' || item.size > MAX_PATCH_BYTES) return undefined;
  const blocks: Buffer[] = [];
  if ('chunks' in item) for await (const block of history.content(item)) blocks.push(block);
  else await readEntry(folder, item, 0, { addBlock: async (block) => [String(blocks.push(Buffer.from(block)))] });
  const bytes = Buffer.concat(blocks);
  return isUtf8(bytes) && !bytes.includes(0) ? bytes.toString() : undefined;
}
