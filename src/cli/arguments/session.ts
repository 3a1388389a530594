import { UsageError } from '../../base/errors.ts';
import type { Context } from '../../session/context.ts';
import { findSession } from '../../session/lookup.ts';
import type { SessionStore } from '../../store/session-store.ts';

/** `unsaved` offers sessions that are not in the store, each with the time when it was last used. */
export const resolveSession = (context: Context, typed: string, unsaved?: Map<string, number>): SessionStore =>
  findSession(context, typed, { unsaved });

export function rejectAllWithNames(all: boolean | undefined, names: string[]): void {
  if (all && names.length > 0) throw new UsageError('give sessions or --all, not both');
}
