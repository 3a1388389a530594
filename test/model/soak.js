// npm run soak -- [MINUTES] [--seed N] [--jobs N] [--shrink SECONDS] [--keep-going]   plays seed after seed
// npm run soak -- --replay FILE|SEED                                                   plays one, and shows each command
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { REPO } from '../../scripts/sandbox.mjs';
import { describeHistory, historyFor } from './histories.js';
import { assertKept, play } from './play.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    seed: { type: 'string', default: String(Math.floor(Math.random() * 1e9)) },
    jobs: { type: 'string', default: String(os.availableParallelism()) },
    shrink: { type: 'string', default: '300' },
    'keep-going': { type: 'boolean' },
    replay: { type: 'string' },
  },
});

function numberFrom(text, what) {
  if (Number(text) >= 0) return Number(text);
  console.error(`${what} must be a number, not "${text}"`);
  process.exit(2);
}

async function replay(source) {
  const history = /^\d+$/.test(source) ? historyFor(Number(source)) : JSON.parse(fs.readFileSync(source, 'utf8'));
  const error = await play(history, (text) => console.log(text.trimEnd()));
  console.log(error ? `FAILED at step ${error.step + 1}: ${error.stack}` : 'Passed.');
  return error ? 1 : 0;
}

async function soak(minutes, firstSeed, jobs, shrinkSeconds) {
  const end = performance.now() + minutes * 60_000;
  const count = { histories: 0, steps: 0, failures: 0 };
  const report = (seed, error) => {
    const file = path.join(REPO, '.cache/soak', `${seed}.json`);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, describeHistory(error.history));
    console.log(
      `Seed ${seed} FAILED: ${error.message}\nTo see it: npm run soak -- --replay ${path.relative(REPO, file)}`,
    );
    count.failures++;
  };
  const job = async () => {
    while (performance.now() < end && (count.failures === 0 || values['keep-going'])) {
      const seed = firstSeed + count.histories++;
      const history = historyFor(seed);
      count.steps += history.steps.length;
      await assertKept(history, shrinkSeconds * 1000).catch((error) => report(seed, error));
    }
  };
  console.log(`Playing for ${minutes} min from seed ${firstSeed}, ${jobs} at a time.`);
  await Promise.all(Array.from({ length: jobs }, job));
  console.log(`${count.histories} histories of ${count.steps} steps in all; ${count.failures} failed.`);
  return count.failures > 0 ? 1 : 0;
}

const numbers = ['seed', 'jobs', 'shrink'].map((name) => numberFrom(values[name], `--${name}`));
process.exitCode = await (values.replay
  ? replay(values.replay)
  : soak(numberFrom(positionals[0] ?? 5, 'MINUTES'), ...numbers));
