import v8 from 'node:v8';

/** An idle process makes no garbage, so V8 would sit on the buffers of its last large save for hours. */
export async function releaseMemory(): Promise<void> {
  if (!process.features.inspector) return;
  // A session inside the process opens no port, and unlike `gc()` it needs no V8 flag.
  const session = new (await import('node:inspector')).Session();
  session.connect();
  await new Promise((resolve) => session.post('HeapProfiler.collectGarbage', () => setImmediate(resolve)));
  session.disconnect();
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
