// When each job of one session is due. These steps change the copy that `step` hands them, and have no other effect.
import { groupBy } from '../../base/lists.ts';
import { MINUTE, MiB, SECOND } from '../../base/units.ts';
import type { Deferred } from '../../snapshot/save/request.ts';
import { liesIn } from '../../snapshot/scope.ts';
import { type Backlog, enter, MOST_HINTS, pathsThatAre, take, type Work } from './backlog.ts';
import { change, isBusy, isFree, jobsIn, type Lanes, laneIn, rest, type SessionJob, SHORTEST_WAIT } from './lanes.ts';

export const LARGE_BYTES = 8 * MiB;
/** Between whole scans of the trees. With events they only catch what was missed, and are kept near 1% of a core. */
const SCAN_EVERY = { withoutEvents: 22 * SECOND, withEvents: MINUTE, perEntry: 3 };
/** Slows the quick pass only where a top folder itself holds a great many files. */
const WAIT_PER_ENTRY = 0.125;
const RETIRE = { afterQuiet: 10 * SECOND, askAgainAfter: MINUTE, lookEvery: MINUTE };

export interface Session {
  /**
   * `open`: claude is in it. `left`: claude has moved on, and it is saved as before until it is quiet.
   * `retired`: it has had its last save, and gets only a rare look. `closed`: the run is over, and so is its last save.
   */
  standing: 'open' | 'left' | 'retired' | 'closed';
  lanes: Lanes;
  backlog: Backlog;
  /** Folders too large for the quick pass. */
  trees: Set<string>;
  /** Whether events report every change in the trees. */
  hasEvents: boolean;
  scanAt: number;
  /** When the last good quick pass began. */
  passedAt: number;
  /** How much longer than usual the wait between quick passes is. */
  extraWait: number;
  /** The wipe that awaits healing, and when it will have been quiet for long enough. */
  wipe?: { key: string; healAt: number };
  needsThinning: boolean;
}

/** What came of a job. */
export interface Outcome {
  /** False if it failed, was stopped, or found that its time had not come. */
  isDone: boolean;
  hasCommitted?: boolean;
  hasFoundWork?: boolean;
  needsThinning?: boolean;
  scanned?: number;
  trees?: string[];
  deferred?: Deferred[];
  unsettled?: string[];
  hasEvents?: boolean;
  /** The key changes for as long as the sweep goes on. */
  wipe?: { key: string; quietFor: number };
}

export type Start = (kind: SessionJob['kind'], taken?: SessionJob['taken'], lane?: string) => void;

export function newSession(now: number): Session {
  const lanes: Lanes = new Map();
  change(lanes, 'pass', { freeAt: now + SHORTEST_WAIT });
  const noTrees = { trees: new Set<string>(), hasEvents: true, scanAt: 0 };
  return { standing: 'open', lanes, backlog: new Map(), ...noTrees, passedAt: -1, extraWait: 0, needsThinning: false };
}

export function leave(session: Session, now: number): void {
  session.standing = 'left';
  change(session.lanes, 'retire', { freeAt: now + RETIRE.afterQuiet });
}

/** All that awaits a slow job or is being read by one. */
export const unsavedIn = ({ backlog, lanes }: Session): [string, Work][] => [
  ...backlog,
  ...jobsIn(lanes).flatMap((job) => ('taken' in job ? job.taken : [])),
];

/** How long a change can go unseen, beyond the usual wait. */
export function maxUnseenMs(session: Session): number {
  const isInSight = session.trees.size === 0 || (session.hasEvents && !isBehind(session));
  return session.extraWait + (isInSight ? 0 : SCAN_EVERY.withoutEvents);
}

const isBehind = ({ backlog }: Session): boolean => pathsThatAre(backlog, 'behind', 'vanished').length > 0;

export function noteHints(session: Session, paths: string[], now: number): void {
  const { backlog, trees } = session;
  for (const path of paths) if (liesIn(trees, path)) enter(backlog, path, { is: 'hinted', at: now });
  if (pathsThatAre(backlog, 'hinted').length <= MOST_HINTS) return;
  take(backlog, ({ is }) => is === 'hinted');
  for (const tree of trees) enter(backlog, tree, { is: 'behind' });
}

export function startPass({ standing, lanes }: Session, now: number, start: Start): void {
  if (standing !== 'retired' && isFree(lanes, 'pass', now) && !isBusy(lanes, 'retire')) start('pass');
}

export function startSlowJobs(session: Session, now: number, start: Start): void {
  const { standing, lanes } = session;
  const isIdle = session.backlog.size === 0 && jobsIn(lanes).length === 0;
  if (standing === 'left' && isIdle && isFree(lanes, 'retire', now)) start('retire');
  else if (standing === 'retired' && isFree(lanes, 'look', now)) start('look');
  else if (standing !== 'retired' && !isBusy(lanes, 'retire')) startUpkeep(session, now, start);
}

function startUpkeep(session: Session, now: number, start: Start): void {
  const { standing, lanes, wipe } = session;
  // A pass after the quiet time has shown that the sweep is over.
  if (standing === 'open' && wipe && laneIn(lanes, 'pass').startedAt >= wipe.healAt && !isBusy(lanes, 'pass', 'heal')) {
    session.wipe = { ...wipe, healAt: Number.POSITIVE_INFINITY };
    start('heal');
  }
  startFileJobs(session, now, start);
  // Each of these can hold a large tree's whole listing in memory.
  if (!isBusy(lanes, 'scan', 'hints')) startTreeJob(session, now, start);
  if (session.needsThinning && isFree(lanes, 'thin', now) && !isBusy(lanes, 'scan', 'hints')) start('thin');
}

/** Files of a like size share a lane. */
function startFileJobs({ backlog, lanes }: Session, now: number, start: Start): void {
  const laneOf = ([, work]: [string, Work]): string | undefined =>
    work.is === 'large' ? `files ${Math.ceil(Math.log2(Math.max(1, work.unit.size / LARGE_BYTES)) / 3)}` : undefined;
  for (const [lane, taken] of groupBy(backlog, laneOf)) {
    if (!lane || !isFree(lanes, lane, now)) continue;
    for (const [path] of taken) backlog.delete(path);
    start('files', taken, lane);
  }
}

/** Hints have a lane of their own, or one busy file would use up every turn that a scan is waiting for. */
function startTreeJob(session: Session, now: number, start: Start): void {
  const { backlog, lanes, trees, passedAt, scanAt } = session;
  const isScanDue = isBehind(session) ? isFree(lanes, 'scan', now) || now >= scanAt : trees.size > 0 && now >= scanAt;
  // Hints wait for a quick pass, which saves what has moved out of a tree before the tree is seen to lack it.
  const isDueHint = (work: Work): boolean => work.is === 'hinted' && work.at <= passedAt;
  if (isScanDue)
    start(
      'scan',
      take(backlog, ({ is }) => is !== 'large'),
    );
  else if (isFree(lanes, 'hints', now) && [...backlog.values()].some(isDueHint))
    start('hints', take(backlog, isDueHint));
}

export function endJob(session: Session, job: SessionJob, outcome: Outcome, now: number, cpu: number): void {
  const { lanes, backlog } = session;
  const { startedAt } = laneIn(lanes, job.lane);
  rest(lanes, job.lane, now, cpu);
  session.needsThinning = (session.needsThinning && job.kind !== 'thin') || (outcome.needsThinning ?? false);
  session.hasEvents = outcome.hasEvents ?? session.hasEvents;
  if (!outcome.isDone)
    for (const [path, work] of job.taken) enter(backlog, path, work.is === 'hinted' ? { ...work, at: now } : work);
  if (outcome.hasFoundWork && (session.standing === 'left' || session.standing === 'retired')) leave(session, now);
  if (session.standing !== 'retired') {
    for (const unit of outcome.deferred ?? []) enter(backlog, unit.paths[0] as string, { is: 'large', unit });
    noteHints(session, outcome.unsettled ?? [], now);
  }

  if (job.kind === 'pass') endPass(session, outcome, startedAt, now);
  else if (job.kind === 'scan') session.scanAt = nextScanAt(session, outcome, startedAt, now);
  else if (job.kind === 'hints') change(lanes, 'hints', { freeAt: now + 2 * (now - startedAt) });
  else if (job.kind === 'retire') endRetire(session, outcome, now);
  else if (job.kind === 'look') change(lanes, 'look', { freeAt: now + RETIRE.lookEvery });
  else if (job.kind === 'last save') session.standing = 'closed';
  if (maxUnseenMs(session) > session.extraWait)
    session.scanAt = Math.min(session.scanAt, now + SCAN_EVERY.withoutEvents);
}

function endPass(session: Session, { isDone, trees = [], scanned = 0, wipe }: Outcome, startedAt: number, now: number) {
  if (isDone) {
    const met = new Set(trees);
    for (const tree of session.trees) if (!met.has(tree)) session.backlog.set(tree, { is: 'vanished' });
    for (const tree of met) if (!session.trees.has(tree)) session.backlog.set(tree, { is: 'behind' });
    session.trees = met;
    session.passedAt = startedAt;
    session.extraWait = Math.max(0, scanned * WAIT_PER_ENTRY - SHORTEST_WAIT);
  }
  if (wipe?.key !== session.wipe?.key) session.wipe = wipe && { key: wipe.key, healAt: now + wipe.quietFor };
  const healAt = session.wipe && session.wipe.healAt > startedAt ? session.wipe.healAt : Number.POSITIVE_INFINITY;
  change(session.lanes, 'pass', { freeAt: Math.min(now + SHORTEST_WAIT + session.extraWait, healAt) });
}

function nextScanAt(session: Session, { isDone, scanned = 0 }: Outcome, startedAt: number, now: number): number {
  const isInSight = isDone && session.hasEvents && !isBehind(session);
  const wait = isInSight ? Math.max(SCAN_EVERY.withEvents, scanned * SCAN_EVERY.perEntry) : SCAN_EVERY.withoutEvents;
  return Math.max(startedAt + wait, now + wait / 2);
}

function endRetire(session: Session, { isDone }: Outcome, now: number): void {
  change(session.lanes, 'retire', { freeAt: now + RETIRE.askAgainAfter });
  if (!isDone) return;
  // Its watches are gone, so if it comes back, its trees are found and scanned afresh.
  session.trees = new Set();
  session.backlog.clear();
  change(session.lanes, 'look', { freeAt: now + RETIRE.lookEvery });
  if (session.standing === 'left') session.standing = 'retired';
}
