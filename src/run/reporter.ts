import type { Progress } from '../base/event-loop.ts';

/** How the wrapper reaches the user, before claude starts and after it ends. Nothing is said twice. */
export interface Reporter {
  warn(message: string): void;
  /** Also shown under `-p`. */
  say(message: string): void;
  /** Shown in an interactive run only. */
  tell(message: string): void;
  progress(label: string): Progress;
}
