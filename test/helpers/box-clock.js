import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import movedTime from './moved-time.cjs';
import { until } from './plain-box.js';

const { realNow, stepAfter } = movedTime;

/** For every Node process that a box starts from now on. Those that are running follow it too, timers included. */
export class BoxClock {
  steps = [];

  constructor(box) {
    this.file = path.join(box.dir, 'clock');
    const preload = path.join(box.dir, 'moved-time.cjs');
    fs.copyFileSync(new URL('moved-time.cjs', import.meta.url), preload);
    box.env.TEST_CLOCK = this.file;
    box.env.NODE_OPTIONS = `${box.env.NODE_OPTIONS ?? ''} --require "${preload}"`.trim();
  }

  now() {
    return realNow() + (this.steps.at(-1)?.offset ?? 0);
  }

  pass(ms) {
    this.add(stepAfter(this.steps, ms));
  }

  /** Begins a new boot, `ms` later. Ending the box's processes and wiping its temp folder are up to the test. */
  reboot(ms = 120_000) {
    this.add(stepAfter(this.steps, ms, randomUUID()));
  }

  /** Waits for a condition, and lets `ms` pass each time that it does not hold yet. */
  passUntil(condition, ms = 1000) {
    return until(async () => (await condition()) || this.pass(ms), String(condition));
  }

  add(step) {
    this.steps.push(step);
    fs.appendFileSync(this.file, `${JSON.stringify(step)}\n`);
  }
}
