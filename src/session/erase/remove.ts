import type { SessionStore } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { clearFailure } from '../failures.ts';

/** Takes a whole session out of the store. No later save would clear the record of its failing ones. */
export function removeSession(context: Context, sessionStore: SessionStore): void {
  sessionStore.remove();
  clearFailure(context, sessionStore.id);
}
