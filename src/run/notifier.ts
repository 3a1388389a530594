import { clock } from '../base/clock.ts';
import { messageOf } from '../base/errors.ts';
import { log } from '../base/log.ts';
import type { Folders } from '../base/places.ts';
import { localTime } from '../base/units.ts';
import { recordFailure } from '../session/failures.ts';
import type { Notice, Run } from './journal.ts';

/** Puts a line on the wrapper's stderr. A remark is shown to scripts too, though it is no warning. */
export type Print = (level: Notice['level'] | 'remark', text: string) => void;

const isAbort = (error: unknown): boolean => error instanceof Error && error.name === 'AbortError';

const STALLED = 'the store, the temp folder or another cr command has stopped answering';

/**
 * The one way to the user and the agent. A notice waits in the journal for the next hook to show it inside claude, and
 * the exit prints it if no hook did. Where claude draws no screen, a warning is printed at once instead.
 */
export class Notifier {
  readonly print: Print;
  printsAtOnce: boolean;
  private readonly run: Run;
  private readonly warned = new Set<string>();

  constructor(run: Run, print: Print = (_, text) => log(text), printsAtOnce = false) {
    this.run = run;
    this.print = print;
    this.printsAtOnce = printsAtOnce;
  }

  tell(...notices: Notice[]): void {
    for (const notice of notices) {
      const warning = notice.level === 'warning' && notice.forUser;
      if (warning && this.warned.has(warning)) continue;
      if (warning) this.warned.add(warning);
      if (warning) log(warning);
      const isPrinted = warning && this.printsAtOnce;
      if (isPrinted) this.print('warning', warning);
      this.run.add('notice', isPrinted ? { ...notice, forUser: undefined } : notice);
    }
  }

  warn(...warnings: string[]): void {
    for (const forUser of warnings) this.tell({ level: 'warning', forUser });
  }

  /** The run goes on after a job that fails, but not in silence. */
  async attempt<T>(job: string, work: Promise<T>): Promise<T | undefined> {
    try {
      return await work;
    } catch (error) {
      if (!isAbort(error)) this.warn(`the job "${job}" failed: ${messageOf(error)}; \`cr setup check\` may say why`);
      return undefined;
    }
  }

  /** For whoever has waited for the host in vain. The failure stays on record until the session is next saved. */
  tellOfStall(folders: Folders): void {
    const { visits, isStalled } = this.run.read();
    const id = visits.at(-1)?.id;
    if (id) recordFailure(folders, id, STALLED);
    if (isStalled && !this.printsAtOnce) return;
    this.run.add('stall', { isOver: false });
    this.warn(`nothing is being saved or restored, as of ${localTime(clock.now())}: ${STALLED}`);
  }

  /** Once claude has ended. */
  printUntold(): void {
    const { untold, visits } = this.run.read();
    for (const { level, forUser, id } of untold) {
      const isOfAnother = id !== undefined && id !== visits.at(-1)?.id;
      if (forUser && (level === 'warning' || !isOfAnother)) this.print(level, forUser);
    }
    this.printsAtOnce = true;
  }
}
