import { expect, test } from 'vitest';
import { Lane } from '../../../src/run/checkpoints/lane.ts';

test('a cheap job is repeated after 2 s, and a costly one gets under a tenth of a core', () => {
  expect(new Lane().rest(1000, 800)).toBe(2000);
  const lane = new Lane();
  let now = 0;
  for (let job = 0; job < 100; job++) now += 400 + lane.rest(now + 400, 400);
  expect((100 * 400) / now).toBeLessThan(0.1);
  expect((100 * 400) / now).toBeGreaterThan(0.05);
});
