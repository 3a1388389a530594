// Claude only appends to a transcript, so one that is the start of another has nothing of its own.
import crypto from 'node:crypto';
import { digestOf } from '../../snapshot/archive/index-file.ts';

/** For a transcript that can be read only once: `add` takes its bytes as they pass. */
export async function prefixTest(start: AsyncIterable<Buffer>) {
  const { size, sha256 } = await digestOf(start);
  const hash = crypto.createHash('sha256');
  let left = size;
  return {
    size,
    add(data: Buffer): void {
      if (left > 0) hash.update(data.subarray(0, left));
      left -= data.length;
    },
    hasPassed: (): boolean => hash.digest('hex') === sha256,
  };
}

export async function beginsWith(whole: AsyncIterable<Buffer>, start: AsyncIterable<Buffer>): Promise<boolean> {
  const test = await prefixTest(start);
  for await (const data of whole) test.add(data);
  return test.hasPassed();
}
