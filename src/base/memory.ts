import v8 from 'node:v8';
import vm from 'node:vm';
import { bestEffort } from './errors.ts';

/** An idle process makes no garbage, so V8 would sit on the buffers of its last large save for hours. */
export function releaseMemory(): void {
  bestEffort(() => {
    v8.setFlagsFromString('--expose-gc');
    vm.runInNewContext('gc')({ type: 'major', flavor: 'last-resort' });
  });
}

const MANY_ENTRIES = 3000;
let isRestrained = false;

/**
 * Long-lived entries make V8 grow its heap by some 100 MiB, to no gain. Setting a flag makes later modules
 * load more slowly, so small folders go without.
 */
export function restrainHeapFor(entries: number): void {
  if (isRestrained || entries < MANY_ENTRIES) return;
  isRestrained = true;
  v8.setFlagsFromString('--semi-space-growth-factor=1 --heap-growing-percent=50');
}
