// Ten times the size: time should grow no faster than the work, and memory not with a file's size.
import fs from 'node:fs';
import path from 'node:path';
import { removeTree } from '../sandbox.mjs';
import { ID, inSandbox, median, printTable, scaled, settle, timed } from './measure.mjs';
import { generate, LARGE_TREE, WORKLOADS } from './workloads.mjs';

const cell = ({ ms, mib }) => `${(ms / 1000).toFixed(2)} s, ${mib.toFixed(0)} MiB`;

export const scale = () =>
  saveAndRestore({
    '20,000 files': WORKLOADS.tree,
    'a 0.5 GB file': [[1, 5e8, 'log', 'scratchpad/log']],
    'a 5 GB file': [[1, 5e9, 'log', 'scratchpad/log']],
  });

export const memory = () => saveAndRestore({ '200,000 files': LARGE_TREE });

async function saveAndRestore(cases) {
  const rows = [];
  for (const [name, workload] of Object.entries(cases)) {
    await inSandbox((box) => {
      generate(workload, box.session);
      // What was written first may have left the page cache by now, which would favour the smaller case.
      timed(box, ['find', box.session, '-type', 'f', '-exec', 'cat', '{}', '+']);
      const run = (...args) => settle() && cell(timed(box, ['cr', ...args]));
      const saves = [run('save'), run('save')];
      fs.renameSync(box.session, path.join(box.dir, 'source'));
      rows.push([name, ...saves, run('restore', ID)]);
    });
  }
  printTable(['one run each', 'first', 'no change', 'restore'], rows);
}

/** Each session is a copy of one saved `night`, with its packs shared through hard links. */
export async function sessions() {
  await inSandbox((box) => {
    generate(WORKLOADS.night, box.session);
    timed(box, ['cr', 'save']);
    removeTree(box.root);
    const folder = (n) =>
      path.join(box.store, 'sessions', n ? ID.replace(/^.{8}/, n.toString(16).padStart(8, '0')) : ID);
    let made = 1;
    const rows = [1000, 10_000].map(scaled).map((count) => {
      for (; made < count; made++) {
        fs.mkdirSync(folder(made));
        for (const name of fs.readdirSync(folder(0)))
          fs.linkSync(path.join(folder(0), name), path.join(folder(made), name));
      }
      const run = (...args) =>
        `${(median([1, 2, 3].map(() => timed(box, ['cr', 'snapshots', ...args]).ms)) / 1000).toFixed(2)} s`;
      return [count, run(), run('find', 'verdicts'), run('find', 'figure_0')];
    });
    printTable(['sessions of 452 files', 'cr snapshots', 'find, no match', 'find, a match in each'], rows);
  });
}

/** What a cron job costs when nothing has changed. Each session has one file and a conversation. */
export async function cron() {
  await inSandbox((box) => {
    let made = 0;
    const rows = [300, 3000].map(scaled).map((count) => {
      for (; made < count; made++) {
        const [id, slug] = [crypto.randomUUID(), `-project-${Math.floor(made / 3)}`];
        for (const file of [
          `${box.root}/${slug}/${id}/scratchpad/a`,
          `${box.home}/.claude/projects/${slug}/${id}.jsonl`,
        ]) {
          fs.mkdirSync(path.dirname(file), { recursive: true });
          fs.writeFileSync(file, '{}\n');
        }
      }
      const [, ...unchanged] = [0, 1, 2, 3].map(() => timed(box, ['cr', 'save', '--all']).ms);
      return [count, `${(median(unchanged) / 1000).toFixed(2)} s`];
    });
    printTable(['sessions, three to a project', 'an unchanged cr save --all'], rows);
  });
}
