import { expect, vi } from 'vitest';
import { CR } from '../../../scripts/sandbox.mjs';
import { Pusher } from '../../../src/remote/push/schedule.ts';
import { ID, until } from '../../helpers/box.js';
import { filesOf } from '../../helpers/tree.js';
import { copiesIn, test } from '../machines.js';

const hasSummary = (shared) => copiesIn(shared).some((dir) => filesOf(dir, '.summary').length > 0);

test('under -p the work is on the remote when cr ends, and a failure is a warning', async ({ machine, shared }) => {
  const a = machine();
  a.beforeRclone('[ -e ~/mended ] || { echo "no space left on device" >&2; exit 1; }');
  const failed = await a.agent('echo one > $SCRATCH/a.txt', ['-p']).done;
  expect(failed).toMatchObject({ code: 0, stderr: expect.stringMatching(/is full.*goes the next time/) });

  expect(await a.agent('echo two > $SCRATCH/a.txt; touch ~/mended', ['-p']).done).toMatchObject({
    code: 0,
    stderr: '',
  });
  expect(hasSummary(shared)).toBe(true);
});

test('a long run pushes within minutes of a checkpoint', async ({ machine, shared }) => {
  const a = machine();
  await a.work({ 'a.txt': 'one' });
  const { env, argv } = process;
  Object.assign(process, { env: a.env, argv: [process.execPath, CR] });
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  try {
    new Pusher({ store: a.store, config: { remote: shared } }).afterCommit(ID);
    vi.advanceTimersByTime(5 * 60_000);
  } finally {
    vi.useRealTimers();
    Object.assign(process, { env, argv });
  }
  await expect(until(() => hasSummary(shared))).resolves.toBe(true);
});
