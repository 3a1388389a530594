// What the wrapper and its host cost: at launch, and while claude runs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { installClaude, isolationProblem, PINNED, runIsolated } from '../real-claude.mjs';
import { findProgram, ID, inSandbox, median, printTable, scaled, timed, usageOf } from './measure.mjs';
import { contentSource, generate, LOG, WORKLOADS } from './workloads.mjs';

/** What a wrapper and its host have used together. Linux only. */
export function usageOfRun(wrapperPid) {
  const children = fs.readFileSync(`/proc/${wrapperPid}/task/${wrapperPid}/children`, 'utf8').trim().split(' ');
  const host = children.find((pid) => fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('setup\0watch'));
  const [one, other] = [wrapperPid, host].map(usageOf);
  return { ...Object.fromEntries(Object.keys(one).map((name) => [name, one[name] + other[name]])), host: other };
}

/** Until a program's first output. Its end is awaited too, so that it does not slow the next. */
async function msUntilOutput(box, [program, ...args]) {
  const start = performance.now();
  const child = spawn(program, args, { cwd: box.project, env: box.env, stdio: ['ignore', 'pipe', 'ignore'] });
  const [ms] = await Promise.all([
    once(child.stdout, 'data').then(() => performance.now() - start),
    once(child, 'exit'),
  ]);
  return ms;
}

export async function launch() {
  const rows = [];
  const compare = async (name, box, measure) => {
    const runs = [];
    while (runs.length < scaled(61)) runs.push([timed(box, ['node', '-e', '0']).ms, await measure()]);
    const [bare, own] = [0, 1].map((i) => median(runs.map((run) => run[i])));
    rows.push([name, `${bare.toFixed(1)} ms`, `${own.toFixed(1)} ms`, (own / bare).toFixed(2)]);
  };
  await inSandbox((box) => compare('until claude starts', box, () => msUntilOutput(box, ['cr'])), {
    claude: findProgram('echo'),
  });
  await inSandbox((box) => compare('a whole run around `true`', box, () => timed(box, ['cr']).ms), {
    claude: findProgram('true'),
  });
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
    const options = { env: { CLAUDE_PID, CR_RUN }, input };
    await compare("a prompt's hook on tree", box, () => timed(box, ['sh', '-c', hooks[0].command], options).ms);
    child.kill();
    await once(child, 'exit');
  });
  printTable(['launch', 'node -e 0', 'cr', 'ratio'], rows);
  const problem = isolationProblem();
  if (problem) return console.log(`Not measured around the real claude: ${problem}.\n`);
  installClaude(PINNED);
  runIsolated(['scripts/bench/real-launch.mjs', `${scaled(31)}`]);
}

const WARM_UP_MS = 3000 + scaled(12_000);
const WATCH_MS = scaled(60_000);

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
      const before = usageOfRun(child.pid);
      await sleep(WATCH_MS);
      const { cpuMs, mib } = usageOfRun(child.pid);
      rows.push([name, `${((100 * (cpuMs - before.cpuMs)) / WATCH_MS).toFixed(1)}%`, `${mib.toFixed(0)} MiB`]);
      clearInterval(writer);
      child.kill();
      await once(child, 'exit');
    });
  }
  printTable(['while running', 'of one core', 'resident memory of both processes'], rows);
}
