import fs from 'node:fs';
import path from 'node:path';
import { test as base } from 'vitest';
import { RCLONE, startS3 } from '../../scripts/s3-server.mjs';
import { Box, ID } from '../helpers/box.js';
import { readTree, writeTree } from '../helpers/tree.js';

/** `machine()` makes another machine whose remote is the folder `shared`. Only outside CI may rclone be missing. */
export const test = base
  .extend({
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
    shared: async ({}, use) => {
      const box = new Box();
      await use(box.project);
      await box.remove();
    },
    machine: async ({ shared }, use) => {
      const machines = [];
      await use(() => machines[machines.push(new Machine(shared)) - 1]);
      for (const machine of machines) await machine.remove();
    },
    s3: async ({ shared }, use) => {
      const s3 = await startS3(path.join(shared, 's3'));
      await use(s3);
      await s3.stop();
    },
  })
  .runIf(process.env.CI || RCLONE);

class Machine extends Box {
  constructor(remote) {
    super();
    this.env.CR_REMOTE = remote;
    this.scratchpad = path.join(this.session, 'scratchpad');
    this.transcriptFile = path.join(
      this.home,
      '.claude/projects',
      path.basename(path.dirname(this.session)),
      `${ID}.jsonl`,
    );
    // These would make each lasting fault take a minute. Retries of a whole copy stay on, since races need them.
    this.env.RCLONE_LOW_LEVEL_RETRIES = '1';
    fs.symlinkSync(RCLONE, path.join(this.bin, 'rclone'));
  }

  on(s3, credentials) {
    s3.configure(this, credentials);
    this.env.CR_REMOTE = 's3crypt:cr';
    return this;
  }

  /** Puts a shell script in front of rclone. */
  beforeRclone(script) {
    fs.rmSync(path.join(this.bin, 'rclone'));
    fs.writeFileSync(path.join(this.bin, 'rclone'), `#!/bin/sh\n${script}\nexec "${RCLONE}" "$@"\n`, { mode: 0o755 });
  }

  async must(...args) {
    const result = await this.cr(...args);
    if (result.code !== 0) throw new Error(`cr ${args.join(' ')} exited ${result.code}: ${result.stderr}`);
    return result;
  }

  async work(tree) {
    writeTree(this.scratchpad, tree);
    await this.must('save', ID);
  }

  async workAndPush(tree) {
    await this.work(tree);
    return this.push();
  }

  async push() {
    return JSON.parse((await this.must('snapshots', 'push', ID, '--json')).stdout).sessions[0];
  }

  async pull(...flags) {
    return (await this.json('snapshots', 'pull', ID, ...flags)).sessions[0];
  }

  /** Restores from this machine's store alone, and returns the scratchpad. */
  async restored() {
    await this.must('restore', ID, { env: { CR_REMOTE: '' } });
    return readTree(this.scratchpad);
  }
}

/** The folders that machines have written for the session. */
export function copiesIn(shared) {
  const dir = path.join(shared, 'sessions', ID);
  return fs.existsSync(dir) ? fs.readdirSync(dir).map((writer) => path.join(dir, writer)) : [];
}

export const said = (text) => ({ type: 'user', message: { role: 'user', content: text } });

/** Two machines that have the same session live. */
export async function pair(machine, files) {
  const [a, b] = [machine(), machine()];
  const transcript = a.transcript([said('first')]);
  await a.workAndPush(files);
  await b.must('restore', ID);
  return { a, b, transcript };
}
