// What the wrapper costs: at launch, and while claude runs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { installClaude, isolationProblem, PINNED, runIsolated } from '../real-claude.mjs';
import { findProgram, ID, inSandbox, median, printTable, timed, usageOf } from './measure.mjs';
import { contentSource, generate, LOG, WORKLOADS } from './workloads.mjs';

export async function launch() {
  const rows = [];
  const compare = (name, box, command, options) => {
    const runs = Array.from({ length: 61 }, () => [
      timed(box, ['node', '-e', '0']).ms,
      timed(box, command, options).ms,
    ]);
    const [bare, own] = [0, 1].map((i) => median(runs.map((run) => run[i])));
    rows.push([name, `${bare.toFixed(1)} ms`, `${own.toFixed(1)} ms`, (own / bare).toFixed(2)]);
  };
  await inSandbox((box) => compare('launch around `true`', box, ['cr']), { claude: findProgram('true') });
  await inSandbox(async (box) => {
    generate(WORKLOADS.tree, box.session);
    const env = { ...box.env, STAND_IN_SCRIPT: 'echo $PPID $CR_RUN $CLAUDE_CODE_PLUGIN_DIRS; exec sleep 999' };
    const child = spawn(path.join(box.bin, 'cr'), ['--session-id', ID], { cwd: box.project, env });
    const [CLAUDE_PID, CR_RUN, plugin] = String(await once(child.stdout, 'data'))
      .trim()
      .split(' ');
    await sleep(WARM_UP_MS);
    const [{ hooks }] = JSON.parse(fs.readFileSync(`${plugin}/hooks/hooks.json`)).hooks.UserPromptSubmit;
    const input = JSON.stringify({
      hook_event_name: 'UserPromptSubmit',
      session_id: ID,
      scratchpad_dir: `${box.session}/scratchpad`,
    });
    compare("a prompt's hook on tree", box, ['sh', '-c', hooks[0].command], { env: { CLAUDE_PID, CR_RUN }, input });
    child.kill();
    await once(child, 'exit');
  });
  printTable(['launch', 'node -e 0', 'cr', 'ratio'], rows);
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
      await sleep(WARM_UP_MS);
      const before = usageOf(child.pid);
      await sleep(WATCH_MS);
      const { cpuMs, mib } = usageOf(child.pid);
      rows.push([name, `${((100 * (cpuMs - before.cpuMs)) / WATCH_MS).toFixed(1)}%`, `${mib.toFixed(0)} MiB`]);
      clearInterval(writer);
      child.kill();
      await once(child, 'exit');
    });
  }
  printTable(['while running', 'of one core', 'resident memory'], rows);
}
