import { holderOf } from '../base/claim.ts';
import { messageOf } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import type { Args } from '../claude/args.ts';
import { isTrustedFolder } from '../claude/folders.ts';
import { parentInTranscript, parentOfJob, resumeTarget } from '../claude/lineage.ts';
import { slugOfFolder } from '../claude/paths.ts';
import { findTranscript } from '../claude/transcripts.ts';
import type { Context } from '../session/context.ts';
import { watchedSessions } from '../session/running.ts';
import { plantMarker } from '../snapshot/marker.ts';
import { SessionStore } from '../store/session-store.ts';
import type { Run, Visit } from './journal.ts';
import { failureNote, restoreNote, restoreWarnings } from './notes.ts';

/**
 * Gets a session's folder ready and records the visit, whichever source reports it first. `args` are claude's.
 * It never throws: what went wrong becomes a warning, and a note for the agent.
 */
export function enterSession(
  context: Context,
  run: Run,
  visit: Visit,
  args: Args,
  onProgress?: Progress,
): Promise<void> {
  return run.exclusively(async () => {
    const { id, home } = visit;
    const visits = run.all('visit');
    const last = visits.at(-1);
    const earlier = visits.findLast((other) => other.id === id);
    let fork = earlier?.fork ?? visit.fork;
    try {
      const parent = fork === 'waiting' ? parentOf(context, visit, visits, args) : undefined;
      const isReady = last?.id === id && last.home === home;
      const hasPast = () => new SessionStore(context.store, id).exists() || findTranscript(context.configDir, id);
      if (parent || (!isReady && fork !== 'waiting' && hasPast())) {
        if (parent) fork = 'copied';
        const { restoreSession, inherit } = await import('../session/restore.ts');
        const isOpenElsewhere = watchedSessions(context, holderOf(run.hostFile)).has(id);
        const wasJustLive =
          isOpenElsewhere || (earlier !== undefined && earlier.source !== 'arguments' && last?.id !== id);
        const back = await (parent
          ? inherit(context, parent, id, home)
          : restoreSession(context, id, home, { wasJustLive, onProgress }));
        const note = restoreNote(back, id, home, parent);
        if (note) run.add('note', note);
        for (const warning of restoreWarnings(back, id)) run.warn(warning);
      }
      // Planted before the agent writes anything, the marker is older than every file, and so vouches for them all.
      if (!context.savesNothing && !new SessionStore(context.store, id).exists() && isTrustedFolder(home))
        plantMarker(home);
    } catch (error) {
      run.warn(`session ${id} was not restored: ${messageOf(error)}`);
      run.add('note', failureNote(id, messageOf(error)));
    }
    if (last?.id !== id || last.home !== home || last.source !== visit.source || last.fork !== fork)
      run.add('visit', { ...visit, fork });
  });
}

function parentOf({ configDir }: Context, { id, home }: Visit, visits: Visit[], args: Args): string | undefined {
  const isFirst = args.fork && visits.every((other) => other.id === id);
  return (
    parentOfJob(configDir, id) ??
    parentInTranscript(configDir, id, true) ??
    (isFirst ? resumeTarget(args, configDir, slugOfFolder(home), id) : undefined)
  );
}
