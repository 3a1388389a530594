import { clock } from '../base/clock.ts';
import type { Progress } from '../base/event-loop.ts';
import { formatSize } from '../base/units.ts';
import { isTerminal, STDERR, showProgress } from './output.ts';

const SHOW_AFTER_MS = 500;
const REDRAW_MS = 100;
const BAR_WIDTH = 20;

/** A bar for long work, on a terminal only. Prompt libraries take over stdin for theirs, which the wrapper must not. */
export function progress(label: string): Progress {
  let nextDraw = clock.now() + SHOW_AFTER_MS;
  return (done, total) => {
    if (clock.now() < nextDraw) return;
    nextDraw = clock.now() + REDRAW_MS;
    if (!isTerminal(STDERR) || process.env.TERM === 'dumb') return;
    const bar = '#'.repeat(Math.min(1, done / (total || 1)) * BAR_WIDTH).padEnd(BAR_WIDTH, '-');
    showProgress(`${label} [${bar}] ${formatSize(done)} of ${formatSize(total)} (Ctrl-C stops)`);
  };
}
