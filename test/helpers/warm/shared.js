// Runners that all boxes share, for the commands with which a test only sets the scene or looks at the result.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { CR } from '../../../scripts/sandbox.mjs';

export const RUNNER = fileURLToPath(new URL('cr.cjs', import.meta.url));

const idle = [];

/** `env` is the command's whole environment. */
export async function runShared(args, { cwd, env }) {
  const runner = idle.pop() ?? start();
  runner.channel.ref();
  runner.send({ args, cwd, env });
  const [answer] = await once(runner, 'message');
  runner.channel.unref();
  idle.push(runner);
  return answer;
}

function start() {
  const runner = spawn(process.execPath, [RUNNER, CR], { env: {}, stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  runner.on('disconnect', () => runner.emit('error', new Error('cr ended its runner')));
  runner.unref();
  return runner;
}
