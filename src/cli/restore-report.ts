// What the commands that write saved files say about those that fell short.

import { shortId, shownWord } from '../base/text.ts';
import { formatAge } from '../base/units.ts';
import type { RestoreReport } from '../session/restore/report.ts';
import { databaseOf } from '../snapshot/sqlite-and-git.ts';
import { exitCodeFor, nameOmissions, say, warn } from './output.ts';

/** Returns the exit code. `prefix` tells sessions apart. */
export function nameFaults(report: RestoreReport, id: string, prefix = '', keptLabel = 'kept the live file'): number {
  const { failed, unsaved, kept, problems, dated, prunedWorktrees, conversation } = report;
  for (const problem of problems) warn(prefix + problem);
  nameOmissions(`${prefix}not restored`, [...failed, ...(conversation?.failed ?? [])]);
  nameOmissions(`${prefix}left out of the last save`, unsaved);
  nameOmissions(prefix + keptLabel, kept);
  for (const { path, kind, time, spare } of dated) {
    const age = `written ${formatAge(time)}`;
    say(
      `cr: ${prefix}${path}: ${kind === 'older' ? `this is its last whole version, ${age}` : `it was still being written, ${formatAge(time)}, and may be unfinished`}`,
    );
    const other = kind === 'older' ? 'A newer copy, which changed as it was read' : 'The last version that stood still';
    if (spare) say(`  ${other}: cr restore ${shortId(id)} ${shownWord(spare)}`);
  }
  for (const { path, repository, mend } of prunedWorktrees)
    say(
      `cr: ${prefix}${repository} no longer knows the worktree ${path}`,
      `  To mend that, with the branch that it was on for BRANCH: ${mend}`,
    );
  return exitCodeFor(failed, conversation?.failed ?? [], kept, unsaved, problems);
}

export function sayWhereReplacedIs(id: string, paths: string[], snapshot: number | undefined): void {
  // Printed alone, a database would lack the rows that are in its log.
  const database = paths.map(databaseOf).find(Boolean);
  const words = database
    ? ['cp', shortId(id), shownWord(database), 'DEST']
    : ['cat', shortId(id), shownWord(paths[0] ?? '')];
  if (paths.length > 0 && snapshot)
    say(`What was replaced is in snapshot ${snapshot}: cr snapshots ${words.join(' ')} --at ${snapshot}`);
}
