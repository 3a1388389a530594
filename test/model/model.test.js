import { test } from 'vitest';
import { historyFor } from './histories.js';
import { assertKept } from './play.js';

// Each of these has a sweep that a save follows.
test.for([4, 190])('promises 2, 3, 4, 8 and 9 hold through the short history of seed %i', async (seed) => {
  await assertKept(historyFor(seed, { runWeight: 0, length: 16 }), 60_000);
});
