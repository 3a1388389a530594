// Plays a history against the built cr, and cuts one that fails down to the steps that matter.
import { describeHistory } from './histories.js';
import { worksIn } from './items.js';
import { BrokenPromise, demand } from './machine.js';
import { STEPS } from './steps.js';
import { World } from './world.js';

const DAY = 86_400_000;
const BETWEEN_STEPS_MS = 20_000;

/** Returns the error with which the history failed, if it did. Its `step` is how far it got. */
export async function play({ machines, steps }, log = () => {}) {
  const world = new World(machines, log);
  let index = 0;
  try {
    world.pass(DAY);
    for (; index < steps.length; index++) await take(world, steps[index], log);
    await finish(world, log);
    return undefined;
  } catch (error) {
    return Object.assign(error, { step: index });
  } finally {
    await world.remove();
  }
}

async function take(world, step, log) {
  log(JSON.stringify(step));
  const machine = world.machines[step.on];
  world.pass(BETWEEN_STEPS_MS);
  const result = await STEPS[step.kind](world, machine, step);
  world.remote?.collect(machine, worksIn(machine.current));
  return result;
}

/** Once everything has been delivered, all machines must come together. Then each must outlive a reboot. */
async function finish(world, log) {
  const onEach = async (kind) => {
    const results = [];
    for (const on of world.machines.keys()) results.push(await take(world, { kind, on }, log));
    return results;
  };
  await onEach('cron');
  if (world.remote && world.machines.some(({ current }) => worksIn(current).length > 0)) {
    for (const kind of ['reconnect', 'push']) await onEach(kind);
    const pushed = world.machines.flatMap(({ current }) => worksIn(current));
    for (const [on, { code, stderr }] of (await onEach('pull')).entries()) {
      demand(code === 0 || world.hasForked, 'machines that take turns never diverge', stderr);
      if (code === 0) world.demandCurrent(world.machines[on].current, pushed, '');
    }
  }
  for (const kind of ['reboot', 'restore']) await onEach(kind);
  for (const machine of world.machines) await machine.demandSound();
}

/** Tries ever smaller cuts, and keeps each after which the same promise is still broken. */
export async function shrink(history, failure, deadline) {
  let best = { history: { ...history, steps: history.steps.slice(0, failure.step + 1) }, failure };
  const attempt = async (steps) => {
    const smaller = { ...history, steps };
    const error = performance.now() < deadline && (await play(smaller));
    const isSame = error instanceof BrokenPromise && error.promise === failure.promise;
    if (isSame) best = { history: smaller, failure: error };
    return isSame;
  };
  for (let size = Math.max(1, best.history.steps.length >> 2); size > 0; size >>= 1) {
    for (let at = best.history.steps.length - size; at >= 0; at -= size)
      await attempt(best.history.steps.toSpliced(at, size));
  }
  for (let at = best.history.steps.length - 1; at >= 0; at--) {
    const simplify = (fields) => attempt(best.history.steps.with(at, { ...best.history.steps[at], ...fields }));
    const { kill, edits = [] } = best.history.steps[at];
    if (await attempt(best.history.steps.toSpliced(at, 1))) continue;
    if (kill) await simplify({ kill: 0 });
    for (const index of [...edits.keys()].reverse())
      await simplify({ edits: best.history.steps[at].edits.toSpliced(index, 1) });
  }
  return best;
}

/** Throws if the history fails, with the smallest that was found in `shrinkMs`. */
export async function assertKept(history, shrinkMs) {
  const error = await play(history);
  if (!error) return;
  const deadline = performance.now() + (error instanceof BrokenPromise ? shrinkMs : 0);
  const smallest = await shrink(history, error, deadline);
  const message = `${smallest.failure.message}\n${describeHistory(smallest.history)}`;
  throw Object.assign(new Error(message, { cause: smallest.failure }), { history: smallest.history });
}
