import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { RCLONE } from '../../scripts/s3-server.mjs';
import { CR } from '../../scripts/sandbox.mjs';
import { Box } from './plain-box.js';
import { RUNNER } from './warm/shared.js';

/** A box with rclone, for tests that run commands by the thousand. */
export class WarmBox extends Box {
  constructor(options) {
    super(options);
    if (RCLONE) fs.symlinkSync(RCLONE, path.join(this.bin, 'rclone'));
  }

  /** As `cr`, for its own commands only and one at a time. Set the box's `env` before the first. */
  async command(args, { cwd = this.project, env = {} } = {}) {
    if (!this.runner?.connected)
      this.runner = this.start(process.execPath, [RUNNER, CR], { stdio: ['ignore', 'pipe', 'pipe', 'ipc'] });
    this.runner.send({ args, cwd, env });
    const [answer] = await Promise.race([once(this.runner, 'message'), this.runner.done.then((ended) => [ended])]);
    return { ...answer, json: args.includes('--json') && answer.stdout ? JSON.parse(answer.stdout) : undefined };
  }

  async must(...args) {
    const result = await this.command(args);
    if (result.code !== 0) throw new Error(`cr ${args.join(' ')} exited ${result.code}: ${result.stderr}`);
    return result;
  }

  async killAll() {
    await super.killAll();
    await this.runner?.done;
    this.runner = undefined;
  }
}
