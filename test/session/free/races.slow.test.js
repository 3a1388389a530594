import fs from 'node:fs';
import { describe } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { ID, test, until } from '../../helpers/box.js';
import { withFaults } from '../../helpers/faults.js';
import { readTree, writeTree } from '../../helpers/tree.js';
import { freeWith } from './interfere.js';

const FILES = {
  'scratchpad/log': 'one\n',
  'scratchpad/a.db': 'SQLite format 3\0'.padEnd(512, 'x'),
  'scratchpad/a.db-wal': 'rows',
  'scratchpad/.git/HEAD': 'ref: refs/heads/main',
  'scratchpad/.git/refs/heads/main': 'commit',
  'tasks/b.output': 'output',
};

/** What a killed run had moved aside stays out of sight until the next one, or a restore. */
const liveFiles = (box) =>
  Object.fromEntries(
    Object.entries(fs.existsSync(box.session) ? readTree(box.session) : {}).filter(
      ([path]) => !path.startsWith('.cr-'),
    ),
  );

/** Starts afresh for each step, until `attempt` says that cr had no such step. */
async function atEveryStep(box, expect, attempt, stride = 1) {
  let step = 1;
  for (; ; step += stride) {
    for (const dir of [box.root, box.store, box.state]) removeTree(dir);
    writeTree(box.session, FILES);
    if (!(await attempt(step))) break;
  }
  expect(step).toBeGreaterThan(10);
}

describe.concurrent('cr save --free', () => {
  test('promise 3: killed at any step, it splits no unit, counts as no deletion, and can be finished', async ({
    box,
    expect,
  }) => {
    await atEveryStep(box, expect, async (step) => {
      const { hasInterfered } = await freeWith(box, step, 'kill -9 $PPID');
      const has = (name) => fs.existsSync(`${box.session}/scratchpad/${name}`);
      expect(has('.git/HEAD'), `step ${step}`).toBe(has('.git/refs/heads/main'));
      expect(has('a.db') && !has('a.db-wal'), `step ${step}`).toBe(false);
      await box.cr('save', ID);
      if (step % 2) {
        expect((await box.cr('save', ID, '--free')).code).toBe(0);
        expect(fs.existsSync(box.session), `step ${step}`).toBe(false);
      }
      expect(await box.cr('restore', ID), `step ${step}`).toMatchObject({ code: 0 });
      expect(liveFiles(box), `step ${step}`).toEqual(FILES);
      return hasInterfered;
    });
  });

  test('promise 3: a save at any step of it does not turn the rest into a deletion', async ({ box, expect }) => {
    await atEveryStep(box, expect, async (step) => {
      const { hasInterfered } = await freeWith(box, step, `cr save ${ID}`);
      await box.cr('save', ID);
      await box.cr('restore', ID);
      expect(liveFiles(box), `step ${step}`).toEqual(FILES);
      return hasInterfered;
    });
  });

  test('promise 4: what a writer adds at any step is still there', async ({ box, expect }) => {
    await atEveryStep(box, expect, async (step) => {
      const script = 'mkdir -p $S; echo two >> $S/log; echo new > $S/new; test -d $S/.git && echo tag > $S/.git/tag';
      if (!(await freeWith(box, step, script)).hasInterfered) return false;
      const live = liveFiles(box);
      expect([live['scratchpad/log'], live['scratchpad/new']], `step ${step}`).toEqual([
        expect.stringMatching(/two\n$/),
        'new\n',
      ]);
      expect('scratchpad/.git/tag' in live, `step ${step}`).toBe('scratchpad/.git/HEAD' in live);
      expect(await box.stored('scratchpad/log')).toBe('one\n');
      return true;
    });
  });

  test('promise 4: a writer that opens a file at the last moment keeps it', async ({ box, expect }) => {
    writeTree(box.session, FILES);
    const job = 'exec 3>>$S/log; (until test -e ~/go; do sleep 0.05; done; echo two >&3; touch ~/done) &';
    expect((await freeWith(box, 'log', job)).stderr).toContain('is using it');
    writeTree(box.home, { go: '' });
    await until(() => fs.existsSync(`${box.home}/done`));
    expect(liveFiles(box)).toEqual({ ...FILES, 'scratchpad/log': 'one\ntwo\n' });
  });

  test('promise 9: a resume that starts at any step gets all its files', async ({ box, expect }) => {
    box.transcript([{ type: 'user', message: { content: 'work' } }]);
    const resume = `(STAND_IN_SCRIPT='cp -R $SCRATCH/.. ~/seen' cr --resume ${ID}; touch ~/done) &`;
    const untilBegun = `until test -e ~/done || ls "${box.state}"/claims/*watched*; do sleep 0.02; done`;
    const attempt = async (step) => {
      for (const name of ['seen', 'done']) removeTree(`${box.home}/${name}`);
      if (!(await freeWith(box, step, `${resume} ${untilBegun}`)).hasInterfered) return false;
      await until(() => fs.existsSync(`${box.home}/done`));
      expect([readTree(`${box.home}/seen`), liveFiles(box)], `step ${step}`).toEqual([FILES, FILES]);
      return true;
    };
    await atEveryStep(box, expect, attempt, 2);
  });

  test('promise 2: a store that fills up at any step of the save costs no file', async ({ box, expect }) => {
    await atEveryStep(box, expect, async (step) => {
      const { code } = await box.cr('save', '--free', withFaults({ FAULT: 'full', FAULT_AT: step }));
      if (code === 0) await box.cr('restore', ID);
      expect(liveFiles(box), `step ${step}`).toEqual(FILES);
      return code !== 0;
    });
  });
});
