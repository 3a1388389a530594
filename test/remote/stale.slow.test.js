import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { ID, OTHER_ID } from '../helpers/box.js';
import { describeTree, expectSameTree, filesOf, readTree, writeTree } from '../helpers/tree.js';
import { copiesIn, pair, said, test } from './machines.js';

const LOOK = [{ type: 'cost-state' }, said('<command-name>/exit</command-name>')];

describe.concurrent('only work makes a copy newer', () => {
  test('promise 9: a look at the side that is behind does not', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'old' });
    b.transcript([said('first'), said('second')]);
    await b.workAndPush({ f: 'new' });
    a.transcript([said('first'), ...LOOK]);
    await a.workAndPush({});
    expect(await b.pull()).toMatchObject({ outcome: 'current', notices: [] });
    expect(await a.pull()).toMatchObject({ outcome: 'pulled', notices: [] });
    expect([await a.restored(), a.read(a.transcriptFile)]).toEqual([{ f: 'new' }, b.read(b.transcriptFile)]);
  });

  test.for(['deleted', 'left'])(
    'promise 9: nor does an erasure there, with the live file %s',
    async (fate, { machine, expect }) => {
      const { a, b } = await pair(machine, { f: 'old', key: 'secret' });
      await b.workAndPush({ f: 'new', key: null });
      await a.must('snapshots', 'forget', ID, 'key', '--yes');
      await a.workAndPush(fate === 'deleted' ? { key: null } : {});
      for (const box of [machine(), a]) {
        expect(await box.pull()).toMatchObject({ outcome: 'pulled', notices: [] });
        expect(await box.restored()).toEqual({ f: 'new' });
      }
    },
  );

  test('promise 5: a new mode reaches a folder that has the same bytes', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, { tool: 'same', own: 'same' });
    fs.chmodSync(path.join(b.scratchpad, 'tool'), 0o755);
    await b.workAndPush({});
    await a.pull();
    fs.chmodSync(path.join(a.scratchpad, 'own'), 0o600);
    const inode = () => fs.statSync(path.join(a.scratchpad, 'tool')).ino;
    const before = inode();
    await a.restored();
    expect(describeTree(a.scratchpad)).toMatchObject({ tool: { mode: 0o755 }, own: { mode: 0o600 } });
    expect(inode(), 'a job may have it open').toBe(before);
  });

  test('promise 5: a new mtime and an empty folder travel, and do not stand against work', async ({
    machine,
    expect,
  }) => {
    const { a, b } = await pair(machine, { f: 'same', 'old/': '' });
    fs.utimesSync(path.join(b.scratchpad, 'f'), 1e9, 1e9);
    await b.workAndPush({ 'empty/': '', old: null });
    await a.must('restore', ID);
    expectSameTree(expect, describeTree(a.scratchpad), describeTree(b.scratchpad));
    await a.workAndPush({});
    expect((await b.pull()).outcome).toBe('current');

    await b.workAndPush({ 'another/': '' });
    await a.workAndPush({ f: 'work', g: 'new' });
    expect(await b.pull()).toMatchObject({ outcome: 'pulled', notices: [] });
    expect((await b.json('snapshots', 'show', ID)).live).toBe('behind');
  });
});

describe.concurrent('promise 6: a pull that cannot be sure says why', () => {
  test.for(['.pack', '.list', '.snapshot', '.summary'])(
    'a %s is still arriving',
    async (ending, { machine, shared, expect }) => {
      const { a, b } = await pair(machine, { f: 'old' });
      const [own] = copiesIn(shared);
      await b.workAndPush({ f: 'new' });
      const late = filesOf(
        copiesIn(shared).find((dir) => dir !== own),
        ending,
      ).map((file) => [file, fs.readFileSync(file)]);
      for (const [file] of late) fs.rmSync(file);
      const { code, stderr } = await a.cr('snapshots', 'pull', ID);
      expect([code, stderr]).toEqual([3, expect.stringMatching(/^(?!.*purge).*still\s+arriving/s)]);
      const fresh = machine();
      expect(await fresh.pull()).toMatchObject({ outcome: 'pulled', notices: [expect.stringContaining('arriving')] });
      expect(await fresh.stored('f')).toBe('old');

      for (const [file, bytes] of late) fs.writeFileSync(file, bytes);
      await a.must('snapshots', 'pull', ID);
      expect(await a.stored('f')).toBe('new');
    },
  );

  test('a push that will never finish can be passed over', async ({ machine, shared, expect }) => {
    const { a, b } = await pair(machine, { f: 'old' });
    writeTree(shared, { [`sessions/${ID}/0123456789abcdef/000003-x.pack`]: 'part' });
    expect((await a.pull()).outcome).toBe('unknown');
    await a.must('snapshots', 'push', ID, '--force');
    for (const box of [a, b]) expect(await box.pull()).toMatchObject({ outcome: 'current', notices: [] });
  });

  test('the remote is empty, or lacks the work that was taken from it', async ({ machine, shared, expect }) => {
    const { a, b } = await pair(machine, { f: 'old' });
    const [own] = copiesIn(shared);
    await b.workAndPush({ f: 'new' });
    await a.pull();
    fs.rmSync(
      copiesIn(shared).find((dir) => dir !== own),
      { recursive: true },
    );
    expect((await a.pull()).notices).toEqual([expect.stringContaining('no longer has')]);
    fs.rmSync(path.join(shared, 'sessions'), { recursive: true });
    expect(await a.cr('snapshots', 'pull', ID)).toMatchObject({ code: 1, stderr: expect.stringContaining('mounted') });
    expect((await a.cr('restore', ID)).stderr).toMatch(/may\s+be\s+stale/);
  });

  test('the session is open on another machine, until that has ended it', async ({ machine, expect }) => {
    const [a, b] = [machine(), machine()];
    const open = await a.liveAgent('echo one > $SCRATCH/f', ['-p', '--session-id', ID]);
    await expect.poll(() => a.stored('f'), { timeout: 60_000 }).toBe('one\n');
    await a.push();
    expect(await b.pull()).toMatchObject({ outcome: 'pulled', notices: [expect.stringContaining('still open')] });
    expect((await b.json('snapshots', 'show', ID)).state).toBeNull();
    await open.stop();
    expect((await b.pull()).notices).toEqual([]);
  });
});

describe.concurrent('promise 6: a session that claude loads before cr can pull', () => {
  test.for([
    ['is resumed', ID, ['-r']],
    ['is forked', OTHER_ID, ['--fork-session', '-r']],
  ])('is said to be behind when it %s from the picker', async ([, id, args], { machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'old' });
    await b.workAndPush({ f: 'new' });
    if (id !== ID) a.transcript([{ ...said('first'), session_id: ID }], id);
    const { stdout, stderr } = await a.agent('true', args, { env: { STAND_IN_ID: id } }).done;
    expect(stdout + stderr).toContain('has pushed other work on session 11111111');
  });
});

describe.concurrent('promise 6: what a pull could pass over', () => {
  test("a fork's resume brings the newest work in its parent's folder", async ({ machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'old' });
    a.transcript([{ attachment: { snapshot: { scratchpadDirectory: a.scratchpad } } }, said('forked')], OTHER_ID);
    await a.saved({ 'scratchpad/own': 'own' }, OTHER_ID);
    await a.must('snapshots', 'push');
    await b.workAndPush({ f: 'new' });
    for (const box of [a, machine()]) {
      const { stdout } = await box.agent(`cat ${box.scratchpad}/f`, ['-p', 'x', '-r', OTHER_ID]).done;
      expect(stdout).toBe('new');
    }
  });

  test('a file that stays, though the other side no longer has it, is named', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'old', gone: 'here' });
    writeTree(b.scratchpad, { gone: null });
    await b.must('snapshots', 'forget', ID, 'gone', '--yes');
    await b.workAndPush({ f: 'new' });
    expect((await a.must('snapshots', 'pull', ID)).stderr).toMatch(/kept 1 file .* such as scratchpad\/gone/);
  });
});

describe.concurrent('a divergence', () => {
  test.for(['push', 'pull'])('promise 4: is settled for all by %s --force', async (command, { machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'base' });
    const c = machine();
    a.transcript([said('first'), said('loses')]);
    await a.workAndPush({ f: 'loses', own: 'only here' });
    await c.must('restore', ID);
    b.transcript([said('first'), said('wins')]);
    await b.workAndPush({ f: 'wins' });
    for (const box of [a, b]) expect((await box.pull()).outcome).toBe('diverged');

    const { beforeForce: forced } = command === 'pull' ? await a.pull('--force') : {};
    if (command === 'push') await b.must('snapshots', 'push', ID, '--force');
    await b.workAndPush({ later: 'more' });
    for (const box of [c, a]) {
      const { beforeForce, notices } = await box.pull();
      expect([notices, await box.restored()]).toEqual([[], { f: 'wins', later: 'more' }]);
      expect(box.read(box.transcriptFile)).toBe(b.read(b.transcriptFile));
      await box.must('restore', ID, '--at', String(beforeForce ?? forced), '--to', 'own');
      expect(readTree(`${box.project}/own/scratchpad`)).toEqual({ f: 'loses', own: 'only here' });
    }
    for (const box of [a, b, c, machine()]) {
      expect((await box.must('snapshots', 'pull', ID)).stderr).not.toContain('warning');
      expect((await box.must('snapshots', 'show', ID)).stdout).not.toContain('other work');
    }
  });

  test("promise 6: is told though a third machine's work is taken in the same pull", async ({ machine, expect }) => {
    const { a, b: rival } = await pair(machine, { f: 'base' });
    const follower = machine();
    await a.workAndPush({ f: 'ours' });
    await follower.must('restore', ID);
    await follower.workAndPush({ f: 'ours, continued' });
    await rival.workAndPush({ f: 'theirs' });
    expect(await a.pull()).toMatchObject({ outcome: 'diverged', notices: [expect.stringContaining('changed both')] });
    expect(await a.stored('f')).toBe('ours, continued');
  });

  test('promise 4: is fetched again once its snapshot has been pruned', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'base' });
    await a.work({ f: 'ours' });
    await b.workAndPush({ f: 'theirs' });
    await a.pull();
    await a.work({ f: 'ours again' });
    fs.rmSync(
      filesOf(path.join(a.store, 'sessions', ID), '.snapshot')
        .sort()
        .at(-2),
    );
    await a.must('restore', ID, '--at', String((await a.pull()).snapshot), '--to', 'other');
    expect(readTree(`${a.project}/other/scratchpad`)).toEqual({ f: 'theirs' });
  });

  test('promise 10: push --force overrules nothing on a side that is only behind', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, { f: 'old' });
    await b.workAndPush({ f: 'new' });
    expect((await a.must('snapshots', 'push', ID, '--force')).stderr).toContain('nothing to settle');
    expect([(await b.pull()).outcome, (await a.pull()).outcome]).toEqual(['current', 'pulled']);
  });
});
