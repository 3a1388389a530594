import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { makeSandbox, REPO, removeTree } from '../sandbox.mjs';

export const ID = '11111111-2222-4333-8444-555555555555';
export const WORK = path.join(REPO, '.cache/bench');
export const INSTALLED = path.join(WORK, 'installed/bin/cr');

/** Below 1, a run only tries the benchmark out. */
export const SCALE = Number(process.env.BENCH_SCALE ?? 1);
export const scaled = (count) => Math.ceil(count * SCALE);

/** What is measured is the packed and installed package. */
export function installCr() {
  removeTree(path.join(WORK, 'installed'));
  fs.mkdirSync(WORK, { recursive: true });
  const tarball = execFileSync('npm', ['pack', '--silent', '--pack-destination', WORK], {
    cwd: REPO,
    encoding: 'utf8',
  }).trim();
  execFileSync('npm', [
    'install',
    '--silent',
    '-g',
    '--prefix',
    path.join(WORK, 'installed'),
    path.join(WORK, tarball),
  ]);
}

/** The `cr` of another commit, built once with today's dependencies. */
export function buildOf(commit) {
  const git = (...args) => execFileSync('git', args, { cwd: REPO, maxBuffer: 1 << 28 });
  const dir = path.join(WORK, `build-${git('rev-parse', '--short', commit).toString().trim()}`);
  const cr = path.join(dir, 'dist/cr.cjs');
  if (fs.existsSync(cr)) return cr;
  removeTree(dir);
  fs.mkdirSync(dir);
  execFileSync('tar', ['x'], { cwd: dir, input: git('archive', commit) });
  fs.symlinkSync(path.join(REPO, 'node_modules'), path.join(dir, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: dir });
  return cr;
}

export async function inSandbox(use, options) {
  const box = makeSandbox({ parent: WORK, cr: INSTALLED, ...options });
  try {
    return await use({ ...box, session: box.homeOf(ID) });
  } finally {
    removeTree(box.dir);
  }
}

export const findProgram = (name) =>
  process.env.PATH.split(':')
    .map((dir) => path.join(dir, name))
    .find((file) => fs.existsSync(file));

const GNU_TIME = process.platform === 'linux' && fs.existsSync('/usr/bin/time');

/** Runs a whole process. Its peak memory and processor time are known only where GNU time is installed. */
export function timed(box, command, { cwd = box.project, env, input } = {}) {
  const report = path.join(box.dir, 'peak');
  const [program, ...args] = GNU_TIME ? ['/usr/bin/time', '-f', '%M %U %S', '-o', report, ...command] : command;
  const start = performance.now();
  const { status, stderr } = spawnSync(program, args, {
    cwd,
    env: { ...box.env, ...env },
    input,
    stdio: [input ? 'pipe' : 'ignore', 'ignore', 'pipe'],
  });
  const ms = performance.now() - start;
  if (status !== 0) throw new Error(`${command.join(' ')} failed: ${stderr}`);
  const [kib, user, system] = GNU_TIME ? fs.readFileSync(report, 'utf8').split(' ').map(Number) : [];
  return { ms, cpuMs: 1000 * (user + system), mib: kib / 1024 };
}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const bytesIn = (dir) =>
  fs
    .readdirSync(dir, { recursive: true })
    .map((name) => fs.lstatSync(path.join(dir, name)))
    .reduce((total, stats) => total + (stats.isFile() ? stats.size : 0), 0);

/** Keeps one step's unwritten pages from being charged to the next. */
export const settle = () => execFileSync('sync');

export function printTable(header, rows) {
  for (const row of [header, header.map(() => '---'), ...rows]) console.log(`| ${row.join(' | ')} |`);
  console.log();
}

/** What a running process has used so far. Linux only. */
export function usageOf(pid) {
  const read = (file) => fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  const ticks = read('stat').split(') ')[1].split(' ').slice(11, 15);
  const mibOf = (field) => new RegExp(`${field}:\\s*(\\d+)`).exec(read('status'))[1] / 1024;
  return {
    cpuMs: 10 * ticks.reduce((total, count) => total + Number(count), 0),
    mib: mibOf('VmRSS'),
    peakMib: mibOf('VmHWM'),
  };
}
