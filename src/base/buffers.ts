/**
 * Empties a buffer that shares its memory with no other. V8 lets tens of MiB of old buffers pile up, so the bytes move
 * to a new one, which it frees at once.
 */
export function discard({ buffer }: Buffer): void {
  structuredClone(buffer, { transfer: [buffer as ArrayBuffer] });
}
