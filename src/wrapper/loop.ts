import { messageOf } from '../base/errors.ts';
import { log } from '../base/log.ts';
import { releaseMemory } from '../base/memory.ts';
import type { Progress } from '../base/pace.ts';
import { SECOND, sum } from '../base/units.ts';
import type { Context } from './context.ts';
import type { Keeper, Pass } from './keeper.ts';
import { Pacer } from './pacer.ts';
import type { Run } from './run.ts';
import type { Tracker } from './tracker.ts';

const TICK_MS = 200;
const FIRST_PASS_AFTER = 2 * SECOND;
/** Leaves time to commit within the 3 s that a shutdown is given. */
const SHUTDOWN_READING_MS = 2300;

const COSTLY_PASS_MS = 150;
const RELEASE_AFTER = 9 * SECOND;

const now = (): number => process.uptime() * SECOND;

/** The checkpoint loop of one claude. Its host is the wrapper, or a detached process that a hook started. */
export class Loop {
  private readonly context: Context;
  private readonly run: Run;
  private readonly tracker: Tracker;
  private readonly keepers = new Map<string, Keeper>();
  private readonly pacer = new Pacer();
  private claudePid: number | undefined;
  private releaseTimer: NodeJS.Timeout | undefined;
  private timer: NodeJS.Timeout | undefined;
  private stopper = new AbortController();
  private passing: Promise<void> | undefined;
  private polling: Promise<void> | undefined;
  private dueAt = now() + FIRST_PASS_AFTER;
  private deadline: number | undefined;
  private onProgress: Progress | undefined;

  constructor(context: Context, run: Run, tracker: Tracker) {
    this.context = context;
    this.run = run;
    this.tracker = tracker;
  }

  start(claudePid: number): void {
    this.claudePid = claudePid;
    this.tracker.openInbox(claudePid);
    // Loading the saving code while claude starts up takes it off the exit.
    setTimeout(() => logged(import('./keeper.ts').then(({ warmUp }) => warmUp())), TICK_MS).unref();
    this.timer = setInterval(() => {
      this.polling ??= logged(this.tracker.poll(claudePid)).finally(() => {
        this.polling = undefined;
      });
      if (!this.passing && (now() >= this.dueAt || [...this.keepers.values()].some((keeper) => keeper.needsPassNow())))
        this.queuePass();
    }, TICK_MS);
  }

  /** On SIGTERM or SIGHUP. A pass that is deep in a large file starts over, so that small files come first. */
  hurry(): void {
    if (this.deadline !== undefined && now() < this.deadline) return;
    this.deadline = now() + SHUTDOWN_READING_MS;
    this.stopper.abort();
    this.stopAfter(SHUTDOWN_READING_MS);
    this.queuePass();
  }

  /** On Ctrl-C during the exit save. What has been read is still committed. */
  stop(): void {
    this.stopper.abort();
  }

  /** The exit save. Returns the sessions that were looked after, the current one first. */
  async finish(onProgress?: Progress): Promise<Keeper[]> {
    clearInterval(this.timer);
    this.onProgress = onProgress;
    // Claude took longer to end than the shutdown's checkpoint was given.
    if (this.deadline !== undefined && this.stopper.signal.aborted) this.stopAfter(SHUTDOWN_READING_MS / 2);
    await this.polling;
    if (this.claudePid) await this.tracker.readInbox(this.claudePid);
    while (this.passing) await this.passing;
    const keepers = await this.pass('exit');
    while (this.passing) await this.passing;
    return keepers;
  }

  private stopAfter(ms: number): void {
    const stopper = new AbortController();
    this.stopper = stopper;
    setTimeout(() => stopper.abort(), ms).unref();
  }

  private queuePass(): void {
    const passing = logged(Promise.resolve(this.passing).then(() => this.checkpoint())).finally(() => {
      if (this.passing === passing) this.passing = undefined;
    });
    this.passing = passing;
  }

  private async checkpoint(): Promise<void> {
    const before = process.cpuUsage();
    const total = (of: 'committed' | 'entries'): number => sum([...this.keepers.values()], (keeper) => keeper[of]);
    const committedBefore = total('committed');
    try {
      const keepers = await this.pass('checkpoint');
      if (this.deadline === undefined || now() > this.deadline)
        for (const keeper of keepers) await keeper.healIfDue(this.stopper.signal);
      const home = this.run.all('visit').at(-1)?.home;
      (await import('./calm.ts')).updateCalm(
        this.run,
        keepers[0]?.manifest?.homes.find(({ dir }) => dir === home),
      );
    } finally {
      const { user, system } = process.cpuUsage(before);
      const cpu = (user + system) / 1000;
      const isIdle = total('committed') === committedBefore;
      this.dueAt = now() + this.pacer.waitAfter(now(), cpu, isIdle ? total('entries') : 0);
      if (!isIdle && cpu > COSTLY_PASS_MS) {
        clearTimeout(this.releaseTimer);
        this.releaseTimer = setTimeout(releaseMemory, RELEASE_AFTER).unref();
      }
      // A shutdown that did not happen after all must not leave every later pass stopped.
      if (this.deadline !== undefined && now() > this.deadline + SHUTDOWN_READING_MS) {
        this.deadline = undefined;
        this.stopper = new AbortController();
      }
    }
  }

  private async pass(cause: Pass['cause']): Promise<Keeper[]> {
    const { signal } = this.stopper;
    const visits = this.run.all('visit');
    const isBlind = visits.every(({ source }) => source === 'arguments');
    const ids = new Set([
      ...visits.map(({ id }) => id).reverse(),
      ...(cause === 'exit' || isBlind ? this.tracker.strays() : []),
    ]);
    const keepers: Keeper[] = [];
    for (const id of ids) {
      const [{ Keeper }, { findTranscript }] = await Promise.all([
        import('./keeper.ts'),
        import('../claude/transcripts.ts'),
      ]);
      const keeper = this.keepers.get(id) ?? new Keeper(this.context, this.run, id);
      this.keepers.set(id, keeper);
      keepers.push(keeper);
      await keeper.save({ cause, signal, onProgress: (done, total) => this.onProgress?.(done, total) });
      // Under `-p -c`, task output goes to a random id that has no conversation of its own.
      for (const used of keeper.memory.about?.uses ?? [])
        if (!findTranscript(this.context.configDir, used)) ids.add(used);
    }
    return keepers;
  }
}

const logged = (work: Promise<void>): Promise<void> =>
  work.catch((error) => log(`checkpoint loop: ${messageOf(error)}`));
