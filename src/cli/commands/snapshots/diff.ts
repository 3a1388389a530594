import { isUtf8 } from 'node:buffer';
import { messageOf, type Omission } from '../../../base/errors.ts';
import { printable } from '../../../base/text.ts';
import { MiB } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { liveFolder } from '../../../session/status.ts';
import { compareSnapshots, compareTrees, type Delta } from '../../../snapshot/compare.ts';
import { isUnchanged, type LiveEntry } from '../../../snapshot/live-entry.ts';
import { readEntry } from '../../../snapshot/read-entry.ts';
import { holdsContent } from '../../../snapshot/restore/plan.ts';
import { exclusion, scan } from '../../../snapshot/scan.ts';
import type { Entry } from '../../../store/entry.ts';
import type { History } from '../../../store/history.ts';
import { readHead } from '../../../store/manifest.ts';
import { resolveSession } from '../../arguments/session.ts';
import { type Opened, openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, isTerminal, nameOmissions, print, printJson, STDOUT, say, write } from '../../output.ts';

const MAX_PATCH_BYTES = 4 * MiB;
const PATCH_TIMEOUT_MS = 5000;

export async function diff(
  context: Context,
  options: { patch?: boolean; json?: boolean },
  name: string,
  from?: string,
  to = 'live',
): Promise<number> {
  const sessionStore = resolveSession(context, name);
  const older = await openSnapshot(sessionStore, from);
  const newer = to.toLowerCase() === 'live' ? undefined : await openSnapshot(sessionStore, to, older.history);
  const folder = liveFolder(context, sessionStore.id, readHead(sessionStore).manifest ?? older.manifest);
  const { deltas, skipped } = newer
    ? { deltas: compareSnapshots(older.tree, newer.tree), skipped: [] as Omission[] }
    : await compareWithLive(context, older, folder);

  const changes = [];
  for (const delta of deltas as Delta<Entry | LiveEntry>[]) {
    const { path, change } = delta;
    const patch = options.patch
      ? await patchOf(delta, older.history, folder).catch(
          (error) => void skipped.push({ path, reason: messageOf(error) }),
        )
      : undefined;
    if (options.json) changes.push({ path, change, patch });
    else if (patch) write(STDOUT, isTerminal(STDOUT) ? patch.replace(/[^\n\t]+/g, printable) : patch);
    else print(`${change.padEnd(8)} ${path}${options.patch ? ' (no text to compare)' : ''}`);
  }
  if (options.json)
    printJson({ id: sessionStore.id, from: older.manifest.number, to: newer?.manifest.number ?? 'live', changes });
  else if (deltas.length === 0) say('No differences.');
  nameOmissions('not compared', skipped);
  return exitCodeFor(skipped, older.problems, newer?.problems ?? []);
}

async function compareWithLive(
  { config }: Context,
  { tree, manifest }: Opened,
  folder: string,
): Promise<{ deltas: Delta<LiveEntry>[]; skipped: Omission[] }> {
  const { found, skipped } = await scan(folder, Number.POSITIVE_INFINITY, await exclusion(config.exclude));
  const home = manifest.homes.find(({ dir }) => dir === folder)?.id;
  const deltas: Delta<LiveEntry>[] = [];
  for (const delta of compareTrees(tree, found, (before, after) => isUnchanged(after, before, home))) {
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
async function patchOf(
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
