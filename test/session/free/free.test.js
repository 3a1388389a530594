import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { describe } from 'vitest';
import { PLATFORM } from '../../../scripts/sandbox.mjs';
import { freeSession } from '../../../src/session/free/free.ts';
import { tidyStore } from '../../../src/session/tidy-up.ts';
import { ID, OTHER_ID, test, testWith, until } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import {
  AWKWARD_TREE,
  describeTree,
  expectSameTree,
  filesOf,
  flipByte,
  noise,
  readTree,
  writeTree,
} from '../../helpers/tree.js';
import { freeWith } from './interfere.js';

const DATABASE = 'SQLite format 3\0'.padEnd(512, 'x');
const leftBy = ({ sessions }, box) =>
  Object.fromEntries(
    sessions
      .flatMap(({ freed }) => freed.left)
      .map(({ path, reason }) => [path.replace(`${box.session}/`, ''), reason]),
  );

describe.concurrent('cr save --free', () => {
  test('many files that stay for one reason take few lines', async ({ box, expect }) => {
    box.configure({ exclude: ['*.log'] });
    writeTree(box.session, Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`scratchpad/${i}.log`, 'x'])));
    const lines = (await box.cr('save', ID, '--free')).stderr.trim().split('\n');
    expect([lines.length, lines.at(-1)]).toEqual([11, expect.stringContaining('left 40 more')]);
  });

  testWith('git', 'python3')(
    'promise 5: the folder goes, is not taken for deleted, and comes back exact',
    async ({ box, expect }) => {
      box.dropRoot();
      const made = await box.sh(
        `mkdir -p ${box.session}/scratchpad && chmod 700 ${box.root} && cd ${box.session}/scratchpad && ${AWKWARD_TREE}`,
      );
      expect(made).toMatchObject({ code: 0 });
      const before = describeTree(box.session);
      expect(await box.cr('save', '--free')).toMatchObject({
        code: 0,
        stdout: expect.stringMatching(/^Freed \d/m),
        stderr: expect.stringMatching(/^cr: 11111111: left: .*fifo: .*\n$/),
      });
      expect(fs.readdirSync(box.session, { recursive: true })).toEqual(['scratchpad', 'scratchpad/fifo']);
      await box.cr('save', ID);
      await box.cr('restore', ID);
      expectSameTree(expect, describeTree(box.session), before);
    },
  );

  test('promise 3: what was deleted just before stays deleted', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a', 'scratchpad/b': 'b' });
    await box.agent('rm $SCRATCH/b').done;
    await box.cr('save', '--all', '--free');
    expect(fs.existsSync(box.session)).toBe(false);
    await box.cr('restore', ID);
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'a' });
  });

  test('it leaves and names what is excluded or unsaved, with the rest of its database or repository', async ({
    box,
    expect,
  }) => {
    box.configure({ exclude: ['*.ckpt', 'cache/', '**/.git/objects/*.ckpt'], maxFileSize: '1KB' });
    const staying = {
      'scratchpad/m.ckpt': 'only copy',
      'scratchpad/cache/a': 'a',
      'scratchpad/big': 'x'.repeat(2000),
      'scratchpad/a.db': DATABASE,
      'scratchpad/a.db-wal': 'x'.repeat(2000),
      'scratchpad/repo/.git/HEAD': 'ref',
      'scratchpad/repo/.git/objects/p.ckpt': 'pack',
    };
    writeTree(box.session, { ...staying, 'scratchpad/repo/goes': 'x', 'tasks/goes': 'x' });
    const result = await box.json('save', '--free');
    expect(readTree(box.session)).toEqual(staying);
    expect(result.sessions[0].freed).toMatchObject({ files: 2, bytes: 2 });
    expect(leftBy(result, box)).toMatchObject({
      'scratchpad/m.ckpt': expect.stringContaining('exclude'),
      'scratchpad/cache': expect.stringContaining('exclude'),
      'scratchpad/big': expect.stringContaining('not saved'),
      'scratchpad/a.db': expect.any(String),
      'scratchpad/repo/.git': expect.stringContaining('belongs with'),
    });
    await box.cr('save', ID);
    expect((await box.json('restore', ID)).restored).toEqual(['scratchpad/repo/goes', 'tasks/goes']);
  });

  test('promise 8: a database of any make goes whole or stays whole', async ({ box, expect }) => {
    box.configure({ maxFileSize: '1KB' });
    const level = (name, log) => ({
      [`scratchpad/${name}/CURRENT`]: 'M',
      [`scratchpad/${name}/MANIFEST-1`]: 'm',
      [`scratchpad/${name}/3.log`]: log,
    });
    const staying = {
      ...level('large', 'x'.repeat(2000)),
      'scratchpad/d.duckdb': 'd',
      'scratchpad/d.duckdb.wal': 'x'.repeat(2000),
    };
    const all = { ...staying, ...level('small', 'x'), 'scratchpad/e.duckdb': 'e', 'scratchpad/e.duckdb.wal': 'x' };
    writeTree(box.session, all);
    await box.cr('save', '--free');
    expect(readTree(box.session)).toEqual(staying);
    await box.cr('restore', ID);
    expect(readTree(box.session)).toEqual(all);
  });

  testWith('git')('a registered worktree stays', async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/goes': 'x' });
    const commit = 'git -c user.name=t -c user.email=t@example.invalid commit -qm first';
    await box.sh(
      `git init -q && echo a > a && git add a && ${commit} && git worktree add -q ${box.session}/scratchpad/tree`,
    );
    expect(leftBy(await box.json('save', '--free'), box)).toEqual({
      'scratchpad/tree': 'it is a registered git worktree',
    });
    expect(Object.keys(readTree(box.session)).sort()).toEqual(['scratchpad/tree/.git', 'scratchpad/tree/a']);
  });

  test('a running session stays, which in cron is no failure and no message', async ({ box, expect }) => {
    const agent = await box.liveAgent('echo a > $SCRATCH/a');
    writeTree(box.homeOf(OTHER_ID), { 'scratchpad/b': 'b' });
    expect(await box.cr('save', '--all', '--free', '--quiet')).toMatchObject({ code: 0, stdout: '', stderr: '' });
    expect([readTree(box.session), fs.existsSync(box.homeOf(OTHER_ID))]).toEqual([{ 'scratchpad/a': 'a\n' }, false]);
    await agent.stop();
  });

  test('promise 2: a folder stays if forgetAfter would then erase its snapshots', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    const context = contextOf(box, { config: { forgetAfter: 1 } });
    expect((await freeSession(context, ID, {})).left).toMatchObject([
      { reason: expect.stringContaining('forgetAfter') },
    ]);
    await tidyStore(context, true);
    expect([readTree(box.session), await box.stored('a')]).toEqual([{ 'scratchpad/a': 'a' }, 'a']);
  });

  test('a session that runs under another config folder stays', async ({ box, expect }) => {
    const profile = { CLAUDE_CONFIG_DIR: `${box.home}/work` };
    const script = 'echo a > $SCRATCH/a; echo ready; exec sleep 300';
    const claude = box.start(`${box.bin}/claude`, [], {
      env: { ...profile, STAND_IN_ID: ID, STAND_IN_SCRIPT: script },
    });
    await until(() => claude.text().includes('ready'));
    // Elsewhere the stand-in goes by the name of node.
    if (PLATFORM === 'linux')
      expect((await box.cr('save', '--all', '--free')).stderr).toContain('a claude with another config folder');
    await box.cr('save', ID, { env: profile });
    expect((await box.cr('save', '--all', '--free')).stderr).toContain('the session is running');
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'a\n' });
  });

  test.for(['cd $S', 'exec 3>>$S/a'])('a folder stays while a job uses it: %s', async (use, { box, expect }) => {
    writeTree(box.session, { 'scratchpad/a': 'a' });
    const job = box.start('sh', ['-c', `${use}; echo ready; exec sleep 300`], {
      env: { S: `${box.session}/scratchpad` },
    });
    await until(() => job.text());
    expect((await box.cr('save', '--free')).stderr).toContain(`left: ${box.session}: process ${job.pid} `);
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'a' });
  });

  test('promise 10: a folder stays while a job of the session lives, though it has nothing open', async ({
    box,
    expect,
  }) => {
    // Other tests must not meet a process with their session's id.
    const id = randomUUID();
    writeTree(box.homeOf(id), { 'scratchpad/log': 'a' });
    const job = box.start(process.execPath, ['-e', 'console.log(1); setTimeout(() => {}, 3e5)'], {
      env: { CLAUDE_CODE_SESSION_ID: id },
    });
    await until(() => job.text());
    expect((await box.cr('save', '--free')).stderr).toMatch(`process ${job.pid} (`);
    job.kill();
    await job.done;
    expect((await box.cr('save', '--free')).stdout).toMatch(/Freed 1 B.*`cr --resume`.*plain `claude --resume`/s);
  });

  test('promise 10: and while a claude in another container may have it open', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    const record = { sessionId: ID, procStart: '1', pidDomain: 'linux:abc:pid:[1]' };
    writeTree(box.home, { [`.claude/sessions/${2 ** 22 + 1}.json`]: JSON.stringify(record) });
    expect((await freeSession(contextOf(box), ID, {})).left).toMatchObject([
      { reason: expect.stringContaining('another container') },
    ]);
  });

  test('promise 4: a write between the last look at a file and its removal is kept', async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/log': 'one\n', 'scratchpad/other': 'x' });
    const { stderr } = await freeWith(box, 'log', 'echo two >> $S/log');
    expect(stderr).toContain('scratchpad/log: it changed after it was checked');
    expect(readTree(box.session)).toEqual({ 'scratchpad/log': 'one\ntwo\n' });
  });

  test('what a killed run had moved aside counts when the next one frees it', async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/a': 'abc', 'scratchpad/log': 'x' });
    await freeWith(box, 'log', 'kill -9 $PPID');
    expect(fs.readdirSync(`${box.session}/.cr-freeing/scratchpad`)).toContain('a');
    for (const dryRun of [true, false])
      expect(await freeSession(contextOf(box), ID, { dryRun })).toEqual({ files: 2, bytes: 4, left: [] });
    expect(fs.existsSync(box.session)).toBe(false);
  });

  test('promise 4: a resume clears what a killed run had moved aside, and keeps a last write', async ({
    box,
    expect,
  }) => {
    writeTree(box.session, { 'scratchpad/a': 'a', 'scratchpad/b': 'b', 'scratchpad/log': 'x' });
    await freeWith(box, 'log', 'printf + >> $S/../.cr-freeing/scratchpad/b; kill -9 $PPID');
    await box.agent('', ['--resume', ID]).done;
    expect(fs.existsSync(`${box.session}/.cr-freeing`)).toBe(false);
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'a', 'scratchpad/b': 'b+', 'scratchpad/log': 'x' });
  });

  test('promise 2: nothing goes when the store is damaged, and running it again mends that', async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/a': noise(5000), 'tasks/b': 'b' });
    const before = describeTree(box.session);
    flipByte(filesOf(box.sessionStore, '.pack')[0]);
    expect(await box.cr('save', '--free')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/NOT freed: .*damaged/),
    });
    expect(describeTree(box.session)).toEqual(before);
    expect((await box.cr('save', '--free')).stdout).toContain('Freed 4.9 KiB');
    await box.cr('restore', ID);
    expectSameTree(expect, describeTree(box.session), before);
  });

  test('promise 2: nothing goes when the store is full', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    writeTree(box.session, { 'scratchpad/b': noise(2 << 20) });
    box.configure({ minFreeSpace: '1000TB' });
    expect((await box.cr('save', '--free')).code).not.toBe(0);
    expect(Object.keys(readTree(box.session))).toEqual(['scratchpad/a', 'scratchpad/b']);
  });

  test('a dry run says what would go and writes nothing, and a path to one file frees nothing', async ({
    box,
    expect,
  }) => {
    writeTree(box.session, { 'scratchpad/a': 'abc' });
    expect((await box.cr('save', '--free', '--dry-run')).stdout).toContain('would free 1 file, 3 B');
    expect((await box.cr('save', '--free', `${box.session}/scratchpad/a`)).code).toBe(2);
    expect([fs.readdirSync(box.session, { recursive: true }), fs.existsSync(box.store)]).toEqual([
      ['scratchpad', 'scratchpad/a'],
      false,
    ]);
  });
});
