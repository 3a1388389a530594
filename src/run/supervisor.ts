import type { ChildProcess } from 'node:child_process';
import { release } from '../base/claim.ts';
import { clock } from '../base/clock.ts';
import { CrError } from '../base/errors.ts';
import { logFile } from '../base/log.ts';
import { ownFolders } from '../base/places.ts';
import { shortId } from '../base/text.ts';
import { localTime, MINUTE, SECOND } from '../base/units.ts';
import type { Exit } from '../claude/metadata.ts';
import { recordFailure } from '../session/failures.ts';
import { type Briefing, PATIENCE, Silence, spawnHost, type ToHost, type ToWrapper } from './host-process.ts';
import type { Run } from './journal.ts';
import type { Reporter } from './launch.ts';
import type { Notifier } from './notifier.ts';

const CHECK_MS = 500;
const PATIENCE_AFTER_CTRL_C = 2 * SECOND;
const MOST_DEATHS_A_MINUTE = 3;

/** The wrapper's hold on its host. It waits for the host only while that shows progress, and replaces one that dies. */
export class Supervisor {
  private readonly run: Run;
  private readonly notifier: Notifier;
  private readonly reporter: Reporter;
  private readonly briefing: Briefing;
  private readonly timer = setInterval(() => this.check(), CHECK_MS);
  private host: ChildProcess | undefined;
  private silence = new Silence();
  private patience = PATIENCE.running;
  private isStalled = false;
  private deaths: number[] = [];
  private refusal: CrError | undefined;
  private endWait = (): void => {};

  constructor(run: Run, notifier: Notifier, reporter: Reporter, briefing: Briefing) {
    this.run = run;
    this.notifier = notifier;
    this.reporter = reporter;
    this.briefing = briefing;
  }

  /** Lets the host restore what the arguments name. Returns the words for claude, or throws if it must not start. */
  async prepare(): Promise<string[]> {
    this.start();
    await this.wait(PATIENCE.launch);
    if (this.refusal) throw this.refusal;
    return this.briefing.words;
  }

  claudeStarted(pid: number): void {
    this.briefing.claudePid = pid;
    if (this.host) this.send(this.briefing);
    else if (this.deaths.length === 0) this.start();
  }

  hurry(): void {
    this.send('hurry');
  }

  stop(): void {
    this.patience = PATIENCE_AFTER_CTRL_C;
    this.send('stop');
  }

  /** Waits for the exit save. */
  async claudeEnded(exit: Exit): Promise<void> {
    this.briefing.exit = exit;
    this.notifier.printUntold();
    if (this.host) this.send(this.briefing);
    else this.start();
    await this.wait(PATIENCE.exit);
    if (this.host) this.tellOfUnsaved('the store or the temp folder does not answer');
  }

  /** A host that is left would have no work, or no hope of finishing it. */
  close(): void {
    clearInterval(this.timer);
    this.host?.removeAllListeners('close').kill('SIGKILL');
  }

  private start(): void {
    this.host = spawnHost(this.run, 'ipc')
      .on('message', (message: ToWrapper) => this.hear(message))
      .on('close', (code, signal) => this.hostEnded(signal ?? code));
    this.silence = new Silence();
    this.send(this.briefing);
  }

  private send(message: ToHost): void {
    this.host?.send?.(message, () => {});
  }

  private async wait(patience: number): Promise<void> {
    this.patience = patience;
    await new Promise<void>((resolve) => {
      this.endWait = resolve;
    });
    this.patience = PATIENCE.running;
  }

  private hear(message: ToWrapper): void {
    this.silence = new Silence();
    this.isStalled = false;
    const { claudePid, exit, hasScreen } = this.briefing;
    if (message.is === 'line' && !(claudePid && !exit && hasScreen)) this.notifier.print(...message.line);
    if (claudePid && !exit) return;
    if (message.is === 'progress') this.reporter.progress(message.label)(message.done, message.total);
    if (exit) return;
    if (message.is === 'ready') this.briefing.words = message.words;
    if (message.is === 'refusal') this.refusal = new CrError(message.message, message.hints, message.exitCode);
    if (message.is === 'ready' || message.is === 'refusal') this.endWait();
  }

  private check(): void {
    if (!this.host || this.silence.measure() < this.patience) return;
    if (!this.isStalled && !this.briefing.exit) this.notifier.tellOfStall(ownFolders());
    this.isStalled = true;
    this.endWait();
  }

  private hostEnded(cause: string | number | null): void {
    this.host = undefined;
    if (cause !== 0) this.replaceHost(cause);
    if (!this.host) this.endWait();
  }

  private replaceHost(cause: string | number | null): void {
    const now = clock.steady();
    this.deaths = [...this.deaths.filter((time) => now - time < MINUTE), now];
    if (this.deaths.length < MOST_DEATHS_A_MINUTE) {
      this.notifier.warn(
        `the process that saves this run ended (${cause}) at ${localTime(clock.now())}, and was replaced`,
      );
      this.start();
    } else {
      // From now on each prompt's hook tries again.
      release(this.run.wrapperFile);
      this.tellOfUnsaved(`the process that saves it keeps ending (${cause}); see ${logFile()}`);
    }
  }

  private tellOfUnsaved(reason: string): void {
    const id = this.run.read().visits.at(-1)?.id;
    if (id) recordFailure(ownFolders(), id, reason);
    const command = id ? `cr save ${shortId(id)}` : 'cr save';
    this.notifier.warn(
      `this run's latest work was NOT saved: ${reason}. Fix that and run \`${command}\` before a reboot`,
    );
  }
}
