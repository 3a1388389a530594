// Work at risk: how long after it is written a small file is in a snapshot, whatever else the folder holds.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findProgram, ID, inSandbox, printTable, scaled } from './measure.mjs';
import { contentSource, generate, LARGE_TREE, LOG } from './workloads.mjs';
import { usageOfRun } from './wrapper.mjs';

const DEEP = 'scratchpad/node_modules/pkg12';
/** The thinning that follows a burst of saves can wait about a minute for its turn, and is no idle cost. */
const SETTLE_MS = scaled(90_000);
const IDLE_MS = scaled(60_000);
/** At this size, as `SCAN_EVERY` has it. */
const BETWEEN_SCANS_MS = 600_000;
const NO_EVENTS = "require('node:fs').watch = () => { throw Object.assign(new Error(), { code: 'ENOSPC' }); };";

const seconds = (times) => `${(Math.max(...times) / 1000).toFixed(1)} s`;

export async function risk() {
  const rows = [];
  await inSandbox(async (box) => {
    generate(LARGE_TREE, box.session);
    let run = new WatchedRun(box);
    const during = [];
    do during.push(await run.untilSafe('scratchpad'));
    while (run.newest().pending);
    rows.push(['A small file is safe, during the first save of 200,000 files', seconds(during)]);
    rows.push(['A small file is safe, beside them when they are idle', seconds(await run.repeat(10, 'scratchpad'))]);
    rows.push(['A change deep inside them is safe', seconds(await run.repeat(10, DEEP))]);
    await sleep(SETTLE_MS);
    const before = usageOfRun(run.child.pid);
    await sleep(IDLE_MS);
    const { cpuMs, mib, peakMib, host } = usageOfRun(run.child.pid);
    rows.push(['Peak memory of that run', `${host.peakMib.toFixed(0)} MiB, or ${peakMib.toFixed(0)} with the wrapper`]);
    const last = run.untilSafe('scratchpad');
    rows.push(['SIGTERM at that size, with the small files saved', seconds([await run.end(), await last])]);

    // A run begins with one whole scan, once its restore has found nothing to do.
    run = new WatchedRun(box);
    const launchMs = await run.untilLaunched();
    const restored = usageOfRun(run.child.pid);
    await run.untilSafe(DEEP);
    const scanMs = usageOfRun(run.child.pid).cpuMs - restored.cpuMs;
    await run.end();
    const percent = 100 * ((cpuMs - before.cpuMs) / IDLE_MS + scanMs / BETWEEN_SCANS_MS);
    rows.push(['Idle at that size', `${percent.toFixed(1)}% of a core, ${mib.toFixed(0)} MiB`]);
    rows.push(['Processor time of one whole scan', seconds([scanMs])]);
    rows.push(['A resume, with nothing missing', `${seconds([launchMs])}, ${restored.peakMib.toFixed(0)} MiB`]);

    fs.writeFileSync(`${box.home}/no-events.cjs`, NO_EVENTS);
    run = new WatchedRun(box, { NODE_OPTIONS: `--require "${box.home}/no-events.cjs"` });
    rows.push(['A change deep inside is safe, with no events', seconds(await run.repeat(4, DEEP))]);
    await run.end();
  });
  printTable(['work at risk', 'worst seen'], rows);
}

/** Each makes a large file, and returns what is done to it every 100 ms. */
const BUSY = {
  'a log that grows by 1 MB/s'(box) {
    generate([[1, 1e9, 'log', LOG]], box.session);
    const source = contentSource(2);
    return () => fs.appendFileSync(path.join(box.session, LOG), source.bytes('log', 1e5));
  },
  'SQLite in WAL mode, 10 commits a second': (box) => database(box, 'wal'),
  'SQLite with a journal, 10 commits a second': (box) => database(box, 'delete'),
};

function database(box, mode) {
  const file = path.join(box.session, 'scratchpad/big.db');
  const insert = (rows) => `insert into t select hex(randomblob(500)) from generate_series(1, ${rows});\n`;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const options = { env: box.env, stdio: ['pipe', 'ignore', 'inherit'] };
  execFileSync('sqlite3', [file, `create table t(v); ${insert(scaled(1e6))} pragma journal_mode=${mode}`], options);
  const { stdin } = spawn('sqlite3', [file], options);
  return Object.assign(() => stdin.write(insert(10)), { end: () => stdin.end() });
}

export async function busy() {
  const rows = [];
  for (const [name, prepare] of Object.entries(BUSY)) {
    if (name.startsWith('SQLite') && !findProgram('sqlite3')) continue;
    await inSandbox(async (box) => {
      const write = prepare(box);
      const writer = setInterval(write, 100);
      const [run, start] = [new WatchedRun(box), performance.now()];
      const times = await run.repeat(40, 'scratchpad');
      const { cpuMs, peakMib } = usageOfRun(run.child.pid);
      const share = `${((100 * cpuMs) / (performance.now() - start)).toFixed(0)}%`;
      rows.push([
        name,
        seconds(times),
        run.newest().bytes >= scaled(1e9) ? 'yes' : 'no',
        share,
        `${peakMib.toFixed(0)} MiB`,
      ]);
      clearInterval(writer);
      write.end?.();
      await run.end();
    });
  }
  printTable(['beside 1 GB of', 'a small file is safe', 'the large one was saved', 'of one core', 'peak memory'], rows);
}

/** `cr` around an idle agent, watched through its store alone. */
class WatchedRun {
  constructor(box, env) {
    this.box = box;
    this.store = path.join(box.store, 'sessions', ID);
    this.child = spawn(path.join(box.bin, 'cr'), ['--session-id', ID], {
      cwd: box.project,
      env: { ...box.env, ...env, STAND_IN_SCRIPT: 'echo; exec sleep 9999' },
      stdio: ['ignore', 'pipe', 'ignore'],
    });
  }

  async untilLaunched() {
    const start = performance.now();
    await once(this.child.stdout, 'data');
    return performance.now() - start;
  }

  names() {
    return fs.existsSync(this.store) ? fs.readdirSync(this.store).sort() : [];
  }

  newest() {
    const name = this.names().findLast((file) => file.endsWith('.snapshot'));
    return JSON.parse(fs.readFileSync(path.join(this.store, name), 'utf8').slice(65));
  }

  /** Writes a new file, and returns the milliseconds until a snapshot's listing names it. */
  async untilSafe(folder) {
    const [name, start, read] = [`note-${performance.now()}`, performance.now(), new Set(this.names())];
    fs.writeFileSync(path.join(this.box.session, folder, name), name);
    for (; ; await sleep(50)) {
      const names = this.names();
      for (const list of names.filter((file) => file.endsWith('.list') && !read.has(file))) {
        if (!names.includes(`${list.slice(0, 6)}.snapshot`)) continue;
        read.add(list);
        const text = execFileSync('sh', [
          '-c',
          'zstd -dc < "$0" | grep -c "$1"; true',
          path.join(this.store, list),
          name,
        ]);
        if (Number(text) > 0) return performance.now() - start;
      }
    }
  }

  /** Each file is written just after the last was saved, which is the worst moment. */
  async repeat(count, folder) {
    const times = [];
    while (times.length < scaled(count)) times.push(await this.untilSafe(folder));
    return times;
  }

  async end() {
    const start = performance.now();
    this.child.kill();
    await once(this.child, 'exit');
    return performance.now() - start;
  }
}
