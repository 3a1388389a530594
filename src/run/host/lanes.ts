// A lane runs one kind of job, one at a time, so that no large thing delays a small one. Times are in milliseconds.
import { SECOND } from '../../base/units.ts';
import type { Work } from './backlog.ts';

export const SHORTEST_WAIT = 2 * SECOND;
const CORE_SHARE = 0.075;
/** Processor time that may be spent ahead, so that one large save does not delay the next small one. */
const CREDIT = SECOND;

export type SessionJobKind = 'pass' | 'files' | 'scan' | 'hints' | 'heal' | 'thin' | 'retire' | 'look' | 'last save';

export interface SessionJob {
  kind: SessionJobKind;
  id: string;
  lane: string;
  /** What it answers for, by path. That returns to the backlog unless the job is done. */
  taken: [string, Work][];
}

export type Job = SessionJob | { kind: 'tidy'; lane: 'tidy' } | { kind: 'push'; lane: 'push'; ids: string[] };

export interface Lane {
  readonly job?: Job;
  readonly startedAt: number;
  readonly freeAt: number;
  /** Processor time that is yet to be made up for by resting, as of `endedAt`. */
  readonly debt: number;
  readonly endedAt: number;
}

export type Lanes = Map<string, Lane>;

const NEW_LANE: Lane = { startedAt: 0, freeAt: 0, debt: 0, endedAt: 0 };

export const laneIn = (lanes: Lanes, name: string): Lane => lanes.get(name) ?? NEW_LANE;

export const change = (lanes: Lanes, name: string, fields: Partial<Lane>): void =>
  void lanes.set(name, { ...laneIn(lanes, name), ...fields });

export const isBusy = (lanes: Lanes, ...names: string[]): boolean => names.some((name) => laneIn(lanes, name).job);

export const isFree = (lanes: Lanes, name: string, now: number): boolean =>
  !isBusy(lanes, name) && now >= laneIn(lanes, name).freeAt;

export const jobsIn = (lanes: Lanes): Job[] => [...lanes.values()].flatMap(({ job }) => job ?? []);

/** Ends a lane's job, and rests the lane by what the job cost. */
export function rest(lanes: Lanes, name: string, now: number, processCpu: number): void {
  const lane = laneIn(lanes, name);
  // Other lanes run meanwhile, so the process's time only bounds the job's.
  const cpu = Math.min(processCpu, 2 * (now - lane.startedAt));
  const debt = Math.max(0, lane.debt - (now - lane.endedAt) * CORE_SHARE) + cpu;
  const wait = Math.max(SHORTEST_WAIT, (debt - CREDIT) / CORE_SHARE);
  change(lanes, name, { job: undefined, debt, endedAt: now, freeAt: now + wait });
}
