import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { RCLONE, startS3 } from '../../../scripts/s3-server.mjs';
import { until } from '../../helpers/box.js';
import { READ_A, run, test, write } from './lab.js';

test.runIf(process.env.CI || RCLONE)(
  'promise 9: a session goes to another machine and back, over crypt on S3',
  async ({ newLab, onTestFinished }) => {
    const [a, b] = [await newLab(), await newLab()];
    const s3 = await startS3(path.join(a.dir, 's3'));
    onTestFinished(s3.stop);
    for (const lab of [a, b]) {
      fs.symlinkSync(RCLONE, path.join(lab.bin, 'rclone'));
      s3.configure(lab);
      expect((await lab.cr('setup', 'remote', 's3crypt:cr')).stdout).toContain('It is encrypted');
    }
    const exitAndPush = async (lab) => {
      await lab.exit();
      await until(() => !lab.processes().some(({ command }) => command.includes('snapshots push')));
    };

    await a.launch('cr');
    await a.play(write('a.txt', 'old'));
    const id = await a.currentId();
    await exitAndPush(a);

    b.prompts = 5; // so that each machine's prompts have labels of their own
    await b.launch(`cd ${b.other}; cr --resume ${id.slice(0, 8)}`);
    const there = await b.play(READ_A, run('echo new > {{SCRATCH}}/a.txt'));
    expect(there.results[0]).toContain('old');
    expect(there.told).toContain('PLAY p1 ');
    await exitAndPush(b);

    a.prompts = 10;
    await a.launch(`cr --resume ${id}`);
    const back = await a.play(READ_A);
    expect(back.results[0]).toContain('new');
    expect(back.told).toContain('PLAY p6 ');
    expect(fs.readdirSync(s3.bucket, { recursive: true }).join()).not.toContain(id);
  },
);
