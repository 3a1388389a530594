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
