import path from 'node:path';
import { type Omission, UsageError } from '../../../base/errors.ts';
import { isAtOrUnder, parentOf } from '../../../base/names.ts';
import { count } from '../../../base/text.ts';
import { formatSize } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { withTitle } from '../../../session/lookup.ts';
import { planCopy } from '../../../snapshot/browse/copy.ts';
import { withParents } from '../../../snapshot/restore/plan.ts';
import { restore } from '../../../snapshot/restore/restore.ts';
import { withWholeUnits } from '../../../snapshot/restore/saved-units.ts';
import type { Unit } from '../../../snapshot/units.ts';
import { totalsOf } from '../../../store/entry.ts';
import { type Exactness, type Selection, select } from '../../arguments/paths.ts';
import { resolveTarget } from '../../arguments/session.ts';
import { type Opened, openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, omissionsJson, print, printJson, say } from '../../output.ts';
import { progress } from '../../progress.ts';
import { nameSome, sayWhereReplacedIs } from '../../restore-report.ts';

interface Options {
  at?: string;
  force?: boolean;
  json?: boolean;
}

/** Under its bare name, what was overwritten would be taken for the agent's file of that name. */
const REPLACED = 'replaced/';

export async function cp(context: Context, options: Options, name: string, operands: string[]): Promise<number> {
  const destination = operands.at(-1);
  const { sessionStore, paths, exactnessOf } = resolveTarget(context, name, operands.slice(0, -1), {
    isErasing: options.force,
  });
  if (!destination || paths.length === 0)
    throw new UsageError('give what to copy and where to', ['For example: cr snapshots cp latest results.csv .']);
  const opened = await openSnapshot(sessionStore, options.at);
  const { history, manifest, problems } = opened;
  const selections: Selection[] = [];
  for (const typed of paths) selections.push(await sourcesOf(opened, typed, exactnessOf(typed)));
  const named = [...new Set(selections.flatMap((selection) => selection.named))];
  const selected = selections.flatMap(({ entries }) => entries);
  // One file out of a program's folder, such as its settings, is only that file.
  const isCopiedWhole = ({ name, make }: Unit): boolean =>
    make === 'file' || named.some((top) => isAtOrUnder(name, top));
  const saved = await withWholeUnits(history, manifest, selected, isCopiedWhole);
  const { root, entries, sources } = planCopy(named, saved, destination);
  const { written, replaced, removed, identical, conflicts, failed, beforeForce } = await restore(history, {
    root,
    manifest,
    entries,
    hasWholeUnits: true,
    replace: options.force ? 'all' : 'nothing',
    replacedPrefix: REPLACED,
    minFreeSpace: context.config.minFreeSpace,
    onProgress: progress('Copying'),
  });

  const onDisk = (omissions: Omission[]) => omissions.map((one) => ({ ...one, path: path.join(root, one.path) }));
  const copied = written
    .filter(({ type }) => type !== 'dir')
    .map((entry) => ({ from: sources.get(entry.path), to: path.join(root, entry.path) }));
  const { files, bytes } = totalsOf(written);
  if (options.json)
    printJson({
      id: sessionStore.id,
      snapshot: manifest.number,
      copied,
      bytes,
      replaced: replaced.map((file) => path.join(root, file)),
      unchanged: identical.length,
      conflicts: omissionsJson(onDisk(conflicts)),
      failed: omissionsJson(onDisk(failed)),
      beforeForce,
      problems,
    });
  else if (files + identical.length > 0) {
    const there = identical.length > 0 ? `; ${identical.length} already there` : '';
    print(
      `Copied ${count(files, 'file')} (${formatSize(bytes)}) to ${files === 1 ? copied[0]?.to : destination}${there}`,
      `  from session ${withTitle(sessionStore)}`,
    );
  }
  sayWhereReplacedIs(
    sessionStore.id,
    replaced.concat(removed).map((file) => REPLACED + file),
    beforeForce,
  );
  nameSome('not copied', onDisk(failed));
  nameSome('not overwritten', onDisk(conflicts));
  if (conflicts.length > 0 && !options.force) say('  --force overwrites such files, after saving them.');
  return exitCodeFor(failed, conflicts, problems);
}

/** As for cp, `folder/.` means what is in the folder. */
async function sourcesOf(opened: Opened, typed: string, exactness: Exactness): Promise<Selection> {
  const folder = typed.replace(/\/\.$/, '');
  const { named, entries } =
    typed === '.' ? { named: [''], entries: opened.tree } : await select(opened, folder, { withJob: true, exactness });
  if (folder === typed && typed !== '.') return { named, entries };
  const inside = withParents(entries).filter((entry) => named.includes(parentOf(entry.path)));
  return { named: inside.map((entry) => entry.path), entries };
}
