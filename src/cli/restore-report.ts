// What the commands that write saved files say about those that fell short.

import type { Omission } from '../base/errors.ts';
import { count, shortId, shownWord } from '../base/text.ts';
import { formatAge } from '../base/units.ts';
import type { RestoreReport } from '../session/restore/report.ts';
import { fileOfLog } from '../snapshot/units.ts';
import { type Entry, entriesAt, isCurrent, sameContent } from '../store/entry.ts';
import { manifestsUpTo } from '../store/manifest.ts';
import type { Opened } from './arguments/snapshot.ts';
import { exitCodeFor, nameOmissions, say, warn } from './output.ts';

const MOST_NAMED = 20;

export function nameSome(label: string, omissions: Omission[]): void {
  nameOmissions(label, omissions.slice(0, MOST_NAMED));
  sayHowManyMore(label, omissions);
}

function sayHowManyMore(label: string, { length }: unknown[]): void {
  if (length > MOST_NAMED) say(`cr: ${label}: ${count(length - MOST_NAMED, 'more path')}; --json lists them all`);
}

/** Returns the exit code. `prefix` tells sessions apart. */
export function nameFaults(report: RestoreReport, id: string, prefix = '', keptLabel = 'kept the live file'): number {
  const { failed, unsaved, kept, problems, dated, prunedWorktrees, conversation } = report;
  for (const problem of problems) warn(prefix + problem);
  nameSome(`${prefix}not restored`, [...failed, ...(conversation?.failed ?? [])]);
  nameSome(`${prefix}left out of the last save`, unsaved);
  nameSome(prefix + keptLabel, kept);
  for (const { path, kind, time, spare } of dated.slice(0, MOST_NAMED)) {
    const age = `written ${formatAge(time)}`;
    say(
      `cr: ${prefix}${path}: ${kind === 'older' ? `this is its last whole version, ${age}` : `it was still being written, ${formatAge(time)}, and may be unfinished`}`,
    );
    const other = kind === 'older' ? 'A newer copy, which changed as it was read' : 'The last version that stood still';
    if (spare) say(`  ${other}: cr restore ${shortId(id)} ${shownWord(spare)}`);
  }
  sayHowManyMore(`${prefix}older or unfinished`, dated);
  for (const { path, repository, mend } of prunedWorktrees)
    say(
      `cr: ${prefix}${repository} no longer knows the worktree ${path}`,
      `  To mend that, with the branch that it was on for BRANCH: ${mend}`,
    );
  return exitCodeFor(failed, conversation?.failed ?? [], kept, unsaved, problems);
}

/** Whoever restores what is there already has usually overwritten it, and the newest snapshot has their mistake. */
export async function pointToOlderVersions({ history, manifest }: Opened, report: RestoreReport, chosen?: Entry[]) {
  const { written, kept, failed, unchanged } = report;
  if (unchanged === 0 || written.length + kept.length + failed.length > 0) return;
  const id = shortId(history.sessionStore.id);
  const earlier = manifestsUpTo(history.sessionStore, manifest.number - 1);
  const [file, ...others] = chosen ?? [];
  if (file?.type !== 'file' || others.length > 0) {
    if (earlier.length > 0)
      say(`Older versions: \`cr snapshots log ${id} PATH\` lists them, and --at N --force brings one back.`);
    return;
  }
  const isOlder = (entry: Entry): boolean => isCurrent(entry) && !sameContent(entry, file);
  for await (const { entries, manifest: older } of history.allEntries(earlier)) {
    if (!entriesAt(entries, file.path).some(isOlder)) continue;
    const words = `${id} ${shownWord(file.path)}`;
    say(
      `To go back to the version before it, saved ${formatAge(older.savedAt)}:`,
      `  \`cr restore ${words} --at ${older.number} --force\``,
      `\`cr snapshots log ${words}\` lists all its versions.`,
    );
    return;
  }
}

export function sayWhereReplacedIs(id: string, paths: string[], snapshot: number | undefined): void {
  // Printed alone, a database would lack the rows that are in its log.
  const database = paths.map(fileOfLog).find(Boolean);
  const words = database
    ? ['cp', shortId(id), shownWord(database), 'DEST']
    : ['cat', shortId(id), shownWord(paths[0] ?? '')];
  if (paths.length > 0 && snapshot)
    say(`What was replaced is in snapshot ${snapshot}: cr snapshots ${words.join(' ')} --at ${snapshot}`);
}
