import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { ID, test } from '../../helpers/box.js';
import { withFaults } from '../../helpers/faults.js';
import { storeOf } from '../../helpers/store.js';
import { hashFile, noise } from '../../helpers/tree.js';

test.runIf(process.platform === 'linux')(
  'promise 9: a transcript of 500 MB is streamed in and out, and growing costs little',
  async ({ box }) => {
    const transcript = box.transcript([{ type: 'user', cwd: box.project, message: { content: 'a prompt' } }]);
    const text = noise(5000).toString('hex').repeat(100);
    for (let row = 0; row < 500; row++) fs.appendFileSync(transcript, `{"row":${row},"text":"${text}"}\n`);
    const PEAK_FILE = path.join(box.home, 'peak');
    const runWithin200MiB = async (...args) => {
      expect((await box.cr(...args, withFaults({ PEAK_FILE }))).code).toBe(0);
      expect(Number(box.read(PEAK_FILE)) / 1024, args.join(' ')).toBeLessThan(200);
    };
    await runWithin200MiB('save', ID);
    const before = storeOf(box).storedBytes();
    fs.appendFileSync(transcript, '{"a torn last line');
    await runWithin200MiB('save', ID);
    expect(storeOf(box).storedBytes() - before).toBeLessThan(100_000);

    const hash = hashFile(transcript);
    fs.rmSync(transcript);
    await runWithin200MiB('restore', ID);
    expect(hashFile(transcript)).toBe(hash);
  },
);
