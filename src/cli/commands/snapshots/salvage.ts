import { CrError, EXIT } from '../../../base/errors.ts';
import { count, shortId } from '../../../base/text.ts';
import { listTranscripts } from '../../../claude/transcripts.ts';
import type { Context } from '../../../session/context.ts';
import { findSession } from '../../../session/lookup.ts';
import { findSalvage, storeSalvage } from '../../../session/salvage.ts';
import { rejectAllWithNames } from '../../arguments/session.ts';
import { exitCodeFor, nameOmissions, omissionsJson, print, printJson, reportError, say, warn } from '../../output.ts';

export async function salvage(
  context: Context,
  options: { all?: boolean; json?: boolean },
  names: string[],
): Promise<number> {
  rejectAllWithNames(options.all, names);
  const transcripts = listTranscripts(context.configDir, options.all || names.length > 0 ? undefined : [context.slug]);
  const unsaved = new Map(transcripts.map(({ id, mtime }) => [id, mtime]));
  const ids = names.length > 0 ? names.map((name) => findSession(context, name, { unsaved }).id) : unsaved.keys();
  const sessions = [];
  let exitCode: number = EXIT.done;
  for (const id of new Set(ids)) {
    try {
      const found = await findSalvage(context, id);
      if (!found)
        throw new CrError(`session ${shortId(id)} has no transcript any more, so nothing can be salvaged`, [
          `If cr has kept it, \`cr restore ${shortId(id)} --conversation\` brings it back first.`,
        ]);
      const { skipped, skippedLines } = found;
      const files = found.files.map(({ path }) => path);
      const snapshot = files.length > 0 ? await storeSalvage(context, id, found) : undefined;
      if (files.length + skipped.length + skippedLines + names.length > 0)
        sessions.push({ id, snapshot, files, skipped: omissionsJson(skipped), skippedLines });
      if (snapshot && !options.json)
        print(
          `${shortId(id)}  salvaged ${count(files.length, 'file')}; cr restore ${shortId(id)}`,
          ...files.map((path) => `  ${path}`),
        );
      if (skippedLines > 0)
        warn(`${shortId(id)}: skipped ${count(skippedLines, 'broken or oversized line')} of its transcript`);
      nameOmissions(`${shortId(id)}: not salvaged`, skipped);
      exitCode ||= exitCodeFor(skipped);
    } catch (error) {
      exitCode = reportError(error);
    }
  }
  if (options.json) printJson({ sessions });
  else if (sessions.every(({ snapshot }) => !snapshot))
    say(`Nothing to salvage${options.all || names.length > 0 ? '' : ' in this project; --all covers every project'}.`);
  say('Files that shell commands made, and changes that they made later, cannot be rebuilt.');
  return exitCode;
}
