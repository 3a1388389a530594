import { messageOf, type Omission } from '../../../base/errors.ts';
import { printable } from '../../../base/text.ts';
import type { Context } from '../../../session/context.ts';
import { findSession } from '../../../session/lookup.ts';
import { liveFolder } from '../../../session/status.ts';
import { compareSnapshots, type Delta } from '../../../snapshot/browse/compare.ts';
import { compareWithLive, patchOf } from '../../../snapshot/browse/diff.ts';
import type { LiveEntry } from '../../../snapshot/live-entry.ts';
import type { Entry } from '../../../store/entry.ts';
import { readHead } from '../../../store/manifest.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, isTerminal, nameOmissions, print, printJson, STDOUT, say, write } from '../../output.ts';

export async function diff(
  context: Context,
  options: { patch?: boolean; json?: boolean },
  name: string,
  from?: string,
  to = 'live',
): Promise<number> {
  const sessionStore = findSession(context, name);
  const older = await openSnapshot(sessionStore, from);
  const newer = to.toLowerCase() === 'live' ? undefined : await openSnapshot(sessionStore, to, older.history);
  const folder = liveFolder(context, sessionStore.id, readHead(sessionStore).manifest ?? older.manifest);
  const { deltas, skipped } = newer
    ? { deltas: compareSnapshots(older.tree, newer.tree), skipped: [] as Omission[] }
    : await compareWithLive(older, folder, context.config.exclude);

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
