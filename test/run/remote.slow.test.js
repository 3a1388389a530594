// What a run does about the remote.
import fs from 'node:fs';
import { expect } from 'vitest';
import { ID, until } from '../helpers/box.js';
import { BoxClock } from '../helpers/clock.js';
import { filesOf } from '../helpers/tree.js';
import { copiesIn, said, test } from '../remote/machines.js';

const FULL_UNTIL_MENDED = '[ -e ~/mended ] || { echo "no space left on device" >&2; exit 1; }';
const hasSummary = (shared) => copiesIn(shared).some((dir) => filesOf(dir, '.summary').length > 0);

test('under -p the work is on the remote when cr ends, and a failure is a warning', async ({ machine, shared }) => {
  const a = machine();
  a.beforeRclone(FULL_UNTIL_MENDED);
  const failed = await a.agent('echo one > $SCRATCH/a.txt', ['-p']).done;
  expect(failed).toMatchObject({ code: 0, stderr: expect.stringMatching(/is full.*goes the next time/) });

  fs.writeFileSync(`${a.home}/mended`, '');
  const mended = await a.agent('echo two > $SCRATCH/a.txt', ['-p']).done;
  expect([mended.code, mended.stderr, hasSummary(shared)]).toEqual([0, '', true]);
});

test('a push that fails during a run is told, and is tried again while the session idles', async ({
  machine,
  shared,
}) => {
  const a = machine();
  a.beforeRclone(FULL_UNTIL_MENDED);
  const clock = new BoxClock(a);
  await a.liveAgent('echo one > $SCRATCH/a.txt', ['-p']);
  await until(() => a.stored('a.txt'));
  clock.pass(180_000);
  await clock.passUntil(() => /is full/.test(a.read(a.state, 'cr.log')), 300);
  fs.writeFileSync(`${a.home}/mended`, '');
  clock.pass(30_000);
  await clock.passUntil(() => /pushes work again/.test(a.read(a.state, 'cr.log')), 300);
  expect(hasSummary(shared)).toBe(true);
});

test('promise 1: with a remote that never answers, claude starts, and cr ends with its status', async ({ machine }) => {
  const a = machine();
  await a.work({ 'a.txt': 'one' });
  a.beforeRclone('exec sleep 999');
  const clock = new BoxClock(a);
  const agent = a.agent('echo two > $SCRATCH/a.txt; exit 7', ['-p', 'x', '-r', ID]);
  await clock.passUntil(() => agent.exitCode !== null, 500);
  expect(await agent.done).toMatchObject({ code: 7, stderr: expect.stringMatching(/push did not finish/) });
  expect(await a.stored('a.txt')).toBe('two\n');
});

test.for([
  ['a hook', []],
  ['the pid file', ['--bare']],
])('a session that only %s reports is checked against the remote', async ([, args], { machine }) => {
  const [a, b] = [machine(), machine()];
  a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'one' });
  await b.agent('echo two > $SCRATCH/a.txt', ['-p', 'second', '-r', ID]).done;
  const agent = await a.liveAgent('true', ['-p', ...args]);
  await until(() => a.read(a.state, 'cr.log'));
  expect((await agent.stop()).stderr).toMatch(/^cr: warning: .*11111111/);
});
