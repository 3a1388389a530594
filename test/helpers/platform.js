import { onTestFinished } from 'vitest';

/** Until the test ends, code in the test process takes the branches of another system. Not for concurrent tests. */
export function actAs(platform) {
  const real = process.platform;
  Object.defineProperty(process, 'platform', { value: platform });
  onTestFinished(() => void Object.defineProperty(process, 'platform', { value: real }));
}
