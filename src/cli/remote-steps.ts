// What other commands do about the remote. Without one, none of its code is loaded.

import { bestEffort } from '../base/errors.ts';
import { idInPath } from '../claude/paths.ts';
import type { OtherCopy } from '../remote/erase.ts';
import type { PullOptions } from '../remote/pull/pull.ts';
import type { Context } from '../session/context.ts';
import { findSession } from '../session/lookup.ts';
import { say, warn } from './output.ts';
import { progress } from './progress.ts';

/** Fetches the named session if the remote has it newer, or alone. */
export async function pullFirst(context: Context, name: string, options: PullOptions): Promise<void> {
  if (!context.config.remote) return;
  const { pullBeforeUse } = await import('../remote/before-use.ts');
  const id = bestEffort(() => findSession(context, name).id) ?? idInPath(`/${name}`) ?? name;
  const { notices, warnings } = await pullBeforeUse(context, id, { ...options, onProgress: progress('Pulling') });
  say(...notices.map((notice) => `cr: ${notice}`));
  for (const warning of warnings) warn(warning);
}

/** Carries an erasure to this machine's copies. Returns other machines' copies, if they are to be named. */
export async function eraseThereToo(context: Context, ids: string[], namesOthers: boolean): Promise<OtherCopy[]> {
  if (!context.config.remote || ids.length === 0) return [];
  const { eraseOnRemote } = await import('../remote/erase.ts');
  const { warnings, otherCopies } = await eraseOnRemote(context, ids, namesOthers);
  for (const warning of warnings) warn(warning);
  return otherCopies;
}

export async function sayLag(context: Context): Promise<void> {
  const lag = context.config.remote && (await import('../remote/status.ts')).describeLag(context);
  if (lag) say(lag);
}
