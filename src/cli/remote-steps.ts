// What other commands do about the remote. Without one, none of its code is loaded.

import { bestEffort, isExpected, messageOf } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { shortId } from '../base/text.ts';
import { idInPath } from '../claude/paths.ts';
import type { AskOptions } from '../remote/ask.ts';
import type { OtherCopy } from '../remote/erase.ts';
import type { Context } from '../session/context.ts';
import { findSession } from '../session/lookup.ts';
import { say, warn } from './output.ts';
import { progress } from './progress.ts';

/** Fetches the named session if the remote has it newer, or alone. */
export async function pullFirst(context: Context, name: string, options: AskOptions): Promise<void> {
  if (!context.config.remote) return;
  const { askRemote } = await import('../remote/ask.ts');
  const id = bestEffort(() => findSession(context, name).id) ?? idInPath(`/${name}`) ?? name;
  const bar = progress('Pulling');
  const onProgress: Progress = (done, total) => (total > 0 ? bar(done, total) : undefined);
  const { news, notices } = await askRemote(context, id, { ...options, onProgress });
  say(...news.map((line) => `cr: ${line}`));
  for (const notice of notices) warn(notice);
}

/** Carries an erasure to this machine's copies. Returns other machines' copies, if they are to be named. */
export async function eraseThereToo(context: Context, ids: string[], namesOthers: boolean): Promise<OtherCopy[]> {
  if (!context.config.remote || ids.length === 0) return [];
  const { eraseOnRemote } = await import('../remote/erase.ts');
  const { warnings, otherCopies } = await eraseOnRemote(context, ids, namesOthers);
  for (const warning of warnings) warn(warning);
  return otherCopies;
}

/** For a session that this store no longer has. Returns the copies that were erased, or nothing if some may be left. */
export async function eraseEverywhere(context: Context, id: string): Promise<OtherCopy[] | undefined> {
  const { eraseAllCopies } = await import('../remote/erase.ts');
  try {
    return await eraseAllCopies(context, id);
  } catch (error) {
    if (!isExpected(error)) throw error;
    warn(
      `the remote may still have copies: ${messageOf(error)}; run \`cr snapshots forget ${shortId(id)} --everywhere\` again`,
    );
    return undefined;
  }
}

export async function findSessionOnRemote(context: Context, name: string): Promise<string> {
  return (await import('../remote/catalog.ts')).findOnRemote(context, name);
}

export async function sayLag(context: Context): Promise<void> {
  const lag = context.config.remote && (await import('../remote/status.ts')).describeLag(context);
  if (lag) say(lag);
}
