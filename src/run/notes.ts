// What the agent and the user are told. File names are data: quoted, and bounded in length and number.

import path from 'node:path';
import { clock } from '../base/clock.ts';
import { describeUnrestored, isSerious, type Omission } from '../base/errors.ts';
import { count, printable, shortId } from '../base/text.ts';
import { formatAge, formatSize, isoTime, localTime } from '../base/units.ts';
import { SCRATCHPAD } from '../claude/paths.ts';
import type { Failure } from '../session/failures.ts';
import type { DatedFile, RestoreReport } from '../session/restore/report.ts';
import { describeRemade } from '../session/save.ts';
import type { Notice } from './journal.ts';

const MAX_NAMES = 10;
const MAX_WARNINGS = 5;
const MAX_NAME_LENGTH = 120;
const MAX_REASON_LENGTH = 300;
const MAX_PATH_LENGTH = 1000;
const FROM = 'Note from cr, the tool that backs up this session’s temp folder:';

const fromCr = (...lines: string[]): string => [FROM, ...lines].join('\n');

/** The first few lines of a list, and how many more there are. */
export const capped = (lines: string[], next = ''): string[] =>
  lines.length > MAX_WARNINGS + 1
    ? [...lines.slice(0, MAX_WARNINGS), `and ${lines.length - MAX_WARNINGS} more like that${next}`]
    : lines;

const warnings = (lines: string[], next?: string): Notice[] =>
  capped(lines, next).map((forUser) => ({ level: 'warning', forUser }));

export function restoreNotices(report: RestoreReport, id: string, folder: string, parent?: string): Notice[] {
  const next = `; \`cr restore ${shortId(parent ?? id)}\` names them all`;
  const kept = report.kept.map(({ path, reason }) => `kept the live ${path}: ${reason}`);
  return [
    ...restoreSummary(report, id, folder, parent),
    ...olderWarnings(report.dated),
    ...warnings([...new Set(report.problems)], next),
    ...warnings(missingFrom(report).map(describeUnrestored), next),
    ...warnings(kept, next),
  ];
}

const olderWarnings = (dated: DatedFile[]): Notice[] =>
  warnings(
    dated
      .filter(({ kind }) => kind === 'older')
      .map(
        ({ path, time }) =>
          `${path} is as it was at ${localTime(time)} (${formatAge(time)}); no later whole copy was saved`,
      ),
  );

function restoreSummary(report: RestoreReport, id: string, folder: string, parent: string | undefined): Notice[] {
  const { files, elsewhere, kept, problems, dated, prunedWorktrees } = report;
  const missing = missingFrom(report);
  const lines = parent && files > 0 ? forkLines(report, folder) : restoredLines(report, folder, parent);
  if (lines.length > 0 && kept.length > 0)
    lines.push(`Left as they are, because they differ from the snapshot: ${names(kept)}.`);
  lines.push(...datedLines(parent ?? id, dated), ...worktreeLines(report));
  if (missing.length > 0) lines.push(`Could not be restored: ${names(missing)}.`);
  if (problems[0]) lines.push(`Some files may not be as expected: ${quote(problems[0], MAX_REASON_LENGTH)}.`);
  if (lines.length === 0) return [];

  const restored = parent
    ? `copied ${count(files, 'file')} from the parent session`
    : `restored ${count(files || elsewhere, 'file')}`;
  const size = files > 0 ? ` (${formatSize(report.bytes)})` : '';
  const unfinished = dated.filter(({ kind }) => kind === 'writing').length;
  const forUser = [
    files + elsewhere > 0 && `${restored}${size}, saved ${formatAge(report.savedAt ?? clock.now())}`,
    unfinished > 0 && `${count(unfinished, 'file')} may be unfinished`,
    prunedWorktrees.length > 0 && `git has dropped ${count(prunedWorktrees.length, 'worktree')} in it`,
  ];
  return [{ level: 'news', id, forAgent: fromCr(...lines), forUser: forUser.filter(Boolean).join('; ') }];
}

const missingFrom = ({ failed, unsaved }: RestoreReport): Omission[] => failed.concat(unsaved.filter(isSerious));

const scratchpadsOf = (folders: string[]): string =>
  folders.map((folder) => quote(path.join(folder, SCRATCHPAD), MAX_PATH_LENGTH)).join(', ');

function forkLines({ files, oldFolders }: RestoreReport, folder: string): string[] {
  const lines = [
    `This session is a fork. Its scratchpad ${scratchpadsOf([folder])} starts with a copy of ${count(files, 'file')} from the parent’s.`,
  ];
  if (oldFolders.length > 0)
    lines.push(`Earlier messages name ${scratchpadsOf(oldFolders)}, which stays the parent’s.`);
  return lines;
}

function restoredLines(report: RestoreReport, folder: string, parent: string | undefined): string[] {
  const { files, elsewhere, oldFolders, savedAt } = report;
  if (files + elsewhere === 0) return [];
  const where = files > 0 ? `in ${quote(folder, MAX_PATH_LENGTH)}` : 'at paths that earlier messages name';
  const when = savedAt === undefined ? '' : ` saved at ${timeOf(savedAt)}`;
  const moved = `The scratchpad moved from ${scratchpadsOf(oldFolders)} to ${scratchpadsOf([folder])}. Both paths work and are saved, but they are separate copies: prefer the new one.`;
  return [
    `Restored ${count(files || elsewhere, 'file')} ${where} from the snapshot${when}. Anything written later is not in it.`,
    ...(oldFolders.length > 0 && !parent ? [moved] : []),
    'Background jobs from before are no longer running, unless they were detached; their output ends where it was last saved.',
  ];
}

function datedLines(id: string, dated: DatedFile[]): string[] {
  const kinds = [
    ['older', 'Older than the snapshot, because no whole copy of a later version was had', 'a later, torn copy'],
    ['writing', 'Were being written when saved, and may be unfinished', 'the last version that stood still'],
  ] as const;
  const lines = kinds.flatMap(([kind, heading, spareIs]) => {
    const describe = ({ path, time, spare }: DatedFile): string =>
      `${quote(path)} (as of ${timeOf(time)}, ${formatAge(time)}${spare ? `; ${spareIs} is saved as ${quote(spare)}` : ''})`;
    const files = dated.filter((file) => file.kind === kind);
    return files.length > 0 ? `${heading}: ${listed(files, describe)}.` : [];
  });
  if (dated.some(({ spare }) => spare)) lines.push(`\`cr restore ${shortId(id)} NAME\` fetches such a copy.`);
  return lines;
}

const worktreeLines = ({ prunedWorktrees }: RestoreReport): string[] =>
  prunedWorktrees
    .slice(0, MAX_NAMES)
    .map(
      ({ path, mend }) =>
        `The git worktree ${quote(path, MAX_PATH_LENGTH)} has its files, but its repository no longer lists it, so git there fails or acts on another worktree. To mend that, put its branch in place of BRANCH and run: ${quote(mend, 4 * MAX_PATH_LENGTH)}`,
    );

/** For a new conversation under the id of one that is gone. The agent has no history that names the files. */
export const leftoversNotice = (id: string, folder: string, files: number): Notice => ({
  level: 'news',
  id,
  forAgent: fromCr(
    `An earlier conversation, which is gone, left ${count(files, 'file')} in ${quote(folder, MAX_PATH_LENGTH)}.`,
  ),
});

export const salvageHint = (id: string, files: number): string =>
  `this session has no snapshot, but \`cr snapshots salvage ${shortId(id)}\` can rebuild ${count(files, 'lost file')} from its transcript`;

export const salvageNotice = (id: string, files: number): Notice => ({
  level: 'warning',
  id,
  forUser: salvageHint(id, files),
  forAgent: fromCr(
    `${count(files, 'scratchpad file')} that this session wrote earlier no longer exist, and there is no snapshot.`,
  ),
});

export const failureNotice = (id: string, reason: string): Notice => ({
  level: 'warning',
  id,
  forUser: `session ${id} was not restored: ${reason}`,
  forAgent: fromCr(
    `The session’s saved files could not be restored (${quote(reason, MAX_REASON_LENGTH)}), so files that earlier messages name may be missing.`,
  ),
});

export const unsavedWorkNotice = (id: string, { since, reason }: Failure): Notice => ({
  level: 'warning',
  id,
  forUser: `work on ${shortId(id)} from ${localTime(since)} on may be missing, since saves failed from then: ${reason}`,
  forAgent: fromCr(
    `Saves failed from ${timeOf(since)} on. Files that were written from about then may be missing, or older than earlier messages say.`,
  ),
});

export const healNotices = (
  id: string,
  files: number,
  savedAt: number,
  failed: Omission[],
  dated: DatedFile[],
): Notice[] => [
  {
    level: 'news',
    forUser: `the temp folder was wiped; ${count(files, 'file')} put back`,
    forAgent: fromCr(
      `The temp folder was wiped while this session ran. ${count(files, 'file')} came back as last saved, at or before ${timeOf(savedAt)}.`,
      'Background jobs that were writing to wiped files no longer reach them, and may no longer be running.',
      ...datedLines(id, dated),
      ...(failed.length > 0 ? [`Could not be restored: ${names(failed)}.`] : []),
    ),
  },
  ...olderWarnings(dated),
  ...warnings(failed.map(({ path, reason }) => `not put back after a wipe: ${path}: ${reason}`)),
];

/** Healing touches no file that exists, so the agent may be about to trust one that has lost its start. */
export const remadeNotice = (id: string, paths: string[]): Notice => ({
  level: 'warning',
  forUser: describeRemade(id, paths),
  forAgent: fromCr(
    `Smaller than before the temp folder was wiped, so perhaps made again from nothing: ${listed(paths, (path) => quote(path))}.`,
    `\`cr snapshots log ${shortId(id)} NAME\` lists the earlier versions, which are kept.`,
  ),
});

export const gaveUpNotice = (id: string): Notice => ({
  level: 'warning',
  forUser: `the temp folder keeps being wiped, so cr has stopped refilling it; \`cr restore ${shortId(id)}\` brings the files back`,
  forAgent: fromCr(
    'The temp folder keeps being wiped, so its files are no longer put back. They are still in the snapshot.',
  ),
});

const timeOf = (time: number): string => isoTime(time).replace(/\.\d+/, '');

/** The path '.' stands for more than are named. */
function names(omissions: Omission[]): string {
  const named = omissions.filter(({ path }) => path !== '.');
  const others = omissions.filter(({ path }) => path === '.').map(({ reason }) => quote(reason, MAX_REASON_LENGTH));
  return [listed(named, ({ path }) => quote(path)), others.length > 0 && `other files (${others.join('; ')})`]
    .filter(Boolean)
    .join(', and ');
}

const listed = <T>(items: T[], describe: (item: T) => string): string =>
  items.slice(0, MAX_NAMES).map(describe).join(', ') +
  (items.length > MAX_NAMES ? ` and ${items.length - MAX_NAMES} more` : '');

/** Angle brackets are escaped too, since the note reaches the model inside a tag. */
const quote = (text: string, most = MAX_NAME_LENGTH): string =>
  printable(JSON.stringify(text.length > most ? `${text.slice(0, most)}…` : text))
    .replaceAll('<', '\\u003c')
    .replaceAll('>', '\\u003e');
