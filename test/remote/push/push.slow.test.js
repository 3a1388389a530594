import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { RCLONE } from '../../../scripts/s3-server.mjs';
import { ID, OTHER_ID } from '../../helpers/box.js';
import { cryptOver } from '../../helpers/crypt.js';
import { describeTree, filesOf, flipByte, noise, writeTree } from '../../helpers/tree.js';
import { copiesIn, pair, test } from '../machines.js';

/** Uploads then send what is small, and fail if that was not all. */
function leaveRoomOnlyForSmallFiles(box) {
  const upload = `names=$(cat); for from; do [ -d "$from" ] && break; done
    (cd "$from"; find $names -size -1000) | "${RCLONE}" "$@" || exit
    [ -z "$(cd "$from"; find $names -size +999)" ] || { echo no space left >&2; exit 1; }; exit`;
  box.beforeRclone(`case "$*" in *--ignore-times*) ${upload};; esac`);
}

describe.concurrent('"pushed" is true', () => {
  const WAYS_TO_NAME_IT = Object.entries({
    'by its path': (CR_REMOTE) => ({ CR_REMOTE }),
    'as a local remote': (folder) => ({ CR_REMOTE: `:local:${folder}` }),
    'through alias': (folder) => ({ CR_REMOTE: 'a:cr', RCLONE_CONFIG_A_TYPE: 'alias', RCLONE_CONFIG_A_REMOTE: folder }),
    'through an alias of a local remote': (folder) => ({
      CR_REMOTE: 'a:cr',
      RCLONE_CONFIG_A_TYPE: 'alias',
      RCLONE_CONFIG_A_REMOTE: `:local:${folder}`,
    }),
    'through crypt': cryptOver,
    'through crypt with plain names': (folder) => ({ ...cryptOver(folder), RCLONE_CRYPT_FILENAME_ENCRYPTION: 'off' }),
  });

  test.for(WAYS_TO_NAME_IT)(
    'a missing folder, named %s, is not made',
    async ([, named], { machine, shared, expect }) => {
      const a = machine();
      const folder = path.join(shared, 'drive/日本 "cr"');
      Object.assign(a.env, named(folder));
      await a.work({ f: 'one' });
      for (const args of [
        ['snapshots', 'push'],
        ['snapshots', 'push', '--all'],
        ['setup', 'remote', a.env.CR_REMOTE],
      ])
        expect(await a.cr(...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(/is\s+not\s+there/) });
      expect(fs.readdirSync(shared)).toEqual([]);
      fs.mkdirSync(folder, { recursive: true });
      expect((await a.push()).sentBytes).toBeGreaterThan(0);
    },
  );

  test.for(WAYS_TO_NAME_IT)(
    'a push fails if its folder, named %s, goes away',
    async ([, named], { machine, shared, expect }) => {
      const a = machine();
      Object.assign(a.env, named(shared));
      await a.work({ f: 'one' });
      a.beforeRclone(`case "$*" in *--ignore-times*) "${RCLONE}" "$@"; rm -r "${shared}"/*; exit;; esac`);
      expect(await a.cr('snapshots', 'push')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('did not keep'),
      });
      expect((await a.cr('snapshots')).stderr).toContain('lacks the newest work');
    },
  );

  test.for(WAYS_TO_NAME_IT)(
    'a push fails if its drive, named %s, leaves before the summary and the mount point takes that',
    async ([, named], { machine, shared, expect }) => {
      const a = machine();
      Object.assign(a.env, named(shared));
      await a.work({ f: 'one' });
      const thirdUpload = `echo >> ~/uploads; [ $(wc -l < ~/uploads) = 3 ]`;
      a.beforeRclone(`case "$*" in *--ignore-times*) ${thirdUpload} && rm -r "${shared}"/*;; esac`);
      const { code, stderr } = await a.cr('snapshots', 'push');
      expect([code, stderr]).toEqual([1, expect.stringMatching(/did\s+not\s+keep/)]);
    },
  );

  test.for(WAYS_TO_NAME_IT)(
    'promise 7: a folder, named %s, is for its owner alone, and never inside the store',
    async ([, named], { machine, shared, expect }) => {
      const a = machine();
      Object.assign(a.env, named(shared));
      await a.workAndPush({ f: 'one' });
      const [summary] = fs.readdirSync(shared, { recursive: true }).sort((x, y) => y.length - x.length);
      const sessions = path.join(shared, summary, '../../..');
      expect(fs.statSync(sessions).mode & 0o777).toBe(0o700);

      Object.assign(a.env, named(a.store));
      expect((await a.cr('setup', 'remote', a.env.CR_REMOTE)).stderr).toMatch(/would\s+be\s+lost/);
    },
  );

  test('a relative path in a local remote is made, like a path in any other remote', async ({ machine, expect }) => {
    const a = machine();
    Object.assign(a.env, { CR_REMOTE: 'here:cr', RCLONE_CONFIG_HERE_TYPE: 'local' });
    await a.workAndPush({ f: 'one' });
    expect(copiesIn(path.join(a.project, 'cr'))).toHaveLength(1);
  });

  test('a crypt can be set up with a slash before its path', async ({ machine, shared, expect }) => {
    const a = machine();
    Object.assign(a.env, cryptOver(shared), { CR_REMOTE: 'enc:/cr' });
    await a.must('setup', 'remote', 'enc:/cr');
    expect((await a.workAndPush({ f: 'one' })).sentBytes).toBeGreaterThan(0);
  });

  test("one session's trouble stops no other", async ({ machine, expect }) => {
    const [a, b] = [machine(), machine()];
    await a.saved({ 'scratchpad/f': 'other' }, OTHER_ID);
    await a.work({ f: 'one' });
    const refusing = (id) => `case "$*" in *${id}*) echo permission denied >&2; exit 1;; esac`;
    a.beforeRclone(refusing(ID));
    expect(await a.cr('snapshots', 'push')).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('Pushed 1111aaaa'),
    });
    a.beforeRclone('');
    await a.push();
    b.beforeRclone(refusing(ID));
    expect(await b.cr('snapshots', 'pull', ID, OTHER_ID)).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('Pulled 1111aaaa'),
    });
  });

  test("nor do the Finder's files, which are not taken for a wrong password", async ({ machine, shared, expect }) => {
    const [a, b] = [machine(), machine()];
    Object.assign(a.env, cryptOver(shared), { CR_REMOTE: 'enc:' });
    writeTree(shared, { '.DS_Store': '', 'lost+found/': '' });
    await a.workAndPush({ f: 'one' });
    await a.sh(`find ${shared} -type d -exec sh -c 'touch "$0/.DS_Store"' {} ';'`);
    a.wipe();
    expect((await a.must('snapshots', 'forget', ID, '--yes')).stderr).toBe('');
    await a.saved({ 'scratchpad/f': 'other' }, OTHER_ID);
    await a.must('snapshots', 'push');
    Object.assign(b.env, cryptOver(shared, 'another-password'), { CR_REMOTE: 'enc:' });
    expect((await b.cr('snapshots', '--remote')).stderr).toMatch(/crypt\s+password/);
  });

  test('nor do the folders that a NAS adds, behind crypt', async ({ machine, shared, expect }) => {
    const a = machine();
    Object.assign(a.env, cryptOver(shared));
    await a.workAndPush({ f: 'one' });
    await a.sh(`find ${shared} -depth -type d -exec sh -c 'mkdir "$0/@eaDir"' {} ';'`);
    expect((await a.workAndPush({ f: 'two' })).snapshot).toBe(2);
  });

  const SECRET = noise(2000, 'secret');
  const holdsSecret = (file) => fs.readFileSync(file).includes(SECRET.subarray(500, 600));

  test('promise 7: an erasure does not wait for room, and leaves a whole copy', async ({ machine, shared, expect }) => {
    const [a, b] = [machine(), machine()];
    await a.workAndPush({ key: SECRET, f: 'one' });
    await a.work({ key: null, large: noise(3_000_000) });
    leaveRoomOnlyForSmallFiles(a);
    expect((await a.must('snapshots', 'forget', ID, 'key', '--yes')).stderr).toMatch(/is full.*is erased there/);
    expect(filesOf(copiesIn(shared)[0], '').filter(holdsSecret)).toEqual([]);
    expect((await b.pull()).notices).toEqual([expect.stringContaining('arriving')]);
    expect(await b.restored()).toEqual({ f: 'one' });
  });

  test('promise 7: nor where the first push never had room to finish', async ({ machine, shared, expect }) => {
    const a = machine();
    await a.work({ key: SECRET, f: 'one' });
    await a.work({ key: null, large: noise(3_000_000) });
    leaveRoomOnlyForSmallFiles(a);
    await a.cr('snapshots', 'push');
    expect(filesOf(copiesIn(shared)[0], '').filter(holdsSecret)).toHaveLength(1);
    await a.must('snapshots', 'forget', ID, 'key', '--yes');
    expect(filesOf(copiesIn(shared)[0], '').filter(holdsSecret)).toEqual([]);
  });

  test('promise 7: an empty mount point is not taken for an erasure done', async ({ machine, shared, expect }) => {
    const a = machine();
    await a.workAndPush({ f: 'one' });
    const [mounted, away] = [path.join(shared, 'sessions'), path.join(a.home, 'away')];
    fs.renameSync(mounted, away);
    expect(await a.cr('snapshots', 'forget', ID, '--everywhere', '--yes')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('may still have copies'),
    });
    expect((await a.cr('snapshots', 'push')).code).toBe(1);
    fs.renameSync(away, mounted);
    await a.must('snapshots', 'push');
    expect(copiesIn(shared)).toEqual([]);
  });

  test('a bucket whose last session was erased still takes pushes', async ({ machine, s3 }) => {
    const [a, b] = [machine().on(s3), machine().on(s3)];
    await a.workAndPush({ f: 'one' });
    await b.pull();
    await a.must('snapshots', 'forget', ID, '--everywhere', '--yes');
    await b.saved({ 'scratchpad/f': 'other' }, OTHER_ID);
    await b.must('snapshots', 'push', OTHER_ID);
  });

  test('verify --remote finds damage that a listing cannot, and the next push mends it', async ({
    machine,
    shared,
    expect,
  }) => {
    const a = machine();
    await a.workAndPush({ f: noise(5000) });
    expect(await a.json('snapshots', 'verify', '--remote')).toMatchObject({ ok: true, sessions: [{ snapshots: 1 }] });
    flipByte(filesOf(copiesIn(shared)[0], '.pack')[0]);
    expect(await a.cr('snapshots', 'verify', '--remote')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('scratchpad/f'),
    });
    await a.must('snapshots', 'push');
    await a.must('snapshots', 'verify', '--remote', ID);
    fs.rmSync(copiesIn(shared)[0], { recursive: true });
    expect((await a.cr('snapshots', 'verify', '--remote')).stdout).toContain('no copy');
  });

  test('a few answers of 429 fail nothing, and many are not blamed on credentials', async ({ machine, s3, expect }) => {
    const a = machine().on(s3);
    await a.work({ f: 'one' });
    s3.throttled = Number.POSITIVE_INFINITY;
    expect((await a.cr('snapshots', 'push')).stderr).toMatch(/^(?!.*credentials).*limiting\s+requests/s);
    delete a.env.RCLONE_LOW_LEVEL_RETRIES;
    s3.throttled = 4;
    await a.must('snapshots', 'push');
  });
});

describe.concurrent('the remote stays small', () => {
  test('fresh runners leave two copies, and pass their deletions on', async ({ machine, shared, expect }) => {
    const laptop = machine();
    await laptop.work({ log: '', old: 'x' });
    await laptop.workAndPush({ data: noise(300_000) });
    const runners = [1, 2, 3, 4].map(() => machine());
    for (const runner of runners) await runner.agent('cd $SCRATCH; rm -f old; echo line >> log', ['-p', '-r', ID]).done;
    expect(copiesIn(shared)).toHaveLength(3);

    expect(await laptop.pull()).toMatchObject({ outcome: 'pulled', notices: [] });
    expect(await laptop.restored()).toEqual({ log: 'line\n'.repeat(4), data: expect.any(String) });
    expect((await laptop.workAndPush({ note: 'back' })).sentBytes).toBeLessThan(20_000);

    const [first] = runners;
    expect((await first.pull()).notices).toEqual([]);
    await first.restored();
    await first.workAndPush({ note: 'again' });
    await first.must('snapshots', 'verify', '--remote');
  });

  test("promise 7: forget --everywhere erases every machine's copy, also after a plain forget", async ({
    machine,
    shared,
    expect,
  }) => {
    const { a, b } = await pair(machine, { f: 'one' });
    await b.workAndPush({ f: 'two' });
    await a.saved({ 'scratchpad/f': 'other' }, OTHER_ID);
    await a.must('snapshots', 'push');
    const other = describeTree(path.join(shared, 'sessions', OTHER_ID));
    expect((await a.must('snapshots', 'forget', ID, '--yes')).stderr).toContain('--everywhere');
    await a.must('snapshots', 'forget', ID.slice(0, 8), '--everywhere', '--yes');
    expect([copiesIn(shared), describeTree(path.join(shared, 'sessions', OTHER_ID))]).toEqual([[], other]);

    await b.push();
    await b.must('snapshots', 'forget', ID, '--everywhere', '--yes');
    expect([copiesIn(shared), (await b.cr('snapshots')).stderr]).toEqual([
      [],
      expect.not.stringContaining('still has'),
    ]);
  });
});
