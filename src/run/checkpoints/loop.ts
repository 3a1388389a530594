import { messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { log } from '../../base/log.ts';
import { releaseMemory } from '../../base/memory.ts';
import { MiB, SECOND } from '../../base/units.ts';
import { findTranscript } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { markWatched } from '../../session/running.ts';
import { holdToRoot } from '../../store/root.ts';
import type { Run } from '../journal.ts';
import { SHORTEST_WAIT } from './lane.ts';
import type { SessionSaver } from './session-saver.ts';

/** A session whose folders this run keeps. One that is not its own is a fork's parent, or holds its task output. */
export interface KeptSession {
  id: string;
  folders: string[];
  cwd?: string;
  isOwn: boolean;
}

export interface SessionSource {
  poll(): Promise<void>;
  /** The current session first. */
  sessions(isFinal: boolean): KeptSession[];
  afterCommit?(id: string): void;
}

const TICK_MS = 200;
/** Slows the quick pass only where a top folder itself holds a great many files. */
const WAIT_PER_ENTRY = 0.125;
/** Leaves time to commit within the 3 s that a shutdown is given. */
const SHUTDOWN_READING_MS = 2000;
const RELEASE = { afterBytes: 4 * MiB, afterQuiet: 9 * SECOND };

const now = (): number => process.uptime() * SECOND;

/** The checkpoint loop of one claude. Its host is the wrapper, or a watcher that a hook started. */
export class CheckpointLoop {
  readonly context: Context;
  readonly run: Run;
  extraWait = 0;
  private readonly source: SessionSource;
  private readonly savers = new Map<string, SessionSaver>();
  private releaseTimer: NodeJS.Timeout | undefined;
  private timer: NodeJS.Timeout | undefined;
  private stopper = new AbortController();
  private passing: Promise<void> | undefined;
  private polling: Promise<void> | undefined;
  private dueAt = now() + SHORTEST_WAIT;
  /** Set while the machine may be going down. */
  private deadline: number | undefined;
  private isFinishing = false;
  private isStopped = false;

  constructor(context: Context, run: Run, source: SessionSource) {
    this.context = context;
    this.run = run;
    this.source = source;
    holdToRoot(context.store);
  }

  get signal(): AbortSignal {
    return this.stopper.signal;
  }

  start(): void {
    // Loading the saving code while claude starts up takes it off the exit.
    setTimeout(() => logged(import('./session-saver.ts').then(({ warmUp }) => warmUp())), TICK_MS).unref();
    this.timer = setInterval(() => this.tick(), TICK_MS);
  }

  /** On SIGTERM or SIGHUP. Whatever is deep in a large file stops, so that small files come first. */
  hurry(): void {
    if (this.deadline !== undefined && now() < this.deadline) return;
    this.deadline = now() + SHUTDOWN_READING_MS;
    // The exit save takes small files first, and must be the one that says what was left out.
    if (this.isFinishing) return void setTimeout(() => this.stop(), SHUTDOWN_READING_MS).unref();
    this.startOver(SHUTDOWN_READING_MS);
    this.queuePass();
  }

  /** On Ctrl-C during the exit save. What has been read is still committed. */
  stop(): void {
    this.isStopped = true;
    this.stopper.abort();
  }

  /** The exit save. Returns the sessions that were looked after, the current one first. */
  async finish({ isCutOff, onProgress }: { isCutOff: boolean; onProgress?: Progress }): Promise<SessionSaver[]> {
    this.isFinishing = true;
    clearInterval(this.timer);
    await this.polling;
    await logged(this.source.poll());
    while (this.passing) await this.passing;
    // Claude may have taken longer to end than the shutdown's checkpoint was given.
    const left = this.deadline && Math.max(this.deadline - now(), SHUTDOWN_READING_MS / 2);
    if (!this.isStopped && (left || this.savers.size > 0)) this.startOver(left);
    for (const saver of this.savers.values()) await saver.prepareExit();
    return this.forEachSession(true, (saver) => saver.saveAtExit(isCutOff, onProgress));
  }

  afterCommit(id: string, addedBytes: number): void {
    this.source.afterCommit?.(id);
    if (addedBytes < RELEASE.afterBytes) return;
    clearTimeout(this.releaseTimer);
    this.releaseTimer = setTimeout(releaseMemory, RELEASE.afterQuiet).unref();
  }

  private tick(): void {
    this.polling ??= logged(this.source.poll()).finally(() => {
      this.polling = undefined;
    });
    // A shutdown that did not happen after all must not leave all later work stopped.
    if (this.deadline !== undefined && now() > this.deadline + SHUTDOWN_READING_MS) {
      this.deadline = undefined;
      this.startOver();
    }
    const savers = [...this.savers.values()];
    if (this.signal.aborted) return;
    if (!this.passing && (now() >= this.dueAt || savers.some((saver) => saver.isPassUrgent()))) this.queuePass();
    if (this.deadline === undefined) for (const saver of savers) saver.startSlowWork();
  }

  /** Stops all that is being read. What starts from now on is stopped after `limit`, if that is given. */
  private startOver(limit?: number): void {
    const stopper = new AbortController();
    this.stopper.abort();
    this.stopper = stopper;
    if (limit !== undefined) setTimeout(() => stopper.abort(), limit).unref();
  }

  private queuePass(): void {
    const passing = logged(Promise.resolve(this.passing).then(() => this.quickPass())).finally(() => {
      if (this.passing === passing) this.passing = undefined;
    });
    this.passing = passing;
  }

  private async quickPass(): Promise<void> {
    try {
      const savers = await this.forEachSession(false, (saver) => saver.saveQuickly());
      this.extraWait = Math.max(0, sum(savers, ({ result }) => result?.scanned ?? 0) * WAIT_PER_ENTRY - SHORTEST_WAIT);
      for (const saver of this.deadline === undefined ? savers : []) {
        await saver.healIfDue();
        await saver.healConversation();
      }
    } finally {
      this.dueAt = now() + SHORTEST_WAIT + this.extraWait;
    }
  }

  private async forEachSession(
    isFinal: boolean,
    save: (saver: SessionSaver) => Promise<void>,
  ): Promise<SessionSaver[]> {
    const sessions = new Map(this.source.sessions(isFinal).map((session) => [session.id, session]));
    const savers: SessionSaver[] = [];
    for (const [id, session] of sessions) {
      const saver = this.savers.get(id) ?? new (await import('./session-saver.ts')).SessionSaver(this, session);
      if (!isFinal && session.isOwn) markWatched(this.context, id);
      saver.session = session;
      this.savers.set(id, saver);
      savers.push(saver);
      await save(saver);
      // Under `-p -c`, task output goes to a random id that has no conversation of its own.
      for (const used of saver.memory.metadata?.uses ?? []) {
        if (!sessions.has(used) && !findTranscript(this.context.configDir, used))
          sessions.set(used, { id: used, folders: [], isOwn: false });
      }
    }
    return savers;
  }
}

const logged = (work: Promise<void>): Promise<void> =>
  work.catch((error) => log(`checkpoint loop: ${messageOf(error)}`));
