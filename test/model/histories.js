// A history is plain data: how many machines there are, and what happens to them. A seed gives one history.
import fc from 'fast-check';
import { DATABASE, FILES, REPOSITORY } from './items.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];

/** Takes `[weight, value]` pairs. */
const weighted = (...pairs) =>
  fc.oneof(...pairs.map(([weight, value]) => ({ weight, arbitrary: value?.generate ? value : fc.constant(value) })));

const edit = fc.tuple(weighted([3, 'write'], [1, 'delete']), fc.constantFrom(...FILES, DATABASE, REPOSITORY));
const edits = fc.array(edit, { minLength: 1, maxLength: 4 });
/** The write of a command at which it is killed, or 0. */
const kill = weighted([5, 0], [1, fc.integer({ min: 1, max: 45 })]);
const dice = fc.nat(9999);

function stepsOf(machines, runWeight) {
  const machine = fc.nat(machines - 1);
  const step = (kind, fields) =>
    fc.record({ kind: fc.constant(kind), on: machine, ...fields }, { noNullPrototype: true });
  const ending = weighted([4, 'exit'], [1, 'power cut'], [1, 'killed'], [1, 'swept']);
  const local = [
    [runWeight, step('run', { project: fc.constantFrom('p', 'p', 'q'), edits, ending, dice })],
    [
      8,
      step('workByHand', {
        edits,
        talks: weighted([3, true], [1, false]),
        saves: weighted([4, true], [1, false]),
        kill,
      }),
    ],
    [2, step('restore', { kill })],
    [2, step('save', { kill })],
    [2, step('cron', { kill })],
    [2, step('free', { kill })],
    [2, step('prune', { kill })],
    [1, step('forget', { file: fc.constantFrom(...FILES), kill })],
    [3, step('sweep', { dice, isCronAmid: fc.boolean() })],
    [2, step('reboot')],
    [1, step('expireConversation')],
    [3, step('wait', { ms: fc.constantFrom(10 * MINUTE, 5 * HOUR, 9 * DAY) })],
  ];
  const remote = [
    [9, step('push', { kill })],
    [4, step('pull', { kill })],
    [1, step('settle', { by: fc.constantFrom('push', 'pull') })],
    [1, step('carry', { to: machine, kill })],
    [2, step('lag')],
    [4, step('deliver', { dice })],
    [2, step('unmount', { leavesFolder: fc.boolean() })],
    [4, step('reconnect')],
  ];
  return fc.array(weighted(...local, ...(machines > 1 ? remote : [])), { minLength: 30, maxLength: 40 });
}

/** Every third seed has three machines. A run of the stand-in costs as much as ten other steps, hence `runWeight`. */
export function historyFor(seed, { runWeight = 4, length } = {}) {
  const machines = seed % 3 === 0 ? 3 : 1;
  const [steps] = fc.sample(fc.noBias(stepsOf(machines, runWeight)), { seed, numRuns: 1 });
  return { machines, steps: steps.slice(0, length) };
}

/** Some of `items`, in an order of their own, and the same for the same `dice`. */
export const someOf = (items, dice) => fc.sample(fc.noBias(fc.shuffledSubarray(items)), { seed: dice, numRuns: 1 })[0];

export const describeHistory = ({ machines, steps }) =>
  `{"machines":${machines},"steps":[\n${steps.map((step) => `  ${JSON.stringify(step)}`).join(',\n')}\n]}`;
