import fs from 'node:fs';
import path from 'node:path';
import { ID, test } from '../../helpers/box.js';
import { withFaults } from '../../helpers/faults.js';
import { hashFile, noise, writeTree } from '../../helpers/tree.js';

test.runIf(process.platform === 'linux')(
  'promise 5, exact: 1 GB, with a log that grows during the save, round-trips in under 200 MiB',
  async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/': '' });
    const files = ['log', 'one', 'two'].map((name) => path.join(box.session, 'scratchpad', name));
    const block = Buffer.from(`${noise(40_000).toString('hex')}\n`.repeat(13));
    for (let i = 0; i < 1000; i++) await fs.promises.appendFile(files[i % 3], block.fill(`${i}`, 0, 999));
    const writer = box.start('/bin/sh', ['-c', `while :; do echo more >> ${files[0]}; sleep 0.005; done`]);
    const PEAK_FILE = path.join(box.home, 'peak');
    for (const args of [['save'], ['restore', ID, '--to', 'out']]) {
      expect((await box.cr(...args, withFaults({ PEAK_FILE }))).code).toBe(0);
      expect(Number(box.read(PEAK_FILE)) / 1024).toBeLessThan(200);
      writer.kill();
    }
    for (const file of files) {
      const restored = file.replace(box.session, `${box.project}/out`);
      const { size } = fs.statSync(restored);
      expect(size).toBeGreaterThanOrEqual(333 * block.length);
      expect(hashFile(restored)).toBe(hashFile(file, size));
    }
  },
);
