import { test } from 'vitest';
import { RCLONE } from '../../scripts/s3-server.mjs';
import { RUNS_ALL } from '../helpers/box.js';
import { FOUND } from './found.js';
import { historyFor } from './histories.js';
import { assertKept } from './play.js';

const SEEDS = [3, 4, 5, 6, 7, 9].map((seed) => [`the history of seed ${seed}`, historyFor(seed)]);

for (const [name, history] of [...Object.entries(FOUND), ...SEEDS]) {
  test.runIf(history.machines === 1 || RUNS_ALL || RCLONE)(`the promises hold: ${name}`, () =>
    assertKept(history, 120_000),
  );
}
