import { EventEmitter, once } from 'node:events';
import { clock } from '../../base/clock.ts';
import type { Progress } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import type { Briefing, ToHost, ToWrapper } from '../host-process.ts';
import type { Print } from '../notifier.ts';

const PROGRESS_EVERY_MS = 100;

/** The host's end of the pipe to its wrapper. A run may have no wrapper, or lose it. A pipe still works on a full disk. */
export class WrapperLink extends EventEmitter<{ change: []; hurry: []; stop: []; gone: [] }> {
  briefing: Briefing | undefined;
  readonly firstBriefing: Promise<Briefing | undefined>;
  private readonly launch = new AbortController();
  private sending: Promise<unknown> | undefined;

  constructor() {
    super();
    this.firstBriefing = new Promise((resolve) => {
      if (this.isThere) this.once('change', () => resolve(this.briefing));
      else resolve(undefined);
    });
    process.on('message', (message: ToHost) => {
      if (typeof message === 'string') return void this.emit(message);
      this.briefing = message;
      if (message.claudePid) this.launch.abort();
      this.emit('change');
    });
    process.on('disconnect', () => {
      this.emit('gone');
      this.emit('change');
    });
  }

  get isThere(): boolean {
    return process.connected === true;
  }

  /** Fires once claude has been started. */
  get launched(): AbortSignal {
    return this.launch.signal;
  }

  async nextChange(): Promise<void> {
    await once(this, 'change');
  }

  send(message: ToWrapper): void {
    if (this.isThere) this.sending = new Promise((resolve) => process.send?.(message, resolve));
  }

  async flush(): Promise<void> {
    await this.sending;
  }

  readonly print: Print = (...line) => {
    if (this.isThere) this.send({ is: 'line', line });
    else if (line[0] !== 'warning') log(line[1]); // a warning is in the log already
  };

  readonly progress = (label: string): Progress => {
    let nextAt = 0;
    return (done, total) => {
      if (total === 0 || clock.steady() < nextAt) return;
      nextAt = clock.steady() + PROGRESS_EVERY_MS;
      this.send({ is: 'progress', label, done, total });
    };
  };
}
