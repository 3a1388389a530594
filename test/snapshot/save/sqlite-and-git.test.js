// Databases and repositories, with the real programs.
import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { expect } from 'vitest';
import { removeTree } from '../../../scripts/sandbox.mjs';
import { TICK_MS } from '../../../src/snapshot/live-entry.ts';
import { openNewest } from '../../../src/store/history.ts';
import { testWith, until } from '../../helpers/box.js';
import { checkpointNow, newestFiles, restoreNow, resumeNow, storeOf } from '../../helpers/store.js';
import { writeTree } from '../../helpers/tree.js';

const test = testWith('sqlite3', 'git');
const GIT = {
  GIT_AUTHOR_NAME: 't',
  GIT_AUTHOR_EMAIL: 't@example.invalid',
  GIT_COMMITTER_NAME: 't',
  GIT_COMMITTER_EMAIL: 't@example.invalid',
};
const rows = (count) => `insert into t select hex(randomblob(100)) from generate_series(1, ${count});`;
const CHECK = "sqlite3 a.db 'pragma integrity_check; select count(*) from t not indexed'";

function sh(box, script, root = box.session) {
  fs.mkdirSync(`${root}/scratchpad`, { recursive: true });
  return execFileSync('sh', ['-ec', script], {
    cwd: `${root}/scratchpad`,
    env: { ...box.env, ...GIT },
    encoding: 'utf8',
    stdio: 'pipe',
  }).trim();
}

async function afterRestore(box, script) {
  const out = `${box.home}/out`;
  removeTree(out);
  expect((await restoreNow(storeOf(box), out)).failed).toEqual([]);
  return sh(box, script, out);
}

/** A connection that stays open. The function resolves once the statements have run. */
function connect(box) {
  const child = spawn('sqlite3', [`${box.session}/scratchpad/a.db`], { env: box.env });
  box.children.push(child);
  let said = '';
  child.stdout.on('data', (data) => (said += data));
  return async (statements) => {
    said = '';
    child.stdin.write(`${statements}\nselect 'done';\n`);
    await until(() => said.includes('done'));
  };
}

const checkpoint = (box, options) => checkpointNow(storeOf(box), box.session, options);
const sweepMarker = (box) => writeTree(box.session, { '.cr-marker': null }) ?? checkpoint(box);

test('promise 8: an open transaction is rolled back, and its journal never returns once it has committed', async ({
  box,
}) => {
  sh(box, `sqlite3 a.db "create table t(v); create index i on t(v); ${rows(500)}"`);
  const sql = connect(box);
  await sql(`pragma cache_size=10; begin; ${rows(500)}`);
  await checkpoint(box);
  expect(await afterRestore(box, `ls | xargs; ${CHECK}`)).toBe('a.db a.db-journal\nok\n500');
  await sql(`commit; ${rows(500)}`);
  await checkpoint(box);
  await sweepMarker(box);
  expect(await afterRestore(box, `ls | xargs; ${CHECK}`)).toBe('a.db\nok\n1500');
});

test('promise 8: a log that a sweep took comes back with its database, unless the database has moved on', async ({
  box,
}) => {
  sh(
    box,
    `sqlite3 a.db 'pragma journal_mode=wal; create table t(v)'; sqlite3 a.db '.dbconfig no_ckpt_on_close on' "${rows(7)}"`,
  );
  await checkpoint(box);
  sh(box, 'rm -f a.db-wal a.db-shm');
  await checkpoint(box);
  await sweepMarker(box);
  expect(await afterRestore(box, CHECK)).toBe('ok\n7');
  sh(box, `sqlite3 a.db "${rows(3)}"`);
  await checkpoint(box);
  expect(await afterRestore(box, CHECK)).toBe('ok\n3');
});

test('promise 8: a database that is written under every read keeps its last whole copy', async ({ box }) => {
  sh(box, `sqlite3 data.bin "create table t(v); ${rows(100)}"; ln -s data.bin a.db`);
  await checkpoint(box);
  sh(box, `sqlite3 data.bin "${rows(100)}"`);
  const file = `${box.session}/scratchpad/data.bin`;
  const read = fs.readSync;
  // A commit lands in the middle of each copy.
  fs.readSync = (fd, buffer, ...rest) => {
    if (buffer.length > 10_000 && fs.fstatSync(fd).ino === fs.statSync(file).ino)
      sh(box, `sqlite3 data.bin "${rows(1)}"`);
    return read(fd, buffer, ...rest);
  };
  const { skipped } = await checkpoint(box).finally(() => (fs.readSync = read));
  expect(skipped).toEqual([{ path: 'scratchpad/data.bin', reason: expect.stringContaining('last whole version') }]);
  expect(await afterRestore(box, CHECK)).toBe('ok\n100');
  expect((await openNewest(storeOf(box))).entries.filter(({ state }) => state === 'torn')).toHaveLength(1);
});

test("promise 8: one folder's database is never paired with another's log", async ({ box }) => {
  const other = box.homeOf('other');
  sh(box, "sqlite3 a.db 'pragma journal_mode=wal; create table t(v)'");
  await checkpoint(box);
  await resumeNow(storeOf(box), other);
  sh(box, `sqlite3 a.db '.dbconfig no_ckpt_on_close on' "${rows(7)}"`);
  await checkpointNow(storeOf(box), [box.session, other]);
  sh(box, `sqlite3 a.db "${rows(300)}"`, other);
  await checkpointNow(storeOf(box), [box.session, other]);
  expect(await afterRestore(box, CHECK)).toBe('ok\n300');
});

const commit = (text) => `echo ${text} > f; git add f; git commit -qm ${text}`;
const LOG = 'cd r; git fsck --no-dangling; git log --format=%s | xargs; git add f';

test.for([0, 1, 2, 3, 5, 8, 13])(
  'promise 8: a repository that commits and packs itself at read %d of a save is sound',
  async (at, { box }) => {
    sh(box, `git init -q --template= r; cd r; ${commit('one')}`);
    await checkpoint(box);
    sh(box, `cd r; ${commit('two')}; git branch side; ${commit('three')}; touch .git/index.lock`);
    let reads = 0;
    await checkpoint(box, {
      onProgress: () => reads++ === at && sh(box, `cd r; rm .git/index.lock; ${commit('four')}; git gc -q`),
    });
    expect(await afterRestore(box, LOG)).toMatch(/^(four )?three two one$/);
    await checkpoint(box);
    await sweepMarker(box);
    expect(await afterRestore(box, LOG)).toBe('four three two one');
    expect(Object.keys(await newestFiles(storeOf(box))).filter((name) => /lock$|git\/refs\/heads/.test(name))).toEqual(
      [],
    );
  },
);

test('promise 8: a loose ref that was packed while no session was at work does not come back', async ({ box }) => {
  for (const script of [`git init -q --template= r; cd r; ${commit('one')}`, `cd r; ${commit('two')}; git gc -q`]) {
    sh(box, script);
    await checkpoint(box, { activity: 'idle' });
  }
  expect(await afterRestore(box, LOG)).toBe('two one');
});

test.for([
  ['a bare repository under any name', 'git init -q --bare --template= origin', 'origin'],
  [
    "a submodule's repository",
    'git init -q --template= top; git init -q --bare --template= top/.git/modules/lib/x',
    'top/.git/modules/lib/x',
  ],
])('promise 8: %s that is pushed to at every read of a save is sound', async ([, create, dir], { box }) => {
  let version = 0;
  const push = () =>
    sh(box, `cd ~/work; ${commit(`v${version++}`)}; git push -q '${box.session}/scratchpad/${dir}' HEAD:refs/heads/m`);
  sh(box, `${create}; git init -q --template= ~/work`);
  push();
  await checkpoint(box, { onProgress: () => version < 6 && push() });
  expect(
    await afterRestore(
      box,
      `git --git-dir=${dir} fsck --no-dangling 2>/dev/null; git --git-dir=${dir} log -1 --format=%s m`,
    ),
  ).toMatch(/^v\d$/);
});

test('promise 3: a branch that a sweep takes just after a commit comes back', async ({ box }) => {
  for (const script of [
    `git init -q --template= r; cd r; ${commit('one')}; git branch old`,
    `cd r; ${commit('two')}; rm .git/refs/heads/old`,
  ]) {
    sh(box, script);
    await checkpoint(box);
  }
  await sweepMarker(box);
  expect(await afterRestore(box, 'git -C r log --format=%s old')).toBe('one');
});

const HEAD_OBJECT = '.git/objects/$(git rev-parse HEAD | sed "s|..|&/|")';
const PACKS = '.git/objects/pack';
/** Gives a write to `file` and the last change of `folder` the same time, however slow the machine is. */
const inOneTick = (file, folder) => `touch ${file}; touch -r ${file} ${folder}`;

function someTicks() {
  const start = Date.now();
  return until(() => Date.now() > start + 3 * TICK_MS);
}

test.for([
  ['a new object', 'true', `rm ${HEAD_OBJECT}`],
  ['whole folders of objects', 'true', 'rm -r .git/objects/??'],
  ['a new object as git writes', 'true', `o=${HEAD_OBJECT}; rm $o; ${inOneTick('.git/index', '$(dirname $o)')}`],
  ['a new pack as git writes', 'git gc -q', `rm ${PACKS}/*; ${inOneTick('.git/index', PACKS)}`],
  ["a pack's index as git writes it", 'git gc -q', `rm ${PACKS}/*.idx; ${inOneTick(`${PACKS}/*.pack`, PACKS)}`],
  ['a new pack while git begins another', 'git gc -q', `rm ${PACKS}/*; touch ${PACKS}/tmp_pack_x`],
  [
    "a new branch's commit, and every saved ref",
    'git checkout -qb side',
    `rm ${HEAD_OBJECT}; cd .git; rm -r HEAD COMMIT_EDITMSG index logs $(find refs -type f ! -name side)`,
  ],
  ['all but a new commit graph', 'git gc -q', `rm ${PACKS}/*; cd .git; rm -r COMMIT_EDITMSG index logs packed-refs`],
])(
  'promise 8: a sweep that takes %s, before the commit is saved, leaves the repository sound',
  async ([, work, take], { box }) => {
    sh(box, `git init -q --template= r; cd r; ${commit('one')}`);
    await checkpoint(box);
    sh(box, `cd r; ${commit('two')}; ${work}`);
    await someTicks();
    sh(box, `cd r; ${take}`);
    expect((await checkpoint(box, { expectsWriters: true })).skipped).toMatchObject([{ path: 'scratchpad/r/.git' }]);
    await sweepMarker(box);
    expect(await afterRestore(box, 'cd r; git fsck 2>/dev/null; git log --all --format=%s')).toBe('one');
  },
);

test.for(['git gc -q --prune=now', 'git repack -qad', 'git maintenance run --auto'])(
  'a commit that is followed by `%s` is saved at once',
  async (tidy, { box }) => {
    sh(box, `git init -q --template= r; cd r; ${commit('one')}`);
    await checkpoint(box);
    sh(box, `cd r; ${commit('two')}; ${tidy}`);
    expect((await checkpoint(box, { expectsWriters: true })).skipped).toEqual([]);
    expect(await afterRestore(box, 'cd r; git fsck 2>/dev/null; git log -1 --format=%s')).toBe('two');
  },
);

test("a removal in the tick in which git ends its packing is git's own", async ({ box }) => {
  sh(box, `git init -q --template= r; cd r; ${commit('one')}`);
  await checkpoint(box);
  sh(box, `cd r; ${commit('two')}; git gc -q`);
  await someTicks();
  sh(box, `cd r; ${inOneTick('.git/info/refs', PACKS)}`);
  expect((await checkpoint(box, { expectsWriters: true })).skipped).toEqual([]);
  expect(await afterRestore(box, LOG)).toBe('two one');
});

test('objects that go from a repository in which nothing is new are deleted at once', async ({ box }) => {
  sh(box, `git init -q --template= r; cd r; ${commit('one')}`);
  const spare = sh(box, 'echo spare | git -C r hash-object -w --stdin');
  await someTicks();
  await checkpoint(box);
  sh(box, 'git -C r prune');
  expect((await checkpoint(box, { expectsWriters: true })).skipped).toEqual([]);
  expect(await afterRestore(box, `git -C r cat-file -e ${spare} || echo gone`)).toBe('gone');
});

test('promise 8: a transaction that keeps no journal on disk does not displace the sound database', async ({ box }) => {
  sh(box, `sqlite3 a.db "create table t(v); create index i on t(v); ${rows(500)}"`);
  await checkpoint(box);
  await connect(box)(`pragma journal_mode=memory; pragma cache_size=10; begin; ${rows(500)}`);
  await checkpoint(box);
  expect(await afterRestore(box, CHECK)).toBe('ok\n500');
});

test('promise 8: a database that is always larger than it states is saved, each time it changes', async ({ box }) => {
  for (const [sql, count] of [
    ['create table t(v);', 5],
    ['', 10],
  ]) {
    sh(box, `sqlite3 a.db '.filectrl chunk_size 1000000' "${sql} ${rows(5)}"`);
    expect(fs.statSync(`${box.session}/scratchpad/a.db`).size).toBe(1_000_000);
    expect((await checkpoint(box)).skipped).toEqual([]);
    expect(await afterRestore(box, CHECK)).toBe(`ok\n${count}`);
  }
});

test("a database's sidecars are excluded with it or not at all, and its index is not saved", async ({ box }) => {
  for (const name of ['a', 'secret'])
    sh(box, `sqlite3 ${name}.db '.dbconfig no_ckpt_on_close on' 'pragma journal_mode=wal; create table t(v)'`);
  sh(box, "sqlite3 b.db 'create table t(v)'");
  const config = { exclude: ['secret.db', '*-wal'] };
  // The first saves may come within a clock tick of the writes.
  await until(async () => (await checkpoint(box, { config })).committed === 0);
  expect(Object.keys(await newestFiles(storeOf(box)))).toEqual([
    'scratchpad/a.db',
    'scratchpad/a.db-wal',
    'scratchpad/b.db',
  ]);
});

test('promise 8: an exclude pattern takes nothing out of a repository unless it names .git', async ({ box }) => {
  sh(
    box,
    `git init -q --template= r; cd r; ${commit('one')}; git branch build; mkdir .git/lfs; touch build .git/lfs/x; git init -q ../vendor/lib`,
  );
  await checkpoint(box, { config: { exclude: ['build', 'logs/', '*.idx', 'vendor', '**/.git/lfs'] } });
  const kept = Object.keys(await newestFiles(storeOf(box))).filter((path) => /build|lfs|vendor/.test(path));
  expect(kept).toEqual(['scratchpad/r/.git/logs/refs/heads/build', 'scratchpad/r/.git/refs/heads/build']);
});
