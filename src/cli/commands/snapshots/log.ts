import { count } from '../../../base/text.ts';
import { formatSize, isoTime, localTime } from '../../../base/units.ts';
import type { Context } from '../../../session/context.ts';
import { compareSnapshots, type Delta } from '../../../snapshot/compare.ts';
import { type Entry, isCurrent } from '../../../store/entry.ts';
import { History } from '../../../store/history.ts';
import { readManifests } from '../../../store/manifest.ts';
import { resolveSession } from '../../arguments/session.ts';
import { exitCodeFor, printJson, warn } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: '#', alignRight: true },
  { title: 'TIME' },
  { title: 'CAUSE' },
  { title: 'FILES', alignRight: true },
  { title: 'SIZE', alignRight: true },
  { title: 'CHANGES', cut: 'end' },
];

export async function log(context: Context, options: { json?: boolean }, name: string): Promise<number> {
  const sessionStore = resolveSession(context, name);
  const history = new History(sessionStore);
  const problems: string[] = [];
  const snapshots = [];
  let previous: Entry[] = [];
  for (const manifest of readManifests(sessionStore, problems).reverse()) {
    const { number, time, cause, files, bytes } = manifest;
    const listing = await history.listing(manifest);
    problems.push(...listing.problems);
    const tree = listing.entries.filter(isCurrent);
    const deltas = compareSnapshots(previous, tree);
    const paths = (change: Delta['change']): string[] =>
      deltas.filter((delta) => delta.change === change).map(({ path }) => path);
    const displaced = listing.entries.filter(({ state }) => state === 'displaced').map(({ path }) => path);
    snapshots.unshift({
      number,
      time,
      cause,
      files,
      bytes,
      added: paths('added'),
      changed: paths('changed'),
      removed: paths('removed'),
      displaced,
    });
    previous = tree;
  }
  for (const problem of problems) warn(problem);

  if (options.json)
    printJson({ id: sessionStore.id, snapshots: snapshots.map((row) => ({ ...row, time: isoTime(row.time) })) });
  else
    await printTable(
      COLUMNS,
      snapshots.map((row) => [
        String(row.number),
        localTime(row.time),
        row.cause,
        String(row.files),
        formatSize(row.bytes),
        summaryOf(row),
      ]),
    );
  return exitCodeFor(problems);
}

function summaryOf(row: Record<'added' | 'changed' | 'removed' | 'displaced', string[]>): string {
  const groups = Object.entries({ '+': row.added, '~': row.changed, '-': row.removed, 'kept ': row.displaced }).filter(
    ([, paths]) => paths.length > 0,
  );
  const named = (paths: string[]): string =>
    paths.length === 1 ? (paths[0] as string).replace(/^scratchpad\//, '') : count(paths.length, 'file');
  return groups.map(([sign, paths]) => sign + named(paths)).join(' ') || 'none';
}
