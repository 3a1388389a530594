import fs from 'node:fs';
import { afterEach, beforeEach } from 'vitest';

const realNow = Date.now;
const LONGEST_TICK_MS = 11;

/**
 * Returns a function that lets time pass at once for the tests of this file. The times that the system gives files
 * follow, so a file that is written afterwards is as new as it would really be.
 */
export function useMovableClock() {
  let steps;
  const offsetAt = (time) => steps.findLast(({ at }) => at <= time).offset;
  const moved = (stats) => {
    if (!stats || typeof stats.ctimeMs !== 'number') return stats;
    if (stats.isDirectory()) stats.mtimeMs += offsetAt(stats.mtimeMs);
    stats.ctimeMs += offsetAt(stats.ctimeMs);
    return stats;
  };
  const real = { lstatSync: fs.lstatSync, fstatSync: fs.fstatSync };
  beforeEach(() => {
    steps = [{ at: Number.NEGATIVE_INFINITY, offset: 0 }];
    Date.now = () => realNow() + steps.at(-1).offset;
    for (const [name, stat] of Object.entries(real)) fs[name] = (...args) => moved(stat(...args));
  });
  afterEach(() => {
    Date.now = realNow;
    Object.assign(fs, real);
  });
  return (ms) => {
    if (ms === 0) return;
    steps.push({ at: realNow() + 1, offset: steps.at(-1).offset + ms });
    // File times lag by up to a tick, and must fall after the step.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LONGEST_TICK_MS + 1);
  };
}
