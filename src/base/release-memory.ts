/** An idle process makes no garbage, so V8 would sit on the buffers of its last large save for hours. */
export async function releaseMemory(): Promise<void> {
  if (!process.features.inspector) return;
  // A session inside the process opens no port, and unlike `gc()` it needs no V8 flag.
  const session = new (await import('node:inspector')).Session();
  session.connect();
  await new Promise((resolve) => session.post('HeapProfiler.collectGarbage', () => setImmediate(resolve)));
  session.disconnect();
}
