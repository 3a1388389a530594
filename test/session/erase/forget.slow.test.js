import { removeTree } from '../../../scripts/sandbox.mjs';
import { expireConversations } from '../../../src/session/conversation/expiry.ts';
import { hasUnfinishedForget } from '../../../src/store/forget.ts';
import { ID, testWith } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { withFaults } from '../../helpers/faults.js';
import { storeOf } from '../../helpers/store.js';

testWith('zstd')('a forget that is killed at any step is finished by running it again', async ({ box, expect }) => {
  for (const version of [1, 2])
    await box.saved({ 'scratchpad/leak': `TOKEN-${version}`, 'scratchpad/kept': `kept-${version}` });
  await box.sh(`cp -R ${box.store} ~/before`);
  const forget = ['snapshots', 'forget', ID, 'leak', '--yes'];
  let step = 1;
  for (; (await box.cr(...forget, withFaults({ FAULT: 'kill', FAULT_AT: step }))).signal; step++) {
    expect(await box.cr(...forget), `step ${step}`).toMatchObject({ code: 0 });
    const { stdout } = await box.sh('for f in *; do zstd -dcf "$f"; done', { cwd: box.sessionStore });
    expect(stdout, `step ${step}`).not.toMatch(/TOKEN|leak/);
    expect(await box.stored('kept')).toBe('kept-2');
    removeTree(box.store);
    await box.sh(`cp -R ~/before ${box.store}`);
  }
  expect(step).toBeGreaterThan(20);
});

testWith('zstd')('a tidy-up never makes a forget that was killed look finished', async ({ box, expect }) => {
  for (const version of [1, 2]) await box.saved({ 'scratchpad/leak': `TOKEN-${version}`, 'scratchpad/kept': 'kept' });
  await box.sh(`cp -R ${box.store} ~/before`);
  const forget = ['snapshots', 'forget', ID, 'leak', '--yes'];
  const outcomes = new Set();
  for (let step = 1; (await box.cr(...forget, withFaults({ FAULT: 'kill', FAULT_AT: step }))).signal; step++) {
    const hadBegun = hasUnfinishedForget(storeOf(box));
    await expireConversations(contextOf(box));
    const { stdout } = await box.sh('for f in *; do zstd -dcf "$f"; done', { cwd: box.sessionStore });
    if (hadBegun) outcomes.add(hasUnfinishedForget(storeOf(box)) ? 'told' : /TOKEN/.test(stdout) ? 'hidden' : 'erased');
    removeTree(box.store);
    await box.sh(`cp -R ~/before ${box.store}`);
  }
  expect([...outcomes]).toEqual(['told', 'erased']);
});
