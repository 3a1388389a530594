import { fileURLToPath } from 'node:url';

/** Options for `box.cr` that preload the fault injector with these variables. */
export const withFaults = (variables) => ({
  env: { NODE_OPTIONS: `--require "${fileURLToPath(new URL('faults.cjs', import.meta.url))}"`, ...variables },
});
