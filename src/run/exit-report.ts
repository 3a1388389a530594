import fs from 'node:fs';
import path from 'node:path';
import { count, shortId } from '../base/text.ts';
import { formatSize, localTime } from '../base/units.ts';
import { tempRootOf } from '../claude/paths.ts';
import type { Context } from '../session/context.ts';
import { tidyStore } from '../session/retention.ts';
import type { SessionSaver } from './checkpoints/session-saver.ts';
import type { Run } from './journal.ts';
import type { Reporter } from './wrapper.ts';

/** Says what a run saved, and all that it did not. */
export async function summarise(context: Context, run: Run, savers: SessionSaver[], reporter: Reporter): Promise<void> {
  const visits = run.all('visit');
  for (const saver of savers) {
    for (const warning of warningsOf(saver)) reporter.warn(warning);
    const announced = visits.findLast(({ id, source }) => id === saver.id && source === 'hook')?.home;
    const moved = movedFolder(context, announced ? path.join(announced, 'scratchpad') : saver.memory.about?.announced);
    if (
      moved &&
      saver === savers[0] &&
      (announced || !saver.manifest?.homes.some(({ dir }) => dir === path.dirname(moved)))
    ) {
      reporter.warn(
        `Claude Code kept this session's scratchpad in ${moved}, not under ${context.root}${announced ? '' : ', so it was not saved'}; see \`cr setup check\``,
      );
    }
  }
  if (savers.some((saver) => saver.committed > 0))
    for (const warning of await tidyStore(context)) reporter.warn(warning);

  // Without hooks, nobody has told the user of the restore yet.
  for (const note of run.untoldNotes(visits.at(-1)?.id)) reporter.tell(note.forUser.replace(/^cr: /, ''));
  const saved = savers.filter(({ result }) => result?.manifest?.files);
  // Another agent's folder may be among those saved, so an id is offered only if it is known or the only one.
  const ours =
    saved.find(({ id }) => visits.some((visit) => visit.id === id)) ??
    (visits.length === 0 && saved.length === 1 ? saved[0] : undefined);
  if (!ours?.manifest) {
    if (saved.length > 0 && visits.length === 0)
      reporter.tell(`saved ${count(saved.length, 'session')}; see cr snapshots`);
    return;
  }
  const { files, bytes } = ours.manifest;
  const missing = ours.result?.skipped.filter(({ harmless }) => !harmless).length;
  const caveats = [missing && `, ${missing} left out`, ours.trouble && ', after failed checkpoints']
    .filter(Boolean)
    .join('');
  reporter.tell(`saved ${count(files, 'file')} (${formatSize(bytes)})${caveats}; cr --resume ${ours.id}`);
}

/** The scratchpad, if it exists somewhere that cr does not look. */
export const movedFolder = (context: Context, scratchpad: string | undefined): string | undefined =>
  scratchpad && fs.existsSync(scratchpad) && !context.roots.includes(tempRootOf(path.dirname(scratchpad)))
    ? scratchpad
    : undefined;

function warningsOf({ id, result, trouble, problems }: SessionSaver): string[] {
  const warnings = [...problems, ...(result?.skipped ?? []).map(({ path, reason }) => `not saved: ${path}: ${reason}`)];
  if (!trouble) return warnings;
  const lastGood = trouble.lastGood
    ? `the last good save was at ${localTime(trouble.lastGood)}`
    : 'it has no good save';
  if (result)
    return [
      ...warnings,
      `checkpoints failed from ${localTime(trouble.from)} to ${localTime(trouble.to)}: ${trouble.reason}; the exit save worked`,
    ];
  return [
    `session ${id} was NOT saved: ${trouble.reason}; ${lastGood}. Fix that and run \`cr save ${shortId(id)}\` before a reboot`,
  ];
}
