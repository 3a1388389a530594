import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { openNewest } from '../../src/store/history.ts';
import { prune } from '../../src/store/prune.ts';
import { SessionStore } from '../../src/store/session-store.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, until } from '../helpers/box.js';
import { noise } from '../helpers/tree.js';
import { test } from './machines.js';

const KILLS = 50;
const DATA_BYTES = 300_000;

const treeFor = (stamp) => ({ stamp, 'data.bin': noise(DATA_BYTES, stamp), 'fixed.bin': noise(DATA_BYTES) });

test('promise 2: pushes and pulls killed at random, beside pruners, leave a remote that a third machine can restore', {
  timeout: 600_000,
}, async ({ machine }) => {
  const dice = noise(10_000, 'kills').values();
  const random = (below) => dice.next().value % below;
  const [machines, third] = [[machine(), machine()], machine()];
  const pushed = [0, 0];
  for (const [index, box] of machines.entries()) {
    await box.workAndPush(treeFor(`${index} 0`));
    box.beforeRclone('printf x >> ~/calls');
  }

  for (let round = 1, kills = 0; kills < KILLS; round++) {
    const results = machines.map(async (box, index) => {
      const [isPush, call, delay] = [random(3) > 0, random(5), random(120)];
      if (isPush) await box.work(treeFor(`${index} ${round}`));
      const thinning = prune(new SessionStore(box.store, ID), { before: Date.now() });
      const { code, signal, stderr } = await killed(
        box,
        isPush ? 'push' : 'pull',
        1 + (isPush ? call : call % 4),
        delay,
      );
      await thinning;
      if (signal) kills++;
      else expect(code === 0 || stderr.includes('changed both here and on'), stderr).toBe(true);
      if (isPush && !signal) pushed[index] = round;
    });
    await Promise.all(results);

    fs.rmSync(third.store, { recursive: true, force: true });
    expect((await third.pull()).problems).toEqual([]);
    const files = await filesIn(third);
    const stamp = files.stamp.toString();
    for (const [name, content] of Object.entries(treeFor(stamp)))
      expect(files[name].equals(Buffer.from(content))).toBe(true);
    const [index, version] = stamp.split(' ').map(Number);
    expect(version).toBeGreaterThanOrEqual(pushed[index]);
  }

  for (const box of machines) {
    expect(await verify(new SessionStore(box.store, ID))).toMatchObject({ problems: [], files: [] });
    await box.push();
    expect(fs.readdirSync(path.join(box.store, 'remote')).filter((name) => name.startsWith('staging'))).toEqual([]);
  }
  expect(Object.keys(await third.restored()).sort()).toEqual(['data.bin', 'fixed.bin', 'stamp']);
});

/** Kills the command and its rclone, `delay` ms into rclone's `call`-th run, unless it has ended by then. */
async function killed(box, command, call, delay) {
  fs.rmSync(path.join(box.home, 'calls'), { force: true });
  const child = box.startCr(['snapshots', command, ID]);
  await until(() => box.read('calls').length >= call || child.exitCode !== null);
  await sleep(delay);
  if (child.exitCode === null) await box.killAll();
  return child.done;
}

async function filesIn({ store }) {
  const { history, entries } = await openNewest(new SessionStore(store, ID));
  const files = {};
  for (const entry of entries.filter(({ type, state }) => type === 'file' && !state)) {
    const pieces = [];
    for await (const piece of history.content(entry)) pieces.push(piece);
    files[path.basename(entry.path)] = Buffer.concat(pieces);
  }
  return files;
}
