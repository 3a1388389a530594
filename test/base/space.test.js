import fs from 'node:fs';
import { expect, vi } from 'vitest';
import { spaceIn } from '../../src/base/space.ts';
import { test } from '../helpers/box.js';

test.runIf(process.platform === 'linux').for([
  ['a Node that gives the block size', (real) => real.bsize],
  ['one that does not', () => undefined],
])(
  'on virtiofs, free space is counted in blocks and not in transfers, by %s',
  ([, frsizeOf], { box, onTestFinished }) => {
    const real = fs.statfsSync(box.dir);
    const virtiofs = { bsize: 256 * real.bsize, frsize: frsizeOf(real), blocks: 1000, bavail: 10 };
    const statfs = vi.spyOn(fs, 'statfsSync').mockReturnValue(virtiofs);
    onTestFinished(() => statfs.mockRestore());
    expect(spaceIn(box.dir)).toEqual({ free: 10 * real.bsize, total: 1000 * real.bsize });
  },
);
