import { expect } from 'vitest';
import { MINUTE } from '../../src/base/units.ts';
import { withLock } from '../../src/session/running.ts';
import { ID, PLATFORM, test } from '../helpers/box.js';
import { BoxClock } from '../helpers/clock.js';
import { contextOf } from '../helpers/context.js';
import { readTree } from '../helpers/tree.js';

// Under emulation, cr would take this process for one on another machine.
const testUnemulated = test.runIf(PLATFORM === process.platform);

testUnemulated('a restore waits while another process has the session, and in the end names it', async ({ box }) => {
  const clock = new BoxClock(box);
  await box.saved({ 'scratchpad/a': 'one' });
  box.wipe();
  const { code, stderr } = await withLock(contextOf(box), ID, async () => {
    const restore = box.startCr(['restore', ID]);
    await clock.passUntil(() => restore.exitCode !== null, 10 * MINUTE);
    return restore.done;
  });
  expect([code, readTree(box.session)]).toEqual([1, {}]);
  expect(stderr).toContain(`process ${process.pid} keeps session`);
  expect((await box.cr('restore', ID)).code).toBe(0);
});
