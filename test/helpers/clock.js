// Lets time pass at once. A file that is written afterwards is as new as it would really be.
import { afterEach, beforeEach } from 'vitest';
import { clock } from '../../src/base/clock.ts';
import { WEEK } from '../../src/base/units.ts';
import movedTime from './moved-time.cjs';

export { BoxClock } from './box-clock.js';

const { moveTime, stepAfter } = movedTime;

/** Thinning goes by the clock's minutes, hours, days and weeks. After this long they all begin, so none ends mid-test. */
export const untilNextWeek = () => WEEK - (Date.now() % WEEK);

/** For code that the tests of this file call in their own process, one test at a time. Returns `pass(ms)`. */
export function useMovableClock() {
  const { steady } = clock;
  let steps;
  let undo;
  beforeEach(() => {
    steps = [];
    undo = moveTime(() => steps);
    clock.steady = () => steady() + (steps.at(-1)?.offset ?? 0);
  });
  afterEach(() => {
    undo();
    clock.steady = steady;
  });
  return (ms) => {
    if (ms > 0) steps.push(stepAfter(steps, ms));
  };
}
