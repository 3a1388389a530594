import fs from 'node:fs';
import { expect, vi } from 'vitest';
import { DEFAULT_CONFIG } from '../../src/base/config.ts';
import { saveSession } from '../../src/session/save.ts';
import { numbersToKeep } from '../../src/store/retention.ts';
import { verify } from '../../src/store/verify.ts';
import { ID, test, testWith } from '../helpers/box.js';
import { randomSource, saveNow, storeOf } from '../helpers/store.js';
import { writeTree } from '../helpers/tree.js';

const [MINUTE, DAY] = [60_000, 86_400_000];

test('history is dense for minutes and sparser with age, however often it is thinned', () => {
  let kept = [];
  const end = 40 * DAY;
  for (let time = 0, number = 1; time <= end; time += time < end - 10 * MINUTE ? 5 * MINUTE : 2000) {
    kept.unshift({ number: number++, time, pinned: [] });
    const keep = numbersToKeep(kept, time);
    kept = kept.filter((snapshot) => keep.has(snapshot.number));
  }
  const aged = (from, to) => kept.filter(({ time }) => end - time >= from && end - time < to).length;
  expect(aged(0, 2 * MINUTE)).toBe(60);
  expect(aged(2 * MINUTE, DAY)).toBeGreaterThan(18);
  expect(aged(2 * DAY, 30 * DAY)).toBeGreaterThan(26);
  expect(aged(30 * DAY, end)).toBeGreaterThan(0);
  expect(kept.length).toBeLessThan(130);
});

test("each run's last snapshot stays for a week, and the one before a drop and the newest for ever", () => {
  const snapshots = ['c', 'b', 'b', 'a', 'a'].map((run, i) => ({
    number: 5 - i,
    time: 1000 - i,
    run,
    pinned: [],
    drops: [1],
  }));
  expect([...numbersToKeep(snapshots, 6 * DAY)].sort()).toEqual([1, 2, 4, 5]);
  expect([...numbersToKeep(snapshots, 999 * DAY)].sort()).toEqual([1, 5]);
});

test('the snapshot before a large drop is kept', async ({ box }) => {
  writeTree(box.session, { 'scratchpad/d/1': '1', 'scratchpad/d/2': '2', 'scratchpad/d/3': '3', 'scratchpad/4': '4' });
  await saveNow(storeOf(box), box.session);
  writeTree(box.session, { 'scratchpad/d': null });
  expect((await saveNow(storeOf(box), box.session)).manifest).toMatchObject({ files: 1, drops: [1] });
});

testWith('zstd')(
  'after a day of checkpoints on a growing log, the store is under twice its .tar.zst',
  async ({ box, onTestFinished }) => {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.UTC(2030, 0, 1, 7, 13) });
    onTestFinished(() => vi.useRealTimers());
    const context = {
      store: box.store,
      state: box.home,
      configDir: box.home,
      roots: [box.root],
      config: DEFAULT_CONFIG,
    };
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
      await saveSession(context, ID, { cause: 'checkpoint', run: 'night' });
    }
    const archive = Number((await box.sh('tar c . | zstd -3 | wc -c', { cwd: box.session })).stdout);
    expect(storeOf(box).storedBytes() / archive).toBeLessThan(2);
    expect(await verify(storeOf(box))).toMatchObject({ problems: [], files: [] });
  },
);
