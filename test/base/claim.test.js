import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterEach, expect, vi } from 'vitest';
import { claim, claimJointly, release, whoHolds } from '../../src/base/claim.ts';
import { ownPlace } from '../../src/base/process-name.ts';
import { test } from '../helpers/box.js';
import { actAs } from '../helpers/platform.js';

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

function actWithoutProc(platform) {
  if (platform === process.platform) return;
  actAs(platform);
  const read = fs.readFileSync;
  vi.spyOn(fs, 'readFileSync').mockImplementation((file, options) =>
    read(String(file).startsWith('/proc/') ? '/no/such/file' : file, options),
  );
}

const PLATFORMS = [...new Set([process.platform, 'darwin', 'win32'])];
const anHourAgo = (file) => fs.utimesSync(file, new Date(Date.now() - 36e5), new Date(Date.now() - 36e5));

test.for(PLATFORMS)('on %s a claim keeps others out until its process ends', async (platform, { box }) => {
  const [file, holder] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  actWithoutProc(platform);
  expect([claim(file, holder.pid), claim(file), whoHolds(file)]).toEqual([true, false, holder.pid]);
  holder.kill();
  await holder.done;
  expect([whoHolds(file), claim(file), whoHolds(file)]).toEqual(['nobody', true, process.pid]);
  release(file);
});

test.for(PLATFORMS)('on %s a reused process id does not keep a claim', (platform, { box }) => {
  const [file, stranger] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  actWithoutProc(platform);
  fs.writeFileSync(file, `${stranger.pid} ${platform === 'win32' ? '' : 1}`);
  anHourAgo(file);
  expect([whoHolds(file), claim(file), whoHolds(file)]).toEqual(['nobody', true, process.pid]);
  release(file);
});

test.for(PLATFORMS)('on %s a claim lasts as long as its process', (platform, { box }) => {
  const file = path.join(box.tmp, 'claim');
  actWithoutProc(platform);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  claim(file);
  anHourAgo(file);
  vi.advanceTimersByTime(10_000);
  expect(whoHolds(file)).toBe(process.pid);
  release(file);
});

test('on win32 a claim from before a restart does not count, however recent', ({ box }) => {
  const [file, stranger] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  actWithoutProc('win32');
  fs.writeFileSync(file, `${stranger.pid} `);
  fs.utimesSync(file, new Date(Date.now() - 60_000), new Date(Date.now() - 60_000));
  const uptime = vi.spyOn(os, 'uptime');
  uptime.mockReturnValue(90);
  expect(whoHolds(file)).toBe(stranger.pid);
  uptime.mockReturnValue(30);
  expect(whoHolds(file)).toBe('nobody');
});

const [MACHINE, BOOT, NAMESPACE] = ownPlace().split('_');
const NO_SUCH_PID = 2 ** 22 + 1;

test.for([
  ['another container', `${MACHINE}_${BOOT}_other`],
  ['another machine', `other_${BOOT && 'other'}_${NAMESPACE}`],
])(
  'promise 10: a claim from %s counts for as long as it is renewed, whatever its pid is here',
  ([, place], { box }) => {
    const file = path.join(box.tmp, 'claim');
    for (const pid of [NO_SUCH_PID, process.pid]) {
      fs.writeFileSync(file, `${pid} 1 ${place}`);
      expect([whoHolds(file), claim(file)]).toEqual(['unknown', false]);
    }
    anHourAgo(file);
    expect([whoHolds(file), claim(file), whoHolds(file)]).toEqual(['nobody', true, process.pid]);
    release(file);
  },
);

test.runIf(BOOT)('a claim from an earlier boot is dead, even if its pid and start have come round again', ({ box }) => {
  const file = path.join(box.tmp, 'claim');
  claim(file);
  fs.writeFileSync(file, fs.readFileSync(file, 'latin1').replace(`_${BOOT}_`, '_earlier_'));
  expect(whoHolds(file)).toBe('nobody');
});

test('a claim as earlier releases wrote it is read', ({ box }) => {
  const file = path.join(box.tmp, 'claim');
  claim(file);
  fs.writeFileSync(file, fs.readFileSync(file, 'latin1').split(' ', 2).join(' '));
  expect(whoHolds(file)).toBe(process.pid);
});

test('promise 10: of two that find a claim dead, only one gets it, whenever the other comes', ({ box }) => {
  const [file, rival] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  const read = fs.lstatSync;
  let step = 1;
  for (; ; step++) {
    fs.writeFileSync(file, `${NO_SUCH_PID} 1`);
    let [calls, rivalWon] = [0, undefined];
    const spy = vi.spyOn(fs, 'lstatSync').mockImplementation((...args) => {
      const stats = read(...args);
      // This process's own right to clear the file would let the rival in, since here both are one process.
      if (++calls === step) rivalWon = !fs.existsSync(`${file}.clearing`) && claim(file, rival.pid);
      return stats;
    });
    const won = claim(file);
    spy.mockRestore();
    if (rivalWon === undefined) break;
    expect([won, whoHolds(file)], `step ${step}`).toEqual([!rivalWon, rivalWon ? rival.pid : process.pid]);
    release(file);
  }
  expect(step).toBeGreaterThan(2);
  release(file);

  fs.writeFileSync(file, `${NO_SUCH_PID} 1`);
  claim(`${file}.clearing`, rival.pid);
  expect(claim(file), 'while the rival is clearing it').toBe(false);
});

test('a joint claim waits for the name in one that is being made, and is won only if that is its own', async ({
  box,
}) => {
  const [file, rival] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  for (const pid of [process.pid, rival.pid]) {
    claim(file, pid);
    const name = fs.readFileSync(file);
    release(file);
    fs.writeFileSync(file, '');
    vi.setSystemTime(fs.statSync(file).mtimeMs);
    const isWon = claimJointly(file, process.pid);
    fs.writeFileSync(file, name);
    expect([await isWon, whoHolds(file)]).toEqual([pid === process.pid, pid]);
    release(file);
  }
});

test('a holder whose claim lapsed does not release that of its successor', ({ box }) => {
  const file = path.join(box.tmp, 'claim');
  claim(file);
  fs.writeFileSync(file, '7 1 another_machine_');
  release(file);
  expect(whoHolds(file)).toBe('unknown');
});
