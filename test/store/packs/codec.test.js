import { expect, onTestFinished, test, vi } from 'vitest';
import library from 'zstd-codec';
import { MAX_FRAME_BYTES, wasmCodec } from '../../../src/store/packs/codec.ts';
import { noise } from '../../helpers/tree.js';

const DATA = noise(MAX_FRAME_BYTES, 1);

test('the WebAssembly codec gives back a whole frame', async () => {
  const codec = wasmCodec();
  expect((await codec.decompress(await codec.compress(DATA), DATA.length)).equals(DATA)).toBe(true);
});

test.for([
  ['drops the end of its input', (compress, data) => compress(data.subarray(0, -1))],
  ['changes a byte', (compress, data) => compress(data.map((byte, at) => (at === 1000 ? ~byte : byte)))],
  ['cuts its frame short', (compress, data) => compress(data).subarray(0, -1)],
])('promise 2: nothing is stored by a WebAssembly codec that %s', async ([, fault]) => {
  const zstd = await new Promise((resolve) => library.ZstdCodec.run(resolve));
  class Simple extends zstd.Simple {
    compress(data, level) {
      return fault((input) => super.compress(input, level), data);
    }
  }
  const run = vi.spyOn(library.ZstdCodec, 'run').mockImplementation((onReady) => onReady({ Simple }));
  onTestFinished(() => run.mockRestore());
  await expect(wasmCodec().compress(DATA)).rejects.toThrow('the compressor changed the data');
});
