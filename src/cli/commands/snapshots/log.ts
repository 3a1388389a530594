import { count } from '../../../base/text.ts';
import { formatSize, isoTime, localTime } from '../../../base/units.ts';
import { SCRATCHPAD } from '../../../claude/paths.ts';
import type { Context } from '../../../session/context.ts';
import { type Step, stepsOf } from '../../../snapshot/browse/compare.ts';
import { History } from '../../../store/history.ts';
import { readManifests } from '../../../store/manifest.ts';
import { coveredBy, everNamed } from '../../arguments/paths.ts';
import { resolveTarget } from '../../arguments/session.ts';
import { exitCodeFor, printJson, say, warn } from '../../output.ts';
import { type Column, printTable } from '../../table.ts';

const COLUMNS: Column[] = [
  { title: '#', alignRight: true },
  { title: 'TIME' },
  { title: 'CAUSE' },
  { title: 'FILES', alignRight: true },
  { title: 'SIZE', alignRight: true },
  { title: 'CHANGES', cut: 'end' },
];

export async function log(
  context: Context,
  options: { json?: boolean },
  name: string,
  typed?: string,
): Promise<number> {
  const { sessionStore, paths } = resolveTarget(context, name, typed === undefined ? [] : [typed]);
  const history = new History(sessionStore);
  const problems: string[] = [];
  const manifests = readManifests(sessionStore, problems);
  const isWanted = paths.length > 0 ? coveredBy(await everNamed(history, manifests, paths)) : undefined;
  const steps = await stepsOf(history, manifests, problems, isWanted);
  const telling = steps.filter((step) => summaryOf(step) !== '');
  for (const problem of problems) warn(problem);

  if (options.json) {
    const snapshots = (isWanted ? telling : steps).map((step) => ({ ...step, time: isoTime(step.time) }));
    printJson({ id: sessionStore.id, snapshots });
    return exitCodeFor(problems);
  }
  if (telling.length > 0) await printTable(COLUMNS, telling.map(cellsOf));
  if (!isWanted && steps.length > telling.length)
    say(`Not shown: ${count(steps.length - telling.length, 'snapshot')} in which no file changed.`);
  return exitCodeFor(problems);
}

const cellsOf = (step: Step): string[] => [
  String(step.number),
  localTime(step.time),
  step.cause,
  String(step.files),
  formatSize(step.bytes),
  summaryOf(step),
];

function summaryOf({ added, changed, removed, displaced }: Step): string {
  const named = ([only, ...others]: string[]): string =>
    only && others.length === 0 ? only.replace(new RegExp(`^${SCRATCHPAD}/`), '') : count(others.length + 1, 'file');
  return Object.entries({ '+': added, '~': changed, '-': removed, 'kept ': displaced })
    .filter(([, paths]) => paths.length > 0)
    .map(([sign, paths]) => sign + named(paths))
    .join(' ');
}
