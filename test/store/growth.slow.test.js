import fs from 'node:fs';
import { expect, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../src/base/config.ts';
import { saveSession } from '../../src/session/save.ts';
import { isThinningDue, thin } from '../../src/session/thinning.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, testWith } from '../helpers/box.js';
import { randomSource, storeOf } from '../helpers/store.js';
import { writeTree } from '../helpers/tree.js';

const contextOf = (box, config) => ({
  ...{ store: box.store, state: box.home, configDir: box.home, roots: [box.root], env: {} },
  config: { ...DEFAULT_CONFIG, ...config },
});

testWith('zstd')(
  'after a day of checkpoints on a growing log, the store is under twice its .tar.zst',
  async ({ box, onTestFinished }) => {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2030, 0, 1, 7, 13) });
    onTestFinished(() => vi.useRealTimers());
    const context = contextOf(box);
    const random = randomSource(4);
    writeTree(box.session, { 'tasks/run.output': '' });
    // Only the last minutes are run at the real pace of 2 s: thinning would have removed the others anyway.
    for (const seconds of [...Array(478).fill(180), ...Array(180).fill(2)]) {
      const lines = Array.from(
        { length: seconds * 4 },
        () => `${Date.now() + random(999)} INFO worker-${random(8)} job=${random(1e6)} took=${random(900)}ms\n`,
      );
      fs.appendFileSync(`${box.session}/tasks/run.output`, lines.join(''));
      vi.setSystemTime(Date.now() + seconds * 1000);
      const saved = await saveSession(context, ID, { intent: { kind: 'checkpoint', run: 'night' } });
      // As a run's schedule does.
      if (isThinningDue(saved)) await thin(context, storeOf(box));
    }
    const archive = Number((await box.sh('tar c . | zstd -3 | wc -c', { cwd: box.session })).stdout);
    expect(storeOf(box).storedBytes() / archive).toBeLessThan(2);
    expect(await verify(storeOf(box))).toMatchObject({ problems: [], files: [] });
  },
);
