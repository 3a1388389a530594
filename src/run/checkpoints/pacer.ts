import { SECOND } from '../../base/units.ts';

const SHORTEST_WAIT = 2 * SECOND;
/** Keeps scans that find nothing near 1% of a core. */
const IDLE_WAIT_PER_ENTRY = 1.25;
const CORE_SHARE = 0.075;
/** Processor time that may be spent ahead, so that one large save does not delay the next small one. */
const CREDIT = SECOND;

/** Spaces checkpoints by what they cost. Pure: all times are milliseconds that the caller measures. */
export class Pacer {
  private debt = 0;
  private lastAt = 0;

  /** How long to wait after a pass that used `cpu`. `idleEntries` is how many it looked at, if it found no change. */
  waitAfter(now: number, cpu: number, idleEntries: number): number {
    this.debt = Math.max(0, this.debt - (now - this.lastAt) * CORE_SHARE) + cpu;
    this.lastAt = now;
    return Math.max(SHORTEST_WAIT, idleEntries * IDLE_WAIT_PER_ENTRY, (this.debt - CREDIT) / CORE_SHARE);
  }
}
