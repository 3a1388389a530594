import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { afterEach, expect, vi } from 'vitest';
import { ownPlace } from '../../src/base/process-name.ts';
import { forgetPaths } from '../../src/store/forget.ts';
import { prune } from '../../src/store/prune.ts';
import { verify } from '../../src/store/verify.ts';
import { test } from '../helpers/box.js';
import { saveNow, storeOf } from '../helpers/store.js';
import { writeTree } from '../helpers/tree.js';

afterEach(() => vi.restoreAllMocks());

const ENDED = 2 ** 22 + 1;

async function saveTwice(box) {
  for (const version of ['one', 'two']) {
    writeTree(box.session, { 'scratchpad/a': version, 'scratchpad/key': 'secret' });
    await saveNow(storeOf(box), box.session);
  }
}

test('promise 10: an unfinished pack goes only if its writer is known to have ended, or has been silent for a day', async ({
  box,
}) => {
  await saveTwice(box);
  const packs = {
    running: `${process.pid}-a-${ownPlace()}`,
    ended: `${ENDED}-b-${ownPlace()}`,
    inAnotherContainer: `${ENDED}-c-${ownPlace()}0`,
    ofAnEarlierRelease: `${ENDED}-d`,
    silent: `${ENDED}-e-${ownPlace()}0`,
  };
  const fileOf = (name) => `${box.sessionStore}/000000-${packs[name]}.tmp`;
  for (const name of Object.keys(packs)) fs.writeFileSync(fileOf(name), 'frames');
  fs.utimesSync(fileOf('silent'), 1, 1);
  await prune(storeOf(box));
  const left = Object.keys(packs).filter((name) => fs.existsSync(fileOf(name)));
  expect(left).toEqual(['running', 'inAnotherContainer', 'ofAnEarlierRelease']);
});

test('promise 2: forget does not bring back a snapshot that is pruned just before it is rewritten', async ({ box }) => {
  await saveTwice(box);
  const first = storeOf(box).fileFor(1, 'snapshot');
  const rename = fs.renameSync;
  let pruned;
  vi.spyOn(fs, 'renameSync').mockImplementation((from, to) => {
    if (to === first) pruned ??= spawnSync(`${box.bin}/cr`, ['snapshots', 'prune'], { env: box.env, cwd: box.project });
    rename(from, to);
  });
  box.configure({ maxHistorySize: 0 });
  await forgetPaths(storeOf(box), (path) => path === 'scratchpad/key');
  expect([pruned.status, fs.existsSync(first)]).toEqual([0, false]);
  expect(await verify(storeOf(box))).toMatchObject({ problems: [], files: [] });
});

test('promise 2: nor does one stay that comes back in the middle of the prune', async ({ box }) => {
  await saveTwice(box);
  const first = storeOf(box).fileFor(1, 'snapshot');
  const [unlink, manifest] = [fs.unlinkSync, fs.readFileSync(first)];
  vi.spyOn(fs, 'unlinkSync').mockImplementationOnce((file) => {
    unlink(file);
    fs.writeFileSync(first, manifest);
  });
  await prune(storeOf(box), { maxHistorySize: 0 });
  expect(storeOf(box).numbers().snapshots).toEqual([2]);
});
