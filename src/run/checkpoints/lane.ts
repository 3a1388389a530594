import { SECOND } from '../../base/units.ts';

export const SHORTEST_WAIT = 2 * SECOND;
const CORE_SHARE = 0.075;
/** Processor time that may be spent ahead, so that one large save does not delay the next small one. */
const CREDIT = SECOND;

/** Runs one kind of slow work, a job at a time, and spaces the jobs by what they cost. */
export class Lane {
  job: Promise<void> | undefined;
  /** The rest after the last job. */
  wait = 0;
  private debt = 0;
  private endedAt = 0;

  get isFree(): boolean {
    return !this.job && performance.now() >= this.endedAt + this.wait;
  }

  /** `work` must not reject. */
  start(work: () => Promise<void>): void {
    const [startedAt, usage] = [performance.now(), process.cpuUsage()];
    this.job = work().finally(() => {
      const { user, system } = process.cpuUsage(usage);
      const now = performance.now();
      // Other lanes run meanwhile, so the process's time only bounds the job's.
      this.rest(now, Math.min((user + system) / 1000, 2 * (now - startedAt)));
      this.job = undefined;
    });
  }

  /** Sets the wait after a job that ended at `now` and used `cpu`, all in milliseconds. */
  rest(now: number, cpu: number): number {
    this.debt = Math.max(0, this.debt - (now - this.endedAt) * CORE_SHARE) + cpu;
    this.endedAt = now;
    this.wait = Math.max(SHORTEST_WAIT, (this.debt - CREDIT) / CORE_SHARE);
    return this.wait;
  }
}
