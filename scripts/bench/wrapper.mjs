// What the wrapper costs: at launch, and while claude runs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { installClaude, isolationProblem, PINNED, runIsolated } from '../real-claude.mjs';
import { findProgram, ID, inSandbox, median, printTable, timed } from './measure.mjs';
import { contentSource, generate, LOG, WORKLOADS } from './workloads.mjs';

export async function launch() {
  await inSandbox(
    (box) => {
      const runs = Array.from({ length: 61 }, () => [timed(box, ['node', '-e', '0']).ms, timed(box, ['cr']).ms]);
      const [bare, wrapped] = [0, 1].map((i) => median(runs.map((run) => run[i])));
      printTable(
        ['launch', 'node -e 0', 'cr', 'ratio'],
        [['around `true`', `${bare.toFixed(1)} ms`, `${wrapped.toFixed(1)} ms`, (wrapped / bare).toFixed(2)]],
      );
    },
    { claude: findProgram('true') },
  );
  const problem = isolationProblem();
  if (problem) return console.log(`Not measured around the real claude: ${problem}.\n`);
  installClaude(PINNED);
  runIsolated(['scripts/bench/real-launch.mjs']);
}

const WARM_UP_MS = 15_000;
const WATCH_MS = 60_000;

export async function running() {
  const cases = [
    ['idle on night', WORKLOADS.night],
    ['idle on tree', WORKLOADS.tree],
    ['a 400 MB log growing by 1 MB/s', WORKLOADS.pipeline.slice(0, 1), true],
  ];
  const rows = [];
  for (const [name, workload, grows] of cases) {
    await inSandbox(async (box) => {
      generate(workload, box.session);
      const child = spawn(path.join(box.bin, 'cr'), ['--session-id', ID], {
        cwd: box.project,
        env: { ...box.env, STAND_IN_SCRIPT: 'exec sleep 999' },
        stdio: 'ignore',
      });
      const source = contentSource(2);
      const writer =
        grows && setInterval(() => fs.appendFileSync(path.join(box.session, LOG), source.bytes('log', 1e5)), 100);
      const proc = (file) => fs.readFileSync(`/proc/${child.pid}/${file}`, 'utf8');
      const ticks = () =>
        proc('stat')
          .split(') ')[1]
          .split(' ')
          .slice(11, 15)
          .reduce((a, b) => Number(a) + Number(b));
      await sleep(WARM_UP_MS);
      const before = ticks();
      await sleep(WATCH_MS);
      rows.push([
        name,
        `${(((ticks() - before) * 1000) / WATCH_MS).toFixed(1)}%`,
        `${(/VmRSS:\s*(\d+)/.exec(proc('status'))[1] / 1024).toFixed(0)} MiB`,
      ]);
      clearInterval(writer);
      child.kill();
      await once(child, 'exit');
    });
  }
  printTable(['while running', 'of one core', 'resident memory'], rows);
}
