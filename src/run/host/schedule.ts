// Decides what the host does next. It is pure, so a test can play a night in milliseconds. Times are in milliseconds.
import { MINUTE, SECOND } from '../../base/units.ts';
import { take } from './backlog.ts';
import { change, isBusy, isFree, type Job, jobsIn, type Lanes, laneIn, type SessionJob } from './lanes.ts';
import {
  endJob,
  leave,
  newSession,
  noteHints,
  type Outcome,
  type Session,
  type Start,
  startPass,
  startSlowJobs,
} from './session-schedule.ts';

/** Leaves time to commit within the 3 s that a shutdown is given. */
const SHUTDOWN_READING = 2 * SECOND;
const PUSH = { afterCommit: 3 * MINUTE, firstRetry: 30 * SECOND };
/** Early enough for a run that is always cut off. */
const TIDY = { first: 5 * SECOND, every: 10 * MINUTE };

/** No reading goes on after `until`. A hurry that turns out to be no shutdown ends by itself. */
export type Phase =
  | { is: 'running' }
  | { is: 'hurrying'; until: number }
  | { is: 'finishing'; until: number; isCutOff: boolean }
  | { is: 'stopped' };

export interface State {
  phase: Phase;
  sessions: Map<string, Session>;
  lanes: Lanes;
  /** Unset without a remote. */
  push?: { ids: string[]; retryAfter: number };
}

export type Event =
  | { is: 'tick' }
  /** All sessions that the run looks after. */
  | { is: 'sessions'; open: string[]; left: string[] }
  | { is: 'hints'; id: string; paths: string[] }
  | { is: 'marker gone'; id: string }
  /** `cpu` is what the whole process used meanwhile. */
  | { is: 'job ended'; job: Job; outcome: Outcome; cpu: number }
  | { is: 'hurry' }
  | { is: 'claude ended'; isCutOff: boolean }
  | { is: 'stop' };

export interface Step {
  state: State;
  /** Whether to tell the jobs that were running to stop. What they have read is still committed. */
  interrupts: boolean;
  jobs: Job[];
}

export function initialState(now: number, hasRemote: boolean): State {
  const lanes: Lanes = new Map();
  change(lanes, 'tidy', { freeAt: now + TIDY.first });
  const push = hasRemote ? { ids: [], retryAfter: PUSH.firstRetry } : undefined;
  return { phase: { is: 'running' }, sessions: new Map(), lanes, push };
}

export function step(before: State, event: Event, now: number): Step {
  const state = copyOf(before);
  apply(state, event, now);
  const jobs = startDueJobs(state, now);
  const { phase } = state;
  const hasBegun = phase.is !== before.phase.is && (phase.is === 'hurrying' || phase.is === 'finishing');
  return { state, jobs, interrupts: hasBegun || isPastDeadline(state, now) };
}

/** A job that starts now only records what it has to leave out. */
export const isPastDeadline = ({ phase }: State, now: number): boolean => 'until' in phase && now >= phase.until;

function copyOf(state: State): State {
  const copy = (session: Session): Session => ({
    ...session,
    lanes: new Map(session.lanes),
    backlog: new Map(session.backlog),
  });
  const sessions = new Map([...state.sessions].map(([id, session]) => [id, copy(session)]));
  return { ...state, sessions, lanes: new Map(state.lanes) };
}

function apply(state: State, event: Event, now: number): void {
  if (state.phase.is === 'hurrying' && now > state.phase.until + SHUTDOWN_READING) state.phase = { is: 'running' };
  const session = 'id' in event ? state.sessions.get(event.id) : undefined;
  if (event.is === 'sessions') keepSessions(state, event, now);
  else if (event.is === 'hints' && session) noteHints(session, event.paths, now);
  else if (event.is === 'marker gone' && session) change(session.lanes, 'pass', { freeAt: now });
  else if (event.is === 'job ended') jobEnded(state, event, now);
  else if (event.is === 'hurry') hurry(state, now);
  else if (event.is === 'claude ended') finish(state, event.isCutOff, now);
  else if (event.is === 'stop' && state.phase.is === 'finishing') state.phase = { ...state.phase, until: now };
}

function keepSessions({ sessions }: State, { open, left }: { open: string[]; left: string[] }, now: number): void {
  const kept = new Set([...open, ...left]);
  for (const [id, { lanes }] of sessions) if (!kept.has(id) && jobsIn(lanes).length === 0) sessions.delete(id);
  for (const id of kept) {
    const session = sessions.get(id) ?? newSession(now);
    sessions.set(id, session);
    if (open.includes(id) && session.standing !== 'closed') session.standing = 'open';
    else if (session.standing === 'open') leave(session, now);
  }
}

function jobEnded(state: State, { job, outcome, cpu }: Extract<Event, { is: 'job ended' }>, now: number): void {
  if (job.kind === 'tidy') change(state.lanes, 'tidy', { job: undefined, freeAt: now + TIDY.every });
  else if (job.kind === 'push') pushEnded(state, job.ids, outcome.isDone, now);
  else sessionJobEnded(state, job, outcome, now, cpu);
}

function sessionJobEnded(state: State, job: SessionJob, outcome: Outcome, now: number, cpu: number): void {
  const { lanes, push, phase } = state;
  const session = state.sessions.get(job.id) as Session;
  endJob(session, job, outcome, now, cpu);
  // A pass that the hurry interrupted is followed by one that it gives time to.
  if (phase.is === 'hurrying' && laneIn(session.lanes, 'pass').startedAt < phase.until - SHUTDOWN_READING)
    change(session.lanes, 'pass', { freeAt: now });
  if (!push || !outcome.hasCommitted || push.ids.includes(job.id)) return;
  if (push.ids.length === 0) change(lanes, 'push', { freeAt: now + PUSH.afterCommit });
  state.push = { ...push, ids: [...push.ids, job.id] };
}

function pushEnded(state: State, ids: string[], isDone: boolean, now: number): void {
  const { ids: later = [], retryAfter = 0 } = state.push ?? {};
  change(state.lanes, 'push', { job: undefined, ...(!isDone && { freeAt: now + retryAfter }) });
  state.push = isDone
    ? { ids: later, retryAfter: PUSH.firstRetry }
    : { ids: [...new Set([...ids, ...later])], retryAfter: Math.min(2 * retryAfter, PUSH.afterCommit) };
}

function hurry(state: State, now: number): void {
  const { phase } = state;
  const until = now + SHUTDOWN_READING;
  if (phase.is === 'finishing') state.phase = { ...phase, until: Math.min(phase.until, until) };
  if (phase.is !== 'running' && !(phase.is === 'hurrying' && now >= phase.until)) return;
  state.phase = { is: 'hurrying', until };
  for (const { lanes } of state.sessions.values()) change(lanes, 'pass', { freeAt: now });
}

function finish(state: State, isCutOff: boolean, now: number): void {
  const { phase } = state;
  // Claude may have taken longer to end than the shutdown's checkpoint was given.
  const until = phase.is === 'hurrying' ? Math.max(phase.until, now + SHUTDOWN_READING / 2) : Number.POSITIVE_INFINITY;
  state.phase = { is: 'finishing', until, isCutOff };
  for (const { lanes } of state.sessions.values()) change(lanes, 'look', { freeAt: now });
}

function startDueJobs(state: State, now: number): Job[] {
  const { phase, sessions, lanes, push } = state;
  const jobs: Job[] = [];
  const begin = (within: Lanes, job: Job): void => {
    change(within, job.lane, { job, startedAt: now });
    jobs.push(job);
  };
  for (const [id, session] of sessions) {
    const start: Start = (kind, taken = [], lane = kind) => begin(session.lanes, { kind, id, lane, taken });
    if (phase.is === 'finishing') startLastJob(session, phase.isCutOff || now >= phase.until, now, start);
    if (phase.is === 'running') startSlowJobs(session, now, start);
    if (phase.is === 'running' || (phase.is === 'hurrying' && now < phase.until)) startPass(session, now, start);
  }
  if (phase.is === 'running' && sessions.size > 0 && isFree(lanes, 'tidy', now))
    begin(lanes, { kind: 'tidy', lane: 'tidy' });
  if (phase.is === 'running' && push?.ids.length && isFree(lanes, 'push', now)) {
    begin(lanes, { kind: 'push', lane: 'push', ids: push.ids });
    state.push = { ...push, ids: [] };
  }
  const isIdle = !isBusy(lanes, 'tidy') && [...sessions.values()].every((other) => jobsIn(other.lanes).length === 0);
  if (phase.is === 'finishing' && isIdle) state.phase = { is: 'stopped' };
  return jobs;
}

/** After a signal, the machine may be going down, and thinning a large session takes seconds. */
function startLastJob(session: Session, isShortOfTime: boolean, now: number, start: Start): void {
  const { standing, lanes, backlog, needsThinning } = session;
  if (jobsIn(lanes).length > 0) return;
  if (standing === 'open' || standing === 'left')
    start(
      'last save',
      take(backlog, () => true),
    );
  else if (standing === 'retired' && now >= laneIn(lanes, 'look').freeAt) start('look');
  else if (needsThinning && !isShortOfTime) start('thin');
}
