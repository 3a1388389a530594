import { messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { releaseMemory } from '../../base/memory.ts';
import { SECOND, sum } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { markWatched } from '../../session/running.ts';
import type { Run } from '../journal.ts';
import type { SessionFinder } from '../session-finder.ts';
import { Pacer } from './pacer.ts';
import type { Pass, SessionSaver } from './session-saver.ts';

const TICK_MS = 200;
const FIRST_PASS_AFTER = 2 * SECOND;
/** Leaves time to commit within the 3 s that a shutdown is given. */
const SHUTDOWN_READING_MS = 2300;

const COSTLY_PASS_MS = 150;
const RELEASE_AFTER = 9 * SECOND;

const now = (): number => process.uptime() * SECOND;

/** The checkpoint loop of one claude. Its host is the wrapper, or a detached process that a hook started. */
export class CheckpointLoop {
  private readonly context: Context;
  private readonly run: Run;
  private readonly finder: SessionFinder;
  private readonly savers = new Map<string, SessionSaver>();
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

  constructor(context: Context, run: Run, finder: SessionFinder) {
    this.context = context;
    this.run = run;
    this.finder = finder;
  }

  start(claudePid: number): void {
    this.claudePid = claudePid;
    this.finder.openInbox(claudePid);
    // Loading the saving code while claude starts up takes it off the exit.
    setTimeout(() => logged(import('./session-saver.ts').then(({ warmUp }) => warmUp())), TICK_MS).unref();
    this.timer = setInterval(() => {
      this.polling ??= logged(this.finder.poll(claudePid)).finally(() => {
        this.polling = undefined;
      });
      if (!this.passing && (now() >= this.dueAt || [...this.savers.values()].some((saver) => saver.needsPassNow())))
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
  async finish(onProgress?: Progress): Promise<SessionSaver[]> {
    clearInterval(this.timer);
    this.onProgress = onProgress;
    // Claude took longer to end than the shutdown's checkpoint was given.
    if (this.deadline !== undefined && this.stopper.signal.aborted) this.stopAfter(SHUTDOWN_READING_MS / 2);
    await this.polling;
    if (this.claudePid) await this.finder.readInbox(this.claudePid);
    while (this.passing) await this.passing;
    const savers = await this.pass('exit');
    while (this.passing) await this.passing;
    return savers;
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
    const total = (of: 'committed' | 'entries'): number => sum([...this.savers.values()], (saver) => saver[of]);
    const committedBefore = total('committed');
    try {
      const savers = await this.pass('checkpoint');
      if (this.deadline === undefined || now() > this.deadline)
        for (const saver of savers) await saver.healIfDue(this.stopper.signal);
      const home = this.run.all('visit').at(-1)?.home;
      (await import('../calm.ts')).updateCalm(
        this.run,
        savers[0]?.manifest?.homes.find(({ dir }) => dir === home),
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

  private async pass(cause: Pass['cause']): Promise<SessionSaver[]> {
    const { signal } = this.stopper;
    const visits = this.run.all('visit');
    for (const { id } of visits) markWatched(this.context, id);
    const isBlind = visits.every(({ source }) => source === 'arguments');
    const ids = new Set([
      ...visits.map(({ id }) => id).reverse(),
      ...(cause === 'exit' || isBlind ? this.finder.strays() : []),
    ]);
    const savers: SessionSaver[] = [];
    for (const id of ids) {
      const [{ SessionSaver }, { findTranscript }] = await Promise.all([
        import('./session-saver.ts'),
        import('../../claude/transcripts.ts'),
      ]);
      const saver = this.savers.get(id) ?? new SessionSaver(this.context, this.run, id);
      this.savers.set(id, saver);
      savers.push(saver);
      await saver.save({ cause, signal, onProgress: (done, total) => this.onProgress?.(done, total) });
      // Under `-p -c`, task output goes to a random id that has no conversation of its own.
      for (const used of saver.memory.about?.uses ?? [])
        if (!findTranscript(this.context.configDir, used)) ids.add(used);
    }
    return savers;
  }
}

const logged = (work: Promise<void>): Promise<void> =>
  work.catch((error) => log(`checkpoint loop: ${messageOf(error)}`));
