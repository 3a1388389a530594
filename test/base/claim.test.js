import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterEach, expect, vi } from 'vitest';
import { claim, holderOf, release } from '../../src/base/claim.ts';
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
  expect([claim(file, holder.pid), claim(file), holderOf(file)]).toEqual([true, false, holder.pid]);
  holder.kill();
  await holder.done;
  expect([holderOf(file), claim(file), holderOf(file)]).toEqual([undefined, true, process.pid]);
  release(file);
});

test.for(PLATFORMS)('on %s a reused process id does not keep a claim', (platform, { box }) => {
  const [file, stranger] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  actWithoutProc(platform);
  fs.writeFileSync(file, `${stranger.pid} ${platform === 'win32' ? '' : 1}`);
  anHourAgo(file);
  expect([holderOf(file), claim(file), holderOf(file)]).toEqual([undefined, true, process.pid]);
  release(file);
});

test.for(PLATFORMS)('on %s a claim lasts as long as its process', (platform, { box }) => {
  const file = path.join(box.tmp, 'claim');
  actWithoutProc(platform);
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  claim(file);
  anHourAgo(file);
  vi.advanceTimersByTime(10_000);
  expect(holderOf(file)).toBe(process.pid);
  release(file);
});

test('on win32 a claim from before a restart does not count, however recent', ({ box }) => {
  const [file, stranger] = [path.join(box.tmp, 'claim'), box.start('sleep', ['600'])];
  actWithoutProc('win32');
  fs.writeFileSync(file, `${stranger.pid} `);
  fs.utimesSync(file, new Date(Date.now() - 60_000), new Date(Date.now() - 60_000));
  const uptime = vi.spyOn(os, 'uptime');
  uptime.mockReturnValue(90);
  expect(holderOf(file)).toBe(stranger.pid);
  uptime.mockReturnValue(30);
  expect(holderOf(file)).toBeUndefined();
});
