// What everything that erases or frees asks first.

import { mayBeOpenElsewhere } from '../../claude/pid-files.ts';
import { storeOf } from '../../store/session-store.ts';
import type { Context } from '../context.ts';
import { profileOf } from '../conversation/conversation.ts';
import { describeSaved, savedMetadata } from '../lookup.ts';
import { runningSessions } from '../running.ts';

/** Why the session, or its folder, may be in use. It looks in the session's own config folder as well as today's. */
export function useOfSession(context: Context, id: string): string | undefined {
  const { manifest } = describeSaved(storeOf(context, id));
  const profile = manifest ? profileOf(context, manifest) : context.configDir;
  const running = runningSessions(context, profile);
  if (running.has(id)) return 'the session is running';
  // A running session can keep its task output in the folder of the one that it began as.
  if ([...running].some((other) => savedMetadata(context, other).uses?.includes(id)))
    return 'a running session keeps its task output there';
  if ([context.configDir, profile].some((configDir) => mayBeOpenElsewhere(configDir, id)))
    return 'a claude in another container may have it open';
  return undefined;
}
