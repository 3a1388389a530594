import { describe, expect, test } from 'vitest';
import { RCLONE } from '../../scripts/s3-server.mjs';
import { RUNS_ALL } from '../helpers/box.js';
import { checkCut, encryptedPush, LOCAL, newMachine, REMOTE } from './scenarios.js';
import { keyOf, putTree, record, SimulatedDisk } from './simulated-disk.js';

/** How many outcomes of one moment are all tried. A check through rclone is slow, so there only the extremes are. */
const ordersFor = (name) => Number(process.env.ORDERS ?? (name in REMOTE ? 0 : 16));

/** Of trees that differ only in what nothing reads, one is enough, unless ORDERS asks for all. */
const isRead = ([name]) => 'ORDERS' in process.env || !/\.tmp$|\/staging/.test(name);
const kindOf = (tree) => keyOf(Object.fromEntries(Object.entries(tree).filter(isRead)));

/** Each tree that a cut can leave, with the last moment at which it can. */
function cutsIn(moments, orders) {
  const disk = new SimulatedDisk(moments[0]);
  const cuts = new Map();
  for (const [index, moment] of moments.entries()) {
    disk.advance(moment);
    const when = `moment ${index + 1} of ${moments.length}`;
    for (const tree of disk.outcomes(orders)) cuts.set(kindOf(tree), { ...moment, when, tree });
  }
  return [...cuts.values()];
}

async function checkEach(box, scenario, cuts) {
  await scenario.meanwhile?.();
  for (const cut of cuts) {
    putTree(box.disk, cut.tree);
    await checkCut(box, scenario, cut);
  }
}

async function cutAtEachMoment(prepare, orders) {
  const box = newMachine();
  const scenario = await prepare(box);
  const { code, stderr, moments } = await record(box, scenario.args, { DISK_WATCHES: scenario.watches });
  expect(code, stderr).toBe(0);
  const cuts = cutsIn(moments, orders);
  expect(cuts.length).toBeGreaterThan(4);
  await checkEach(box, scenario, cuts);
}

describe.runIf(RUNS_ALL || RCLONE)('promise 2: an encrypted push', () => {
  test('survives a power cut at any moment', () => cutAtEachMoment(encryptedPush, 0));
});

describe.for(Object.entries({ ...LOCAL, ...((RUNS_ALL || RCLONE) && REMOTE) }))('promise 2: %s', ([name, prepare]) => {
  test('survives a power cut at any moment', () => cutAtEachMoment(prepare, ordersFor(name)));

  // The second run finds work done that the first has not synced, and must not vouch for that.
  test('is killed before any sync, is run again, and survives a power cut', async () => {
    for (let KILL_AT_SYNC = 1; ; KILL_AT_SYNC++) {
      const box = newMachine();
      const scenario = await prepare(box);
      const { signal } = await record(box, scenario.args, { KILL_AT_SYNC });
      if (!signal) return expect(KILL_AT_SYNC).toBeGreaterThan(1);
      const { moments } = await record(box, scenario.args, { DISK_WATCHES: scenario.watches });
      const cuts = cutsIn(moments, 0).filter(({ isAcknowledged }) => isAcknowledged);
      await checkEach(
        box,
        scenario,
        cuts.map((cut) => ({ ...cut, when: `${cut.when}, and a kill at sync ${KILL_AT_SYNC}` })),
      );
      await box.remove();
    }
  });
});
