declare module 'zstd-codec' {
  export interface Simple {
    compress(data: Uint8Array, level: number): Uint8Array | null;
    decompress(frame: Uint8Array): Uint8Array | null;
  }
  const library: { ZstdCodec: { run(onReady: (zstd: { Simple: new () => Simple }) => void): void } };
  export default library;
}
