// What the agent and the user are told. File names are data: quoted, and bounded in length and number.
import path from 'node:path';
import type { Omission } from '../base/errors.ts';
import { count, printable, shortId } from '../base/text.ts';
import { formatAge, formatSize, isoTime } from '../base/units.ts';
import { SCRATCHPAD } from '../claude/paths.ts';
import type { RestoreReport } from '../session/restore.ts';
import type { Note } from './journal.ts';

const MAX_NAMES = 10;
const MAX_NAME_LENGTH = 120;
const MAX_PATH_LENGTH = 1000;
const FROM = 'Note from cr, the tool that backs up this session’s temp folder:';

/** Undefined when nothing happened. */
export function restoreNote(back: RestoreReport, id: string, home: string, parent?: string): Note | undefined {
  const { files, elsewhere, oldFolders, kept, failed, problems } = back;
  const lines: string[] = [];
  const from = back.savedAt === undefined ? '' : ` saved at ${isoTime(back.savedAt).replace(/\.\d+/, '')}`;
  const olds = oldFolders.map((dir) => quote(path.join(dir, SCRATCHPAD), MAX_PATH_LENGTH)).join(', ');
  const scratchpad = quote(path.join(home, SCRATCHPAD), MAX_PATH_LENGTH);
  if (parent && files > 0) {
    lines.push(
      `This session is a fork. Its scratchpad ${scratchpad} starts with a copy of ${count(files, 'file')} from the parent’s.`,
    );
    if (olds) lines.push(`Earlier messages name ${olds}, which stays the parent’s.`);
  } else if (files + elsewhere > 0) {
    const where = files > 0 ? `in ${quote(home, MAX_PATH_LENGTH)}` : 'at paths that earlier messages name';
    lines.push(
      `Restored ${count(files || elsewhere, 'file')} ${where} from the snapshot${from}. Anything written later is not in it.`,
    );
    if (olds && !parent)
      lines.push(
        `The scratchpad moved from ${olds} to ${scratchpad}. Both paths work and are saved, but they are separate copies: prefer the new one.`,
      );
    lines.push(
      'Background jobs from before are no longer running, unless they were detached; their output ends where it was last saved.',
    );
  }
  if (lines.length > 0 && kept.length > 0)
    lines.push(`Left as they are, because they differ from the snapshot: ${names(kept)}.`);
  if (failed.length > 0) lines.push(`Could not be restored: ${names(failed)}.`);
  if (problems.length > 0) lines.push(`Some files may not be as expected: ${quote(problems[0] as string, 300)}.`);
  if (lines.length === 0) return undefined;

  const restored = parent
    ? `copied ${count(files, 'file')} from the parent session`
    : `restored ${count(files || elsewhere, 'file')}`;
  const size = files > 0 ? ` (${formatSize(back.bytes)})` : '';
  const summary = [
    files + elsewhere > 0 && `${restored}${size}, saved ${formatAge(back.savedAt ?? Date.now())}`,
    failed.length > 0 && `${count(failed.length, 'path')} could not be restored`,
    (failed.length > 0 || problems.length > 0) && `\`cr restore ${shortId(id)}\` shows what is wrong`,
  ];
  return { id, forAgent: [FROM, ...lines].join('\n'), forUser: `cr: ${summary.filter(Boolean).join('; ')}` };
}

export const restoreWarnings = ({ failed, kept, problems }: RestoreReport): string[] => [
  ...new Set(problems),
  ...failed.map(({ path, reason }) => `not restored: ${path}: ${reason}`),
  ...kept.map(({ path, reason }) => `kept the live ${path}: ${reason}`),
];

export const salvageHint = (id: string, files: number): string =>
  `this session has no snapshot, but \`cr snapshots salvage ${shortId(id)}\` can rebuild ${count(files, 'lost file')} from its transcript`;

export const salvageNote = (id: string, files: number): Note => ({
  id,
  forAgent: `${FROM}\n${count(files, 'scratchpad file')} that this session wrote earlier no longer exist, and there is no snapshot.`,
  forUser: `cr: ${salvageHint(id, files)}`,
});

export const failureNote = (id: string, reason: string): Note => ({
  id,
  forAgent: `${FROM}\nThe session’s saved files could not be restored (${quote(reason, 300)}), so files that earlier messages name may be missing.`,
  forUser: `cr: the saved files could not be restored: ${printable(reason)}`,
});

export function healNote(id: string, files: number, savedAt: number, failed: Omission[]): Note {
  const lines = [
    `The temp folder was wiped while this session ran. ${count(files, 'file')} came back as last saved, at or before ${isoTime(savedAt).replace(/\.\d+/, '')}.`,
    'Background jobs that were writing to wiped files no longer reach them, and may no longer be running.',
    ...(failed.length > 0 ? [`Could not be restored: ${names(failed)}.`] : []),
  ];
  const missing =
    failed.length > 0 ? `; ${count(failed.length, 'path')} could not be: ${printable(failed[0]?.reason ?? '')}` : '';
  return {
    id,
    forAgent: [FROM, ...lines].join('\n'),
    forUser: `cr: the temp folder was wiped; ${count(files, 'file')} put back${missing}`,
  };
}

export const gaveUpNote = (id: string): Note => ({
  id,
  forAgent: `${FROM}\nThe temp folder keeps being wiped, so its files are no longer put back. They are still in the snapshot.`,
  forUser: `cr: the temp folder keeps being wiped, so cr has stopped refilling it; \`cr restore ${shortId(id)}\` brings the files back`,
});

function names(omissions: Omission[]): string {
  const more = omissions.length > MAX_NAMES ? ` and ${omissions.length - MAX_NAMES} more` : '';
  return (
    omissions
      .slice(0, MAX_NAMES)
      .map(({ path }) => quote(path, MAX_NAME_LENGTH))
      .join(', ') + more
  );
}

/** Angle brackets are escaped too, since the note reaches the model inside a tag. */
const quote = (text: string, most: number): string =>
  printable(JSON.stringify(text.length > most ? `${text.slice(0, most)}…` : text))
    .replaceAll('<', '\\u003c')
    .replaceAll('>', '\\u003e');
