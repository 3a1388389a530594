// A repository or a database that two of a session's folders hold.
import { execFileSync } from 'node:child_process';
import { describe, expect } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { openNewest, treeAsTaken } from '../../../src/store/history.ts';
import { testWith } from '../../helpers/box.js';
import { checkpointNow, randomSource, restoreNow, resumeNow, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const test = testWith('sqlite3', 'git');
const PRELUDE =
  'commit() { echo $1 > f; git add f; git -c user.name=t -c user.email=t@example.invalid commit -qm $1; }';
const INIT = 'git init -qb main --template=; commit zero';
const STATE =
  'git fsck --no-dangling; git for-each-ref --format="%(refname:short)=%(subject)"; git diff --cached --stat';

/** Two folders that hold what `script` made. */
async function twoFolders(box, script) {
  const [a, b, out] = [box.session, box.homeOf('other'), `${box.home}/out`];
  const sh = (root, line) =>
    execFileSync('sh', ['-ec', `${PRELUDE}; ${line}`], { cwd: `${root}/scratchpad`, env: box.env, encoding: 'utf8' });
  const save = () => checkpointNow(storeOf(box), [a, b]);
  const restored = async (line, request) => {
    removeTree(out);
    expect((await restoreNow(storeOf(box), out, request)).failed).toEqual([]);
    return sh(out, line);
  };
  writeTree(a, { 'scratchpad/': '' });
  sh(a, script);
  await checkpointNow(storeOf(box), a);
  await resumeNow(storeOf(box), b);
  return { a, b, sh, save, restored };
}

describe('promise 8, two folders never merge a unit', () => {
  test('the newer repository wins whole, and the other is in history', async ({ box }) => {
    const { a, b, sh, save, restored } = await twoFolders(
      box,
      `${INIT}; git checkout -qb side; commit s; git checkout -q main`,
    );
    sh(
      a,
      'git branch -qD side; commit one; git branch new; git reflog expire --expire=now --all; git gc -q --prune=now',
    );
    await save();
    sh(b, 'git checkout -q side; commit two');
    expect((await save()).problems).toContainEqual(expect.stringMatching(/^scratchpad\/\.git differs/));
    expect(await restored(STATE)).toBe('main=zero\nside=two\n');
    const entries = treeAsTaken((await openNewest(storeOf(box))).entries);
    expect(await restored(STATE, { entries })).toBe('main=one\nnew=one\n');
  });

  test.for(['git update-index --really-refresh; git status', 'git fetch -q .'])(
    '`%s` in the copy that is behind changes nothing, and is no conflict',
    async (look, { box }) => {
      const { a, b, sh, save, restored } = await twoFolders(box, INIT);
      sh(a, 'commit one');
      await save();
      sh(b, look);
      expect((await save()).problems).toEqual([]);
      expect(await restored(STATE)).toBe('main=one\n');
      sh(a, 'rm -rf .git');
      await save();
      sh(b, `touch f; ${look}`);
      await save();
      expect(await restored('ls -A')).toBe('f\n');
    },
  );

  test('a gc in the copy that is behind does not beat a commit', async ({ box }) => {
    const { a, b, sh, save, restored } = await twoFolders(box, INIT);
    sh(a, 'commit one');
    await save();
    sh(b, 'git gc -q');
    await save();
    expect(await restored(STATE)).toBe('main=one\n');
  });

  test("one folder's new log does not join the other's database, even in one save", async ({ box }) => {
    const { a, b, sh, save, restored } = await twoFolders(
      box,
      "sqlite3 db 'pragma journal_mode=wal; create table t(v)'",
    );
    const insert = (count) => `'insert into t select hex(randomblob(100)) from generate_series(1, ${count})'`;
    sh(a, `sqlite3 db '.dbconfig no_ckpt_on_close on' ${insert(7)}`);
    sh(b, `sqlite3 db ${insert(300)}`);
    await save();
    expect(await restored("sqlite3 db 'pragma integrity_check; select count(*) from t'")).toBe('ok\n300\n');
  });

  test.for([1, 2, 3])(
    'after any work in either, the repository is as one of them has it (seed %i)',
    async (seed, { box }) => {
      const { a, b, sh, save, restored } = await twoFolders(box, INIT);
      const random = randomSource(seed * 7919);
      for (let step = 0; step < 12; step++) {
        const work = [
          `commit c${step}`,
          `git checkout -qb b${step}; commit c${step}`,
          'git checkout -qf main; git branch --format="%(refname:short)" | grep ^b | xargs -n1 git branch -qD 2>&1 || true',
          'git reflog expire --expire=now --all; git gc -q --prune=now',
          'git pack-refs --all',
          'touch f; git status',
          'git fetch -q .',
        ];
        sh([a, b][random(2)], work[random(work.length)]);
        if (random(3) === 0) continue;
        await save();
        const state = await restored(STATE);
        expect([sh(a, STATE), sh(b, STATE)]).toContain(state);
        const resumed = [a, b][random(6)];
        if (resumed) await resumeNow(storeOf(box), resumed);
        if (resumed) expect(sh(resumed, STATE)).toBe(state);
      }
    },
  );
});
