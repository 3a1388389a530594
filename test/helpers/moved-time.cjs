// Makes a process live by a test's clock. `clock.js` uses it in the test process, and preloads it into children.
// A clock is a list of steps, `{ at, offset, boot }`: from the real time `at` on, it is `offset` ms ahead.
const fs = require('node:fs');
const os = require('node:os');

const realNow = Date.now;
const BOOT_ID = '/proc/sys/kernel/random/boot_id';
const TIMER_POLL_MS = 20;
const LONGEST_TICK_MS = 11;

function stepAfter(steps, ms, boot) {
  const step = { at: realNow() + 1, offset: (steps.at(-1)?.offset ?? 0) + Math.round(ms), boot };
  // File times lag by up to a tick, and must fall after the step.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, LONGEST_TICK_MS + 1);
  return step;
}

/** The time of day, the times that the system gives files, and the boot. Returns a function that undoes it. */
function moveTime(stepsNow) {
  const offsetAt = (time) => stepsNow().findLast(({ at }) => at <= time)?.offset ?? 0;
  const lastBoot = () => stepsNow().findLast(({ boot }) => boot);
  const originals = [];
  const replace = (object, name, wrap) => {
    originals.push([object, name, object[name]]);
    object[name] = wrap(object[name]);
  };
  const moveStats = (stats) => {
    if (typeof stats?.ctimeMs !== 'number') return stats;
    // An mtime that is later than the ctime was set by a program, which already went by this clock.
    if (stats.mtimeMs <= stats.ctimeMs) stats.mtimeMs += offsetAt(stats.mtimeMs);
    for (const name of ['ctimeMs', 'birthtimeMs']) stats[name] += offsetAt(stats[name]);
    return stats;
  };
  replace(Date, 'now', () => () => realNow() + offsetAt(Number.POSITIVE_INFINITY));
  for (const name of ['statSync', 'lstatSync', 'fstatSync']) {
    replace(fs, name, (stat) => {
      return (...args) => moveStats(stat(...args));
    });
  }
  replace(os, 'uptime', (uptime) => () => {
    const booted = lastBoot();
    return booted ? (Date.now() - booted.at - booted.offset + 1) / 1000 : uptime() + (Date.now() - realNow()) / 1000;
  });
  replace(fs, 'readFileSync', (read) => (file, options) => {
    if (file !== BOOT_ID || !lastBoot()) return read(file, options);
    return options ? `${lastBoot().boot}\n` : Buffer.from(`${lastBoot().boot}\n`);
  });
  return () => {
    for (const [object, name, original] of originals) object[name] = original;
  };
}

/** A timer fires as soon as the clock has been moved past it. */
function moveTimers(offsetNow) {
  const real = { setTimeout, setInterval, clearTimeout };
  const pending = new Map();
  const start = (repeats, callback, delay = 0, ...args) => {
    const wind = () => pending.set(timer, { due: performance.now() + delay, offset: offsetNow(), fire });
    const fire = () => {
      if (!pending.delete(timer)) return;
      if (repeats) wind();
      else timer.unref();
      callback(...args);
    };
    const timer = (repeats ? real.setInterval : real.setTimeout)(fire, delay);
    const { refresh } = timer;
    timer.refresh = () => wind() && refresh.call(timer);
    wind();
    return timer;
  };
  globalThis.setTimeout = (...args) => start(false, ...args);
  globalThis.setInterval = (...args) => start(true, ...args);
  globalThis.clearTimeout = globalThis.clearInterval = (timer) => {
    pending.delete(timer);
    real.clearTimeout(timer);
  };
  const fireOverdue = () => {
    const overdue = [...pending.values()].filter(({ due, offset }) => offset < offsetNow() && due <= performance.now());
    for (const { fire } of overdue.sort((a, b) => a.due - b.due)) fire();
  };
  real.setInterval(fireOverdue, TIMER_POLL_MS).unref();
}

/** Follows the file to which a test appends its steps, one to a line. */
function follow(file) {
  const { statSync, readFileSync } = fs;
  let known = { size: 0, steps: [] };
  const stepsNow = () => {
    const size = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    if (size > known.size) {
      const lines = readFileSync(file, 'utf8').split('\n').slice(0, -1);
      known = { size, steps: lines.map((line) => JSON.parse(line)) };
    }
    return known.steps;
  };
  const offsetNow = () => stepsNow().at(-1)?.offset ?? 0;
  const [steady, offsetAtStart] = [performance.now.bind(performance), offsetNow()];
  performance.now = () => steady() + offsetNow() - offsetAtStart;
  moveTime(stepsNow);
  moveTimers(offsetNow);
}

if (process.env.TEST_CLOCK) follow(process.env.TEST_CLOCK);

module.exports = { moveTime, realNow, stepAfter };
