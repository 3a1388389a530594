import { CrError, DamageError, UsageError } from '../../../base/errors.ts';
import { shortId } from '../../../base/text.ts';
import type { Context } from '../../../session/context.ts';
import { select } from '../../arguments/paths.ts';
import { resolveTarget } from '../../arguments/session.ts';
import { openSnapshot } from '../../arguments/snapshot.ts';
import { exitCodeFor, STDOUT, write } from '../../output.ts';

export async function cat(context: Context, options: { at?: string }, name: string, typed?: string): Promise<number> {
  const { sessionStore, paths } = resolveTarget(context, name, typed === undefined ? [] : [typed]);
  const [path] = paths;
  if (path === undefined || paths.length > 1)
    throw new UsageError('give one file', ['For example: cr snapshots cat latest verdicts.csv']);
  const opened = await openSnapshot(sessionStore, options.at);
  const [entry, another] = (await select(opened, path, { withJob: true })).entries;
  if (entry?.type === 'link' && !another)
    throw new CrError(`${entry.path} is a symbolic link to ${entry.target}`, [
      'Only the link is saved, not what it points to.',
    ]);
  if (entry?.type !== 'file' || another)
    throw new CrError(`"${path}" is not one file`, [
      `\`cr snapshots ls ${shortId(sessionStore.id)}\` lists the files.`,
    ]);
  try {
    for await (const data of opened.history.content(entry)) write(STDOUT, data);
  } catch (error) {
    throw error instanceof DamageError ? new DamageError(`${entry.path} is incomplete: ${error.message}`) : error;
  }
  return exitCodeFor(opened.problems);
}
