// Does what the schedule decides, and tells it what happens.
import fs from 'node:fs';
import { clock } from '../../base/clock.ts';
import { bestEffort } from '../../base/errors.ts';
import { SECOND } from '../../base/units.ts';
import { holdToRoot } from '../../store/root.ts';
import type { Hosting } from './hosting.ts';
import type { Job } from './lanes.ts';
import { type Event, initialState, isPastDeadline, type State, step } from './schedule.ts';
import { SessionFinder } from './session-finder.ts';
import type { Outcome, Session } from './session-schedule.ts';
import type { SessionWorker } from './session-worker.ts';
import { pushWhileRunning, tidyUp } from './upkeep.ts';

const TICK_MS = 200;
const FIND_SESSIONS_EVERY = 2 * SECOND;

export class Loop {
  private readonly hosting: Hosting;
  private readonly finder: SessionFinder;
  private readonly workers = new Map<string, SessionWorker>();
  private readonly impatient = new AbortController();
  private state: State;
  private reading = new AbortController();
  private polling: Promise<void> | undefined;
  private found = { visits: 0, at: 0 };
  private onStopped = (): void => {};

  constructor(hosting: Hosting) {
    const { context } = hosting;
    this.hosting = hosting;
    this.finder = new SessionFinder(hosting);
    this.state = initialState(clock.steady(), context.config.remote !== undefined);
    holdToRoot(context.store);
  }

  /** Fires when the user will wait no longer. */
  get impatience(): AbortSignal {
    return this.impatient.signal;
  }

  start(): void {
    setInterval(() => this.tick(), TICK_MS);
    // A prompt waits for its hook, which should not wait for a tick.
    bestEffort(() => fs.watch(this.hosting.run.journal, () => this.poll()).on('error', () => {}));
    this.poll();
  }

  hurry(): void {
    this.handle({ is: 'hurry' });
  }

  stop(): void {
    this.impatient.abort();
    this.handle({ is: 'stop' });
  }

  /** The last saves. Returns the sessions that were looked after, the current one first. */
  async finish(): Promise<SessionWorker[]> {
    await this.polling;
    await this.following(this.finder.poll());
    await this.findSessions();
    await new Promise<void>((resolve) => {
      this.onStopped = resolve;
      this.handle({ is: 'claude ended', isCutOff: this.hosting.ending?.isCutOff ?? false });
      if (this.impatience.aborted) this.stop();
    });
    return (await this.findSessions()).filter(({ id }) => this.state.sessions.has(id));
  }

  private tick(): void {
    this.poll();
    for (const [id, worker] of this.workers) {
      const paths = worker.takeHints();
      if (paths.length > 0) this.handle({ is: 'hints', id, paths });
      if (this.state.sessions.get(id)?.standing === 'open' && worker.healer.hasJustLostMarker())
        this.handle({ is: 'marker gone', id });
    }
    this.handle({ is: 'tick' });
  }

  /** Entering a session and answering a hook happen one at a time, so the agent is told of each restore once. */
  private poll(): void {
    if (this.hosting.ending) return;
    this.polling ??= this.following(this.followClaude()).finally(() => {
      this.polling = undefined;
    });
  }

  private async followClaude(): Promise<void> {
    const { run, notifier } = this.hosting;
    if (run.read().unanswered.size === 0) await this.finder.poll();
    while (run.read().unanswered.size > 0) {
      for (const call of [...run.read().unanswered.values()]) {
        await this.following(this.finder.enterFor(call));
        if (call.event === 'UserPromptSubmit') await notifier.attempt('heal', this.healBeforePrompt());
        run.add('answer', { hook: call.hook });
      }
    }
    const isDue = clock.steady() - this.found.at >= FIND_SESSIONS_EVERY;
    if (isDue || run.read().visits.length !== this.found.visits) await this.findSessions();
  }

  private async following(work: Promise<unknown>): Promise<void> {
    await this.hosting.notifier.attempt('follow claude', work);
  }

  private async healBeforePrompt(): Promise<void> {
    for (const worker of await this.findSessions()) if (worker.session.isOpen) await worker.healer.heal();
  }

  private async findSessions(): Promise<SessionWorker[]> {
    this.found = { visits: this.hosting.run.read().visits.length, at: clock.steady() };
    const find = () => this.finder.sessions((id) => this.workers.get(id)?.uses ?? []);
    // A run with no session, such as `cr mcp list`, never loads the code that saves.
    if (this.workers.size === 0 && find().length === 0) return [];
    const { SessionWorker } = await import('./session-worker.ts');
    const workers = find().map((session) => {
      const { id } = session;
      const worker =
        this.workers.get(id) ?? new SessionWorker(this.hosting, session, () => this.state.sessions.get(id) as Session);
      worker.session = session;
      this.workers.set(id, worker);
      return worker;
    });
    const idsOf = (isOpen: boolean) => workers.filter(({ session }) => session.isOpen === isOpen).map(({ id }) => id);
    this.handle({ is: 'sessions', open: idsOf(true), left: idsOf(false) });
    return workers;
  }

  private handle(event: Event): void {
    const now = clock.steady();
    const { state, jobs, interrupts } = step(this.state, event, now);
    this.state = state;
    if (interrupts) this.reading.abort();
    if (this.reading.signal.aborted && !isPastDeadline(state, now)) this.reading = new AbortController();
    for (const job of jobs) void this.run(job, this.reading.signal);
    if (state.phase.is === 'stopped') this.onStopped();
  }

  private async run(job: Job, signal: AbortSignal): Promise<void> {
    const usage = process.cpuUsage();
    const outcome = (await this.hosting.notifier.attempt(job.kind, this.work(job, signal))) ?? { isDone: false };
    const { user, system } = process.cpuUsage(usage);
    // The transcript may have named task output under another id.
    if (job.kind === 'last save') await this.following(this.findSessions());
    this.handle({ is: 'job ended', job, outcome, cpu: (user + system) / 1000 });
  }

  private work(job: Job, signal: AbortSignal): Promise<Outcome> {
    if (job.kind === 'tidy') return tidyUp(this.hosting, false, signal);
    if (job.kind === 'push') return pushWhileRunning(this.hosting, job.ids);
    return (this.workers.get(job.id) as SessionWorker).work(job, signal);
  }
}
