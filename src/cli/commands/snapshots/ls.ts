import { UsageError } from '../../../base/errors.ts';
import { byPath, parentOf } from '../../../base/names.ts';
import { count } from '../../../base/text.ts';
import { formatSize, isoTime, localTime } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { folderTotals, type Totals } from '../../../snapshot/browse/outline.ts';
import { withParents } from '../../../snapshot/restore/plan.ts';
import type { Entry } from '../../../store/entry.ts';
import { type Selection, select } from '../../arguments/paths.ts';
import { resolveTarget } from '../../arguments/session.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, isTerminal, printJson, STDOUT, say } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: 'MODE' },
  { title: 'SIZE', alignRight: true },
  { title: 'MODIFIED' },
  { title: 'PATH' },
];

const MANY_ROWS = 100;

/** `holds` is set for a folder whose contents are too deep to be listed. */
type Row = Entry & { holds?: Totals };

export async function ls(
  context: Context,
  options: { at?: string; depth?: string; json?: boolean },
  name: string,
  typedPaths: string[],
): Promise<number> {
  const { depth } = options;
  if (depth !== undefined && !/^0*[1-9]\d*$/.test(depth))
    throw new UsageError(`--depth needs a number of levels from 1 up, not "${depth}"`);
  const { sessionStore, paths } = resolveTarget(context, name, typedPaths);
  const opened = await openSnapshot(sessionStore, options.at);
  const selections: Selection[] = paths.length === 0 ? [{ named: [''], entries: opened.tree }] : [];
  for (const path of paths) selections.push(await select(opened, path));
  const listed = selections.flatMap((selection): Row[] =>
    depth ? downTo(Number(depth), selection) : selection.entries,
  );
  const rows = [...new Map(listed.map((row) => [row.path, row])).values()].sort(byPath);

  if (options.json) printJson({ id: sessionStore.id, snapshot: opened.manifest.number, entries: rows.map(toJson) });
  else await printTable(COLUMNS, rows.map(cellsOf));
  if (!options.json && !depth && rows.length > MANY_ROWS && isTerminal(STDOUT))
    say('Add --depth 2 to see only the top of the tree.');
  return exitCodeFor(opened.problems);
}

function downTo(depth: number, { named, entries }: Selection): Row[] {
  const [tops, totals] = [new Set(named), folderTotals(entries)];
  const levelOf = (path: string): number =>
    tops.has(path) ? 0 : path === '' ? Number.POSITIVE_INFINITY : 1 + levelOf(parentOf(path));
  return withParents(entries)
    .filter(({ path }) => levelOf(path) <= depth)
    .map((entry) => ({ ...entry, holds: levelOf(entry.path) === depth ? totals.get(entry.path) : undefined }));
}

const modeOf = ({ mode }: Row): string => mode.toString(8).padStart(4, '0');

function toJson(row: Row) {
  const { path, type, size, mtime, target, salvaged = false, holds } = row;
  const modified = type === 'dir' ? undefined : isoTime(mtime / 1000);
  return { path, type, size, mode: modeOf(row), modified, target, salvaged, holds };
}

function cellsOf(row: Row): string[] {
  const { path, type, size, mtime, target, salvaged, holds } = row;
  const endings = {
    dir: holds ? `/ (${count(holds.files, 'file')})` : '/',
    link: ` -> ${target}`,
    file: salvaged ? ' (salvaged)' : '',
  };
  return [
    modeOf(row),
    type === 'file' || holds ? formatSize(holds?.bytes ?? size) : '',
    type === 'dir' ? '' : localTime(mtime / 1000),
    path + endings[type],
  ];
}
