import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { restoreSession } from '../../../src/session/restore/restore.ts';
import { amend } from '../../../src/store/amend.ts';
import { ID, OTHER_ID, test, testWith } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { withFaults } from '../../helpers/faults.js';
import { saveNow, storeOf } from '../../helpers/store.js';
import { AWKWARD_TREE, describeTree, expectSameTree, readTree, writeTree } from '../../helpers/tree.js';

describe.concurrent('promise 5, exact', () => {
  testWith('python3', 'git')(
    'an awkward tree comes back for an ordinary user, and its venv and repository work',
    async ({ box, expect }) => {
      box.dropRoot();
      const scratchpad = path.join(box.session, 'scratchpad');
      expect((await box.sh(`mkdir -p ${scratchpad}; cd ${scratchpad}; ${AWKWARD_TREE}`)).stderr).toBe('');
      const original = describeTree(box.session);
      expect(await box.cr('save')).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('scratchpad/fifo: sockets, FIFOs'),
      });
      box.wipe();
      expect(await box.cr('restore', 'latest', { cwd: '/' })).toMatchObject({
        code: 0,
        stderr: expect.stringMatching(/^cr: left out of the last save: scratchpad\/fifo.*\n$/),
      });
      expectSameTree(expect, describeTree(box.session), original);
      expect(fs.statSync(`${scratchpad}/sparse`).blocks).toBeLessThan(100);
      const { stdout } = await box.sh(
        'venv/bin/python -c "import sys; print(sys.prefix)"; cd repo; git fsck && git --no-optional-locks status --short && git log --format=%s',
        { cwd: scratchpad },
      );
      expect(stdout).toBe(`${scratchpad}/venv\nfirst\n`);

      await box.sh('chmod u+w locked/inner; rm -f locked/inner/file twin-b; chmod u-w locked/inner', {
        cwd: scratchpad,
      });
      expect((await box.cr('restore', 'latest')).code).toBe(0);
      expectSameTree(expect, describeTree(box.session), original);
    },
  );

  test('pasted images get the present time, or claude would delete them again', async ({ box, expect }) => {
    writeTree(box.session, { 'images/1.png': 'png' });
    fs.utimesSync(`${box.session}/images/1.png`, 1000, 1000);
    await box.cr('save');
    box.wipe();
    await box.cr('restore', ID);
    expect(fs.statSync(`${box.session}/images/1.png`).mtime.getFullYear()).toBeGreaterThan(2020);
  });
});

describe.concurrent('promise 4, restore never destroys', () => {
  test('it fills gaps, keeps and names what differs, and --force saves before it replaces', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/gap': 'saved', 'scratchpad/edited': 'saved', 'scratchpad/same': 'saved' });
    writeTree(box.session, { 'scratchpad/gap': null, 'scratchpad/edited': 'newer', 'scratchpad/extra': 'extra' });
    const before = describeTree(box.dir);
    expect(await box.json('restore', ID, '--dry-run', '--force')).toMatchObject({
      restored: ['scratchpad/edited', 'scratchpad/gap'],
      replaced: ['scratchpad/edited'],
    });
    expect(describeTree(box.dir)).toEqual(before);

    expect(await box.cr('restore', ID)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('kept the live file: scratchpad/edited'),
    });
    expect(Object.values(readTree(box.session))).toEqual(['newer', 'extra', 'saved', 'saved']);
    const { beforeForce } = await box.json('restore', ID, '--force');
    expect(Object.values(readTree(box.session))).toEqual(['saved', 'extra', 'saved', 'saved']);
    expect((await box.cr('snapshots', 'cat', ID, 'edited', '--at', beforeForce)).stdout).toBe('newer');
  });

  test('--force with --to saves what it replaces too, and replaces nothing if it cannot', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'saved' });
    writeTree(box.project, { 'scratchpad/a': 'mine' });
    expect((await box.cr('restore', ID, '--to', '.', '--force', withFaults({ FAULT: 'full', FAULT_AT: 1 }))).code).toBe(
      1,
    );
    expect(readTree(box.project)).toEqual({ 'scratchpad/a': 'mine' });
    await box.cr('restore', ID, '--to', '.', '--force');
    expect([readTree(box.project), await box.stored('a')]).toEqual([{ 'scratchpad/a': 'saved' }, 'saved']);
    expect((await box.cr('snapshots', 'cat', ID, 'a', '--at', '2')).stdout).toBe('mine');
  });

  test('an older saved version gives way, but not a deliberate return to it', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'one' });
    await box.saved({ 'scratchpad/a': 'two' });
    await box.cr('restore', ID, '--at', '1', '--to', 'out');
    expect((await box.json('restore', ID, '--to', 'out')).replaced).toEqual(['scratchpad/a']);
    writeTree(box.project, { 'out/scratchpad/a': 'one' });
    expect((await box.cr('restore', ID, '--to', 'out')).code).toBe(3);
    await box.cr('restore', ID, '--at', '1', '--force');
    expect((await box.agent('cat "$SCRATCH/a"', ['-p', 'x', '-r', ID]).done).stdout).toBe('one');
  });

  test("a path comes back under its folders' own modes, and --force mends a mode", async ({ box, expect }) => {
    await box.sh(
      `mkdir -p ${box.session}/scratchpad/d; cd ${box.session}/scratchpad; echo x > d/run; chmod 751 d d/run; cr save ${ID}`,
    );
    const original = describeTree(box.session);
    box.wipe();
    await box.cr('restore', ID, 'run');
    fs.chmodSync(`${box.session}/scratchpad/d/run`, 0o600);
    await box.cr('restore', ID, '--force');
    expectSameTree(expect, describeTree(box.session), original);
  });

  test('a file that a power cut left empty is filled again', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'saved' });
    await box.sh('touch -r a time; : > a; touch -r time a', { cwd: `${box.session}/scratchpad` });
    expect([(await box.cr('restore', ID)).code, box.read(box.session, 'scratchpad/a')]).toEqual([0, 'saved']);
  });

  test('restoring one path after a wipe does not make the others look deleted', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a', 'scratchpad/b': 'b' });
    box.wipe();
    await box.cr('restore', ID, 'a');
    await box.cr('save');
    expect((await box.json('snapshots')).sessions).toMatchObject([{ files: 2, live: 'partly gone' }]);
  });
});

describe.concurrent('promise 7, private and contained', () => {
  test('the store is for its owner alone and holds no environment', async ({ box, expect }) => {
    await box.agent('echo x > "$SCRATCH/a"', [], { env: { TOKEN: 'hunter2' } }).done;
    const modes = Object.values({ ...describeTree(box.store), ...describeTree(`${box.home}/.local`) }).map(
      ({ mode }) => mode,
    );
    expect(new Set(modes)).toEqual(new Set([0o700, 0o600]));
    expect(JSON.stringify(readTree(box.home))).not.toContain('hunter2');
  });

  test('a link in the target is not written through', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/d/a': 'saved' });
    writeTree(box.home, { 'outside/': '', 'out/scratchpad/d': { link: `${box.home}/outside` } });
    expect((await box.cr('restore', ID, '--to', `${box.home}/out`)).code).toBe(3);
    expect((await box.cr('restore', ID, '--to', `${box.home}/out`, '--force')).code).toBe(0);
    expect([readTree(`${box.home}/outside`), readTree(`${box.home}/out`)]).toEqual([{}, { 'scratchpad/d/a': 'saved' }]);
  });

  test("a temp root that is a link, or another user's, is refused", async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    box.wipe();
    fs.symlinkSync(box.project, box.root);
    for (const args of [['save'], ['restore', ID]])
      expect(await box.cr(...args)).toMatchObject({ code: 1, stderr: expect.stringContaining('symbolic link') });
    expect(fs.readdirSync(box.project)).toEqual([]);
    if (process.getuid() !== 0) return;
    fs.unlinkSync(box.root);
    fs.mkdirSync(box.root);
    fs.chownSync(box.root, 65534, 65534);
    expect((await box.cr('restore', ID)).stderr).toContain('belongs to another user');
  });
});

describe.concurrent('naming things', () => {
  test('a session is an id, a prefix, a title, latest or a path, in any letter case', async ({ box, expect }) => {
    box.transcript([{ customTitle: 'Café Run' }], OTHER_ID);
    for (const id of [ID, OTHER_ID]) await box.saved({ 'scratchpad/a': id }, id);
    for (const name of [
      OTHER_ID.toUpperCase(),
      '1111A',
      ' cafe\u0301 RUN',
      'Latest',
      `${box.homeOf(OTHER_ID)}/scratchpad/`,
    ])
      expect(await box.stored('a', name), name).toBe(OTHER_ID);
    for (const [name, message] of [
      ['1111', 'matches 2 sessions'],
      ['zzz', 'no saved session matches'],
    ]) {
      const { code, stderr } = await box.cr('restore', name);
      expect([code, ...[message, ID, OTHER_ID].map((text) => stderr.includes(text))]).toEqual([1, true, true, true]);
    }
    expect((await box.cr('restore')).code).toBe(2);
  });

  test('paths are files, folders and globs, and one that is only in history gives its last version', async ({
    box,
    expect,
  }) => {
    await box.saved({
      'scratchpad/gone': 'first',
      'scratchpad/d/a.csv': '1',
      'scratchpad/e/a.csv': '2',
      'scratchpad/[x].txt': '3',
    });
    await box.saved({ 'scratchpad/gone': 'last' });
    await box.saved({ 'scratchpad/gone': null });
    const picked = async (...paths) => (await box.json('restore', ID, ...paths, '--to', 'out', '--dry-run')).restored;
    expect(await picked('d/', '[x].txt')).toEqual(['scratchpad/[x].txt', 'scratchpad/d/a.csv']);
    expect(await picked('*.CSV')).toEqual(['scratchpad/d/a.csv', 'scratchpad/e/a.csv']);
    expect(await picked(`${box.session}/scratchpad/e/a.csv`)).toEqual(['scratchpad/e/a.csv']);
    expect((await box.cr('restore', ID, 'a.csv')).stderr).toMatch(/matches 2 paths[\s\S]*d\/a.csv[\s\S]*e\/a.csv/);
    await box.cr('restore', ID, 'gone');
    expect(box.read(box.session, 'scratchpad/gone')).toBe('last');
  });

  test('--at takes a time, and refuses an ambiguous one', async ({ box, expect }) => {
    for (const text of ['one', 'two']) await box.saved({ 'scratchpad/a': text });
    const { time } = (await box.json('snapshots', 'log', ID)).snapshots[1];
    expect((await box.cr('snapshots', 'cat', ID, 'a', '--at', time)).stdout).toBe('one');
    expect((await box.cr('restore', ID, '--at', 'yesterday')).stderr).toContain('no snapshot as old as');
    expect(await box.cr('restore', ID, '--at', '01/02/2026')).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/ambiguous.*\n.*2026-09-19 20:00/),
    });
  });
});

describe('the report', () => {
  test('going back in time counts the live files that the snapshot lacks, and leaves them', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'one', 'scratchpad/d/': '' });
    await box.saved({ 'scratchpad/a': 'two', 'scratchpad/d/b': 'b', 'scratchpad/new/c': 'c', 'scratchpad/new/d': 'd' });
    expect(await box.json('restore', ID, '--at', '1', '--force')).toMatchObject({
      replaced: ['scratchpad/a'],
      left: 3,
    });
    expect(Object.values(readTree(box.session))).toEqual(['one', 'b', 'c', 'd']);
  });

  test('promise 8: it names files that are older than the snapshot or were being written', async ({ box, expect }) => {
    writeTree(box.session, {
      'scratchpad/busy': 'b',
      'scratchpad/fine': 'f',
      'scratchpad/torn': 't',
      'scratchpad/unread': 'u',
    });
    for (const name of ['busy', 'torn', 'unread']) fs.utimesSync(`${box.session}/scratchpad/${name}`, 1000, 1000);
    await saveNow(storeOf(box), box.session);
    await amend(storeOf(box), {}, async ({ entries: [folder, busy, fine, torn, unread] }) => ({
      entries: [
        folder,
        { ...busy, writing: true },
        { ...busy, state: 'earlier' },
        fine,
        torn,
        { ...torn, state: 'torn' },
        unread,
      ],
      fields: { cause: 'checkpoint', pending: [unread.path] },
    }));
    box.wipe();
    expect((await restoreSession(contextOf(box), ID, box.session)).dated).toEqual([
      { path: 'scratchpad/busy', kind: 'writing', time: 1e6, spare: 'scratchpad/earlier.busy' },
      { path: 'scratchpad/torn', kind: 'older', time: 1e6, spare: 'scratchpad/torn.torn' },
      { path: 'scratchpad/unread', kind: 'older', time: 1e6 },
    ]);
  });

  test('promise 6: it names a new file, and a tree, that a power cut came before', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/data': 'plain' });
    writeTree(box.session, { 'scratchpad/data': null, 'scratchpad/deps/lib/a': 'a', 'scratchpad/deps/lib/big': '' });
    writeTree(box.session, { 'scratchpad/data.gz': 'longer' });
    fs.utimesSync(`${box.session}/scratchpad/deps/lib/a`, 1000, 1000);
    // A file of this size begins a batch of its own, and the power fails while it is being read.
    fs.truncateSync(`${box.session}/scratchpad/deps/lib/big`, 100e6);
    const onProgress = (done) => done > 1e6 && expect.unreachable('power cut');
    const defers = ({ path }) => path.endsWith('.gz');
    await expect(saveNow(storeOf(box), box.session, { onProgress, defers })).rejects.toThrow('power cut');
    box.wipe();
    const { dated, unsaved } = await restoreSession(contextOf(box), ID, box.session);
    expect(dated).toEqual([{ path: 'scratchpad/deps', kind: 'older', time: 1e6 }]);
    expect(unsaved).toEqual([
      { path: 'scratchpad/data.gz', reason: expect.stringContaining('had not yet been saved') },
    ]);
    expect((await saveNow(storeOf(box), box.session)).manifest.pending).toBeUndefined();
  });
});
