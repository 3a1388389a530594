// Real programs commit without end under a real run, until the power is cut. `install.sh` installs them.
// WRITE_SECONDS sets how long each one writes, and PAUSE_MS how long it rests between two commits.
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { REPO, removeTree } from '../../scripts/sandbox.mjs';
import { readManifests } from '../../src/store/manifest.ts';
import { ID, test, until } from '../helpers/box.js';
import { storeOf } from '../helpers/store.js';

const WRITE_MS = 1000 * Number(process.env.WRITE_SECONDS ?? 6);
const PAUSE_MS = process.env.PAUSE_MS ?? '20';
const PROGRAMS = [
  'sqlite-journal',
  'sqlite-wal',
  'duckdb',
  'leveldb',
  'rocksdb',
  'redis',
  'postgres',
  'git-files',
  'git-reftable',
];

const BIN = path.join(REPO, '.cache/databases/bin');
const DRIVER = path.join(REPO, 'test/databases/driver.py');

const drive = (box, folder, ...args) =>
  box.start(`${BIN}/python3`, ['-B', DRIVER, ...args], {
    cwd: `${folder}/scratchpad`,
    env: { PATH: `${BIN}:${box.env.PATH}` },
  });

const commitTimes = (box) => box.read('commits').split('\n').filter(Boolean).map(Number);

/** Returns when the power went. */
async function writeUntilCut(box, program) {
  fs.mkdirSync(`${box.session}/scratchpad`, { recursive: true, mode: 0o700 });
  expect(await drive(box, box.session, program, 'create').done).toMatchObject({ code: 0 });
  box.configure({ maxHistorySize: '10GB' });
  await box.liveAgent('true');
  await until(() => readManifests(storeOf(box)).some(({ files }) => files > 0));
  const writer = drive(box, box.session, program, 'write', PAUSE_MS, `${box.home}/commits`);
  await until(() => commitTimes(box).length > 0 || writer.exitCode !== null);
  await sleep(WRITE_MS + Math.random() * 2000);
  const cutAt = Date.now();
  await box.killAll();
  expect(await writer.done, 'nothing but the cut stops the writer').toMatchObject({ signal: 'SIGKILL' });
  box.wipe();
  // Postgres would take its killed server for alive until the system has reaped it.
  fs.rmSync(`${box.home}/.s.PGSQL.5432.lock`, { force: true });
  return cutAt;
}

/** How many commits a restore brings back, by the program's own reading of all its data. */
async function restoredCommits(box, program, folder, ...flags) {
  const { dated, ...report } = await box.json('restore', ID, ...flags);
  expect(report).toMatchObject({ failed: [], conflicts: [], problems: [] });
  expect(dated.filter(({ path }) => /^scratchpad\/db(?!\/(row|slot|commits))/.test(path)).length).toBeLessThan(2);
  const { code, stdout, stderr } = await drive(box, folder, program, 'check').done;
  expect(code, `snapshot ${report.snapshot}: ${stderr}`).toBe(0);
  return Number(stdout);
}

test.for(PROGRAMS)(
  'promise 8: every snapshot holds a state that %s committed',
  { timeout: 120_000 + 10 * WRITE_MS },
  async (program, { box }) => {
    const cutAt = await writeUntilCut(box, program);
    const times = commitTimes(box);
    const snapshots = readManifests(storeOf(box)).filter(({ files }) => files > 0);
    const out = `${box.project}/out`;
    const held = [];
    for (const { number } of snapshots.reverse()) {
      held.push(await restoredCommits(box, program, out, '--at', `${number}`, '--to', out));
      removeTree(out);
    }
    expect(await restoredCommits(box, program, box.session)).toBe(held.at(-1));
    expect(held).toEqual(held.toSorted((a, b) => a - b));
    expect(held.at(-1), 'a moment was had while it wrote').toBeGreaterThan(0);

    // A snapshot is at its oldest just before the next one, counted from the first commit that it lacks.
    const ages = held.map((commits, i) => (snapshots[i + 1]?.time ?? cutAt) - (times[commits] ?? cutAt));
    const oldest = (Math.max(0, ...ages) / 1000).toFixed(1);
    console.log(`${program}: ${times.length} commits, ${held.length} snapshots, at most ${oldest} s behind`);
  },
);
