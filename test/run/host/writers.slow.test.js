import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { readHead, readManifests } from '../../../src/store/manifest.ts';
import { ID, testWith, until } from '../../helpers/box.js';
import { randomSource, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const WRITERS = fileURLToPath(new URL('writers.js', import.meta.url));
const countRows = (name) =>
  `sqlite3 ${name} 'pragma integrity_check' | grep -qx ok; sqlite3 ${name} 'select count(*) / 50.0 from t not indexed'`;

/** Each program's own check, which prints how many commits there are. */
const CHECKS = {
  'rollback.db': countRows('rollback.db'),
  'wal.db': countRows('wal.db'),
  repo: 'cd repo; git fsck --no-dangling >&2; git add .; git rev-list --count HEAD',
  'state.json': 'jq length state.json',
  'run.log': 'seq $(wc -l < run.log) | cmp - run.log; wc -l < run.log',
};

const commitsBy = (box, name, time) =>
  Math.max(
    0,
    ...box
      .read('notes', name)
      .split('\n')
      .map((line) => line.split(' ').map(Number))
      .filter(([at]) => at && at <= time)
      .map(([, count]) => count),
  );

async function check(box, dir, name) {
  const { code, stdout, stderr } = await box.sh(`set -e; ${CHECKS[name]}`, { cwd: dir });
  expect([code, Number.isInteger(Number(stdout))], `${name}: ${stdout} ${stderr}`).toEqual([0, true]);
  return Number(stdout);
}

testWith('sqlite3', 'git', 'jq').for([
  [1, 'a power cut', ''],
  [2, 'a sweep', ''],
  [3, 'a power cut', 'large/'],
  [4, 'a sweep', 'large/'],
])(
  'promise 8: with seed %d, what real writers committed works after %s, in scratchpad/%s',
  async ([seed, ending, inside], { box }) => {
    const random = randomSource(seed * 7919);
    const dir = `scratchpad/${inside}`;
    // Beside this many files, the writers' folder is a part with a pace of its own.
    const filler = Object.fromEntries(Array.from({ length: inside ? 2100 : 0 }, (_, i) => [`${dir}z${i}`, '']));
    writeTree(box.home, { 'notes/': '' });
    await box.liveAgent('true');
    writeTree(box.session, { [dir]: '', ...filler });
    const writers = box.start(process.execPath, [WRITERS, `${box.home}/notes`], {
      cwd: `${box.session}/${dir}`,
      detached: true,
    });
    await until(() => Object.keys(CHECKS).every((name) => commitsBy(box, name, Date.now()) > 1));
    const startedAt = Date.now();
    await sleep(9000 + random(4000)); // where in their work the end comes
    const endedAt = Date.now();
    process.kill(-writers.pid, 'SIGKILL');
    if (ending === 'a sweep') {
      const files = fs
        .readdirSync(`${box.session}/${dir}`, { recursive: true })
        .filter((name) => !name.startsWith('z'));
      while (files.length > 0) {
        for (const name of files.splice(random(files.length), 1 + random(40)))
          if (!fs.statSync(`${box.session}/${dir}/${name}`).isDirectory()) fs.rmSync(`${box.session}/${dir}/${name}`);
        await sleep(random(600)); // the sweep's own pace
      }
      fs.rmSync(`${box.session}/.cr-marker`);
      await until(() => !readHead(storeOf(box)).manifest.homes[0].marker);
    }
    await box.killAll();
    box.wipe();

    const { stderr } = await box.cr('restore', ID);
    for (const name of Object.keys(CHECKS)) {
      const commits = await check(box, `${box.session}/${dir}`, name);
      const isToldOlder = new RegExp(`${name}.*older.* ago`).test(stderr);
      if (!isToldOlder) expect(commits, name).toBeGreaterThanOrEqual(commitsBy(box, name, endedAt - 5000));
    }
    const whileWriting = readManifests(storeOf(box)).filter(({ time }) => time > startedAt + 5000 && time < endedAt);
    for (const { number } of whileWriting) {
      removeTree(`${box.project}/out`);
      await box.cr('restore', ID, '--at', `${number}`, '--to', 'out');
      for (const name of Object.keys(CHECKS)) await check(box, `${box.project}/out/${dir}`, name);
    }
    expect([whileWriting.length > 0, box.read('notes/errors')]).toEqual([true, '']);
  },
);
