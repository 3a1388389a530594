import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { DUMMY } from '../../scripts/s3-server.mjs';
import { amend } from '../../src/store/amend.ts';
import { SessionStore } from '../../src/store/session-store.ts';
import { ID } from '../helpers/box.js';
import { describeTree, filesOf, flipByte, noise, writeTree } from '../helpers/tree.js';
import { copiesIn, test } from './machines.js';

const failsWith = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

test('wrong credentials and a wrong crypt password are named, and write nothing', async ({ machine, s3 }) => {
  const a = machine().on(s3);
  expect(await a.json('setup', 'remote', 's3crypt:cr')).toEqual({ remote: 's3crypt:cr', encrypted: true });
  await a.workAndPush({ 'a.txt': 'one' });
  const before = describeTree(s3.bucket);

  const b = machine().on(s3, { password: 'another-password' });
  await b.work({ 'a.txt': 'two' });
  for (const args of [
    ['snapshots', 'pull', ID],
    ['snapshots', 'push'],
    ['snapshots', '--remote'],
    ['setup', 'remote', 's3crypt:cr'],
  ])
    expect(await b.cr(...args)).toMatchObject(failsWith('crypt password'));

  b.env.CR_REMOTE = 's3,secret_access_key=wrong-secret:bucket/plain';
  const refused = await b.cr('snapshots', 'push');
  expect(refused).toMatchObject(failsWith('refused access'));
  const check = await b.cr('setup', 'check');
  expect(check.stdout).toContain('refused access');
  expect(b.read(b.state, 'cr.log')).toContain('refused access');
  for (const text of [refused.stderr, check.stdout, b.read(b.state, 'cr.log'), b.read(b.store, 'remote/health')])
    for (const secret of ['wrong-secret', DUMMY.secret]) expect(text).not.toContain(secret);
  expect(describeTree(s3.bucket)).toEqual(before);
});

test('promise 2: a full remote and a cut connection leave the last good copy, and the rest goes next time', async ({
  machine,
  s3,
}) => {
  const [a, b] = [machine().on(s3), machine().on(s3)];
  await a.workAndPush({ 'a.txt': 'one', 'old.bin': noise(2_000_000, 1) });
  await a.work({ 'a.txt': 'two', 'new.bin': noise(600_000, 2) });
  s3.fault = 'full';
  expect(await a.cr('snapshots', 'push')).toMatchObject(failsWith('is full'));
  s3.fault = 200_000;
  expect(await a.cr('snapshots', 'push')).toMatchObject(failsWith('connection was cut'));
  expect((await a.cr('snapshots')).stderr).toMatch(/lacks the newest work of 1 session.*connection was cut/);
  expect(await b.cr('snapshots', 'pull', ID)).toMatchObject(failsWith('connection was cut'));
  expect(fs.existsSync(b.sessionStore)).toBe(false);

  s3.fault = undefined;
  await b.pull();
  expect(await b.stored('a.txt')).toBe('one');
  s3.traffic = { up: 0, down: 0 };
  await a.must('snapshots', 'push');
  await b.pull();
  expect(await b.stored('a.txt')).toBe('two');
  expect(Math.max(s3.traffic.up, s3.traffic.down)).toBeLessThan(700_000);
  expect((await a.cr('snapshots')).stderr).not.toContain('remote');
});

test('promise 1: a remote that never answers costs a warning, and neither start nor exit waits for it', async ({
  machine,
  s3,
}) => {
  const a = machine().on(s3);
  await a.workAndPush({ 'a.txt': 'one' });
  a.wipe();
  s3.fault = 'silent';
  const { code, stdout, stderr } = await a.agent('cd $SCRATCH; cat a.txt; echo two > b.txt', ['--resume', ID]).done;
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/^one/m) });
  expect(stderr).toContain('gave no answer');
  expect(a.processes().some(({ command }) => command.includes('snapshots push'))).toBe(true);
});

test('damaged files are refused by name, and foreign ones are left alone', async ({ machine, shared }) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ 'a.txt': 'one', 'data.bin': noise(400_000) });
  const [copy] = copiesIn(shared);
  for (const ending of ['.pack', '.list', '.snapshot', '.summary']) {
    const [file] = filesOf(copy, ending);
    flipByte(file);
    const { outcome, problems } = await b.pull();
    expect({ outcome, problems }).toEqual({ outcome: 'missing', problems: [expect.stringContaining(copy)] });
    expect(fs.existsSync(b.sessionStore)).toBe(false);
    flipByte(file);
  }

  writeTree(copy, { 'notes.txt': 'mine', '../stray/file': 'mine' });
  await a.workAndPush({ 'a.txt': 'two' });
  fs.writeFileSync(filesOf(copy, '.index')[0], 'rubbish');
  expect(await b.cr('snapshots', 'pull', ID)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('notes.txt is not one of'),
  });
  expect(await b.stored('a.txt')).toBe('two');
  expect(a.read(copy, 'notes.txt')).toBe('mine');
});

test('a pull has the distrust of an import', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  await a.work({ tool: 'x', 'big.bin': noise(2000) });
  const edit = (change) =>
    amend(new SessionStore(a.store, ID), {}, async ({ entries }) => ({
      entries: change(entries),
      fields: { cause: 'import' },
    }));
  await edit((entries) => entries.map((entry) => (entry.type === 'file' ? { ...entry, mode: 0o4755 } : entry)));
  await a.push();
  b.configure({ maxFileSize: 1000 });
  expect((await b.pull()).problems).toEqual([expect.stringContaining('maxFileSize')]);
  b.configure({});
  await b.pull();
  await b.restored();
  expect(fs.statSync(path.join(b.scratchpad, 'tool')).mode & 0o7777).toBe(0o755);

  await edit((entries) => [...entries, { ...entries.at(-1), path: 'scratchpad/tool/beneath' }]);
  await a.push();
  expect((await b.pull()).problems).toEqual([expect.stringContaining('beneath')]);
});
