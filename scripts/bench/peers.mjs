// Saves and restores, against restic, borg and an older cr.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { removeTree } from '../sandbox.mjs';
import { buildOf, bytesIn, findProgram, ID, inSandbox, median, printTable, settle, timed } from './measure.mjs';
import { contentSource, generate, LOG, SMALL_FILE, WORKLOADS } from './workloads.mjs';

const OPERATIONS = ['first', 'no change', 'small change', 'restore'];
const CLOCK = process.env.BENCH_CLOCK === 'cpu' ? 'cpuMs' : 'ms';
const TOOL_ENV = { RESTIC_PASSWORD: 'bench', BORG_UNKNOWN_UNENCRYPTED_REPO_ACCESS_IS_OK: 'yes' };

/** Saves run in the session folder. Restores run in an empty `out`, or for cr, go to the wiped session folder. */
function toolsFor(store) {
  const [restic, borg] = ['restic', 'borg'].map(findProgram);
  const { BENCH_AGAINST: older, BENCH_TOOLS: wanted } = process.env;
  const crAt = (cr) => ({ save: () => [cr, 'save', ID], restore: [cr, 'restore', ID] });
  const tools = {
    cr: crAt('cr'),
    [older]: older && crAt(buildOf(older)),
    restic: restic && {
      init: [restic, '-r', store, 'init'],
      save: () => [restic, '-r', store, 'backup', '.'],
      restore: [restic, '-r', store, 'restore', 'latest', '-t', '.'],
    },
    borg: borg && {
      init: [borg, 'init', '-e', 'none', store],
      save: (n) => [borg, 'create', '-C', 'zstd,3', `${store}::${n}`, '.'],
      restore: [borg, 'extract', `${store}::2`],
    },
  };
  for (const name of ['restic', 'borg'].filter((peer) => !tools[peer])) console.log(`${name} is not on PATH.\n`);
  return Object.entries(tools).filter(([name, tool]) => tool && (name === older || (wanted ?? name).includes(name)));
}

function oneRound(box, name, tool, appended) {
  const run = (command, cwd = box.session) => settle() && timed(box, command, { cwd, env: TOOL_ENV });
  const [log, small] = [LOG, SMALL_FILE].map((file) => path.join(box.session, file));
  const sizes = [log, small].map((file) => fs.statSync(file).size);
  for (const dir of [box.store, box.state, path.join(box.home, '.cache'), path.join(box.home, '.config')])
    removeTree(dir);
  fs.mkdirSync(box.store);
  if (tool.init) run(tool.init);
  const result = { first: run(tool.save(0)), stored: bytesIn(box.store), 'no change': run(tool.save(1)) };
  fs.appendFileSync(log, appended);
  fs.appendFileSync(small, 'one more line\n');
  result['small change'] = run(tool.save(2));
  result.grew = bytesIn(box.store) - result.stored;

  const source = path.join(box.dir, 'source');
  fs.renameSync(box.session, source);
  fs.mkdirSync(box.session);
  result.restore = run(tool.restore);
  execFileSync('diff', ['-r', '-x', '.cr-marker', source, box.session], { stdio: 'inherit' });
  // Deleting it now would slow the next restore: ext4 is reluctant to reuse inodes that it has just freed.
  fs.renameSync(box.session, fs.mkdtempSync(path.join(box.dir, `restored-by-${name}-`)));
  fs.renameSync(source, box.session);
  fs.rmSync(path.join(box.session, '.cr-marker'), { force: true });
  for (const [i, file] of [log, small].entries()) fs.truncateSync(file, sizes[i]);
  return result;
}

export async function comparePeers(workload, rounds) {
  await inSandbox((box) => {
    generate(WORKLOADS[workload], box.session);
    const appended = contentSource(2).bytes('log', 1e6);
    const tools = toolsFor(box.store);
    const results = Object.fromEntries(tools.map(([name]) => [name, []]));
    for (let round = 0; round < rounds; round++)
      for (const [name, tool] of tools) results[name].push(oneRound(box, name, tool, appended));

    const of = (name, pick) => median(results[name].map(pick));
    const msOf = (name, operation) => of(name, (result) => result[operation][CLOCK]);
    const rows = tools.map(([name]) => [
      name,
      ...OPERATIONS.map((operation) => `${msOf(name, operation).toFixed(0)} ms`),
      `${Math.max(...results[name].flatMap((result) => OPERATIONS.map((operation) => result[operation].mib))).toFixed(0)} MiB`,
      `${(of(name, (result) => result.stored) / 1e6).toFixed(1)} MB`,
      `${(of(name, (result) => result.grew) / 1e3).toFixed(0)} KB`,
    ]);
    const shares = tools
      .filter(([name]) => name !== 'cr' && results.cr)
      .map(([name]) => [
        `cr / ${name}`,
        ...OPERATIONS.map((operation) => (msOf('cr', operation) / msOf(name, operation)).toFixed(2)),
        ...['', '', ''],
      ]);
    printTable([workload, ...OPERATIONS, 'peak memory', 'store', 'small change adds'], [...rows, ...shares]);
  });
}
