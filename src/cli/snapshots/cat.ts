import { CrError, DamageError, UsageError } from '../../base/errors.ts';
import { shortId } from '../../base/text.ts';
import type { Context } from '../../wrapper/context.ts';
import { openSnapshot } from '../open.ts';
import { exitCodeFor, STDOUT, write } from '../output.ts';
import { selectEntries, withPastedPath } from '../select.ts';
import { resolveSession } from '../sessions.ts';

export async function cat(context: Context, options: { at?: string }, name: string, typed?: string): Promise<number> {
  const [path] = withPastedPath(name, typed === undefined ? [] : [typed]);
  if (path === undefined) throw new UsageError('which file?', ['For example: cr snapshots cat latest verdicts.csv']);
  const vault = resolveSession(context, name);
  const opened = await openSnapshot(vault, options.at);
  const [entry, another] = await selectEntries(opened, [path]);
  if (entry?.type === 'link' && !another)
    throw new CrError(`${entry.path} is a symbolic link to ${entry.target}`, [
      'Only the link is saved, not what it points to.',
    ]);
  if (entry?.type !== 'file' || another)
    throw new CrError(`"${path}" is not one file`, [`\`cr snapshots ls ${shortId(vault.id)}\` lists the files.`]);
  try {
    for await (const data of opened.history.content(entry)) write(STDOUT, data);
  } catch (error) {
    throw error instanceof DamageError ? new DamageError(`${entry.path} is incomplete: ${error.message}`) : error;
  }
  return exitCodeFor(opened.problems);
}
