import { promisify } from 'node:util';
import zlib from 'node:zlib';
import library, { type Simple } from 'zstd-codec';
import { CrError } from '../../base/errors.ts';
import { MiB, SECOND } from '../../base/units.ts';

/** zstd-codec aborts on inputs of a few MiB, so no frame holds more than this. */
export const MAX_FRAME_BYTES = MiB;

const LEVEL = 3;
const SMALL_FRAME_BYTES = MiB / 4;

export interface Codec {
  /** One zstd frame that states its content size. */
  compress(data: Buffer): Promise<Buffer>;
  /** May return short data for a bad frame, so callers check the length. */
  decompress(frame: Buffer, size: number): Promise<Buffer>;
}

let loaded: Codec | undefined;

export function loadCodec(): Codec {
  loaded ??= typeof zlib.zstdCompress === 'function' ? nativeCodec() : wasmCodec();
  return loaded;
}

function nativeCodec(): Codec {
  // Each write to one of these streams ends a frame, and reusing them saves setting up a compressor for every frame.
  const idle: zlib.ZstdCompress[] = [];
  // The wrapper lives for hours, and each compressor holds several MiB.
  const release = setTimeout(() => {
    for (const stream of idle.splice(0)) stream.destroy();
  }, 3 * SECOND).unref();
  const decompressOnPool = promisify(zlib.zstdDecompress);
  const { ZSTD_e_end, ZSTD_c_compressionLevel } = zlib.constants;
  const options = {
    flush: ZSTD_e_end,
    chunkSize: MAX_FRAME_BYTES,
    highWaterMark: 4 * MAX_FRAME_BYTES,
    params: { [ZSTD_c_compressionLevel]: LEVEL },
  };
  return {
    async compress(data) {
      const stream = idle.pop() ?? zlib.createZstdCompress(options);
      await new Promise<void>((resolve, reject) =>
        stream
          .removeAllListeners('error')
          .on('error', reject)
          .write(data, (error) => (error ? reject(error) : resolve())),
      );
      const pieces: Buffer[] = [];
      for (let piece = stream.read(); piece; piece = stream.read()) pieces.push(piece);
      idle.push(stream);
      release.refresh();
      return pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);
    },
    async decompress(frame, size) {
      // An output buffer with room to spare makes each frame one trip to the thread pool. A small one is not worth that.
      const limits = { chunkSize: size + 64, maxOutputLength: size };
      return size < SMALL_FRAME_BYTES ? zlib.zstdDecompressSync(frame, limits) : decompressOnPool(frame, limits);
    },
  };
}

/** zstd-codec can lose data without an error, so each frame is read back before it is trusted. */
export function wasmCodec(): Codec {
  const ready = new Promise<Simple>((resolve) => library.ZstdCodec.run((zstd) => resolve(new zstd.Simple())));
  const checked = (output: Uint8Array | null): Buffer => {
    if (!output) throw new Error('zstd rejected a frame');
    return Buffer.from(output.buffer, output.byteOffset, output.length);
  };
  return {
    async compress(data) {
      const zstd = await ready;
      const frame = checked(zstd.compress(data, LEVEL));
      if (data.equals(zstd.decompress(frame) ?? Buffer.of())) return frame;
      throw new CrError('the compressor changed the data, so it was not stored', [
        'Run cr on Node 22.15 or later, which has a compressor of its own.',
      ]);
    },
    decompress: async (frame) => checked((await ready).decompress(frame)),
  };
}
