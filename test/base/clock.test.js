import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { clock } from '../../src/base/clock.ts';
import { DAY } from '../../src/base/units.ts';
import { test, until } from '../helpers/box.js';
import { BoxClock, useMovableClock } from '../helpers/clock.js';

const pass = useMovableClock();
const daysBetween = (before, after) => after.map((time, i) => Math.round((time - before[i]) / DAY) + 0);

test('a test moves all three clocks, and the times of the files that it writes afterwards', ({ box }) => {
  const [old, fresh] = ['old', 'fresh'].map((name) => path.join(box.home, name));
  const read = (file) => [clock.now(), clock.steady(), clock.sinceBoot(), fs.lstatSync(file).mtimeMs];
  fs.writeFileSync(old, '');
  const before = read(old);
  pass(3 * DAY);
  fs.writeFileSync(fresh, '');
  expect(daysBetween(before, read(old))).toEqual([3, 3, 3, 0]);
  expect(daysBetween(before, read(fresh))).toEqual([3, 3, 3, 3]);
});

test("a running child follows its box's clock, and its timers fire", async ({ box }) => {
  const boxClock = new BoxClock(box);
  boxClock.reboot();
  const script = `const tell = () => console.log(JSON.stringify([Date.now(), performance.now(), os.uptime() * 1000]));
    setTimeout(tell, ${2 * DAY});
    tell();`;
  const child = box.start(process.execPath, ['-e', script]);
  await until(child.text);
  boxClock.pass(3 * DAY);
  const [before, after] = (await child.done).stdout.trim().split('\n').map(JSON.parse);
  expect(daysBetween(before, after)).toEqual([3, 3, 3]);
  expect(before[2]).toBeLessThan(DAY / 24);
});
