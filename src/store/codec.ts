import zlib from 'node:zlib';
import { MiB } from '../base/units.ts';

/** zstd-codec aborts on inputs of a few MiB, so no frame holds more than this. */
export const MAX_FRAME_BYTES = MiB;

const LEVEL = 3;

export interface Codec {
  /** One zstd frame that states its content size. */
  compress(data: Buffer): Promise<Buffer>;
  /** May return short data for a bad frame, so callers check the length. */
  decompress(frame: Buffer, size: number): Promise<Buffer>;
}

let loaded: Promise<Codec> | undefined;

export function loadCodec(): Promise<Codec> {
  loaded ??= 'zstdCompress' in zlib ? Promise.resolve(nativeCodec) : loadWasmCodec();
  return loaded;
}

// An output buffer with room to spare makes each frame one trip to the thread pool.
const nativeCodec: Codec = {
  compress: (data) =>
    callZlib(zlib.zstdCompress, data, {
      chunkSize: data.length + (data.length >> 7) + 1024,
      pledgedSrcSize: data.length,
      params: { [zlib.constants.ZSTD_c_compressionLevel]: LEVEL },
    }),
  decompress: (frame, size) => callZlib(zlib.zstdDecompress, frame, { chunkSize: size + 64, maxOutputLength: size }),
};

const callZlib = (method: typeof zlib.zstdCompress, input: Buffer, options: zlib.ZstdOptions): Promise<Buffer> =>
  new Promise((resolve, reject) =>
    method(input, options, (error, output) => (error ? reject(error) : resolve(output))),
  );

async function loadWasmCodec(): Promise<Codec> {
  const { ZstdCodec } = (await import('zstd-codec')).default;
  const simple = await new Promise<import('zstd-codec').Simple>((resolve) =>
    ZstdCodec.run((zstd) => resolve(new zstd.Simple())),
  );
  const checked = (output: Uint8Array | null): Buffer => {
    if (!output) throw new Error('zstd rejected a frame');
    return Buffer.from(output.buffer, output.byteOffset, output.length);
  };
  return {
    compress: async (data) => checked(simple.compress(data, LEVEL)),
    decompress: async (frame) => checked(simple.decompress(frame)),
  };
}
