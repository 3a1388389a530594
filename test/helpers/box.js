import { test as base } from 'vitest';
import { findProgram, PLATFORM } from '../../scripts/sandbox.mjs';
import { Box } from './plain-box.js';

export * from './plain-box.js';

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  box: async ({}, use) => {
    const box = new Box();
    await use(box);
    await box.remove();
  },
});

/** Linux has every program that a test needs, so there CI may leave no test out. */
export const RUNS_ALL = Boolean(process.env.CI) && PLATFORM === 'linux';

/** A test that needs other programs. */
export const testWith = (...programs) => test.runIf(RUNS_ALL || programs.every(findProgram));
