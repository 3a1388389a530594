import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { CONVERSATION, isConversationPath } from '../../src/claude/conversation.ts';
import { forgetPaths } from '../../src/store/forget.ts';
import { hasAttached, readManifests } from '../../src/store/manifest.ts';
import { SessionStore } from '../../src/store/session-store.ts';
import { ID } from '../helpers/box.js';
import { describeTree, filesOf, noise, readTree } from '../helpers/tree.js';
import { copiesIn, said, test } from './machines.js';

const standing = async (box) => (await box.json('snapshots', '--remote')).sessions[0].here;

test('a restore that is pushed is no new work, and a change back to old content is', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'one' });
  expect(await standing(b)).toBe('missing');
  await b.pull();
  await b.restored();
  await b.workAndPush({ 'a.txt': 'two' });
  a.wipe();
  await a.restored();
  await a.push();

  expect([await standing(a), (await b.pull()).outcome]).toEqual(['older', 'current']);
  expect((await a.pull()).outcome).toBe('pulled');
  await a.restored();
  await a.workAndPush({ 'a.txt': 'one' });
  expect((await b.pull()).outcome).toBe('pulled');
  expect(await b.restored()).toEqual({ 'a.txt': 'one' });
});

test('--force switches to the other side, conversation and all, and the two go on as one', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  const transcript = a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'base' });
  await b.pull();
  await b.restored();
  for (const [box, name] of [
    [a, 'a'],
    [b, 'b'],
  ]) {
    box.transcript([said('first'), said(`turn on ${name}`)]);
    await box.workAndPush({ 'a.txt': `from ${name}` });
  }
  const { snapshot, outcome } = await a.pull();
  expect(outcome).toBe('diverged');
  expect(await a.pull()).toMatchObject({ outcome, snapshot });
  await a.restored();
  expect(a.read(transcript)).toContain('turn on a');

  expect((await a.pull('--force')).outcome).toBe('pulled');
  expect(await a.restored()).toEqual({ 'a.txt': 'from b' });
  expect(a.read(transcript)).toContain('turn on b');
  expect((await a.must('snapshots', 'find', '--grep', 'from a')).stdout).toContain('a.txt');
  await a.workAndPush({ 'a.txt': 'together' });
  expect((await b.pull()).outcome).toBe('pulled');
});

test('a lost store erases nothing, and gets its sessions back', async ({ machine, shared }) => {
  const a = machine();
  const transcript = a.transcript([said('first'), said('second')]);
  await a.workAndPush({ 'a.txt': 'one' });
  const before = describeTree(shared);
  fs.rmSync(a.store, { recursive: true });
  a.wipe();
  a.transcript([said('first')]);

  await a.must('snapshots', 'push', '--all');
  expect(describeTree(shared)).toEqual(before);
  await a.must('snapshots', 'pull', '--all');
  expect(await a.restored()).toEqual({ 'a.txt': 'one' });
  expect(a.read(transcript)).toContain('second');
});

test('a copied store, and one that was rolled back in place, write to folders of their own', async ({
  machine,
  shared,
}) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ 'a.txt': 'one' });
  fs.cpSync(a.store, b.store, { recursive: true, preserveTimestamps: true });
  await b.push();
  expect(copiesIn(shared)).toHaveLength(2);

  const image = path.join(a.home, 'image');
  fs.cpSync(a.sessionStore, image, { recursive: true });
  await a.workAndPush({ 'a.txt': 'two' });
  const before = describeTree(shared);
  fs.rmSync(a.sessionStore, { recursive: true });
  fs.renameSync(image, a.sessionStore);
  await a.workAndPush({ 'a.txt': 'three' });
  expect(describeTree(shared)).toMatchObject(before);
  expect((await a.pull()).outcome).toBe('diverged');
});

test('thinning and forgetting a path reach the remote', async ({ machine, shared }) => {
  const a = machine();
  const secret = noise(2000, 'secret');
  const holdsSecret = () =>
    filesOf(copiesIn(shared)[0], '').some((file) => fs.readFileSync(file).includes(secret.subarray(500, 600)));
  await a.work({ 'a.txt': 'one' });
  await a.workAndPush({ key: secret });
  expect(holdsSecret()).toBe(true);
  a.wipe();
  await a.must('snapshots', 'forget', ID, 'key', '--yes');
  expect(holdsSecret()).toBe(false);
  const copied = { env: { CR_STORE: path.join(a.home, 'copied'), CR_REMOTE: '' } };
  fs.cpSync(copiesIn(shared)[0], path.join(a.home, 'copied/sessions', ID), { recursive: true });
  expect((await a.cr('snapshots', 'verify', copied)).code).toBe(0);

  await a.must('snapshots', 'prune', '--older-than', '0s', '--yes');
  expect(copiesIn(shared).flatMap((dir) => filesOf(dir, '.snapshot')).length).toBeLessThan(2);
});

test('a session that is forgotten while the remote is away is erased by the next push', async ({ machine, shared }) => {
  const a = machine();
  await a.workAndPush({ 'a.txt': 'one' });
  fs.renameSync(shared, `${shared}.away`);
  expect((await a.must('snapshots', 'forget', ID, '--yes')).stderr).toContain('is not there');
  expect(fs.existsSync(shared)).toBe(false);
  fs.renameSync(`${shared}.away`, shared);
  expect((await a.cr('snapshots')).stderr).toContain('still has 1 forgotten session');
  await a.must('snapshots', 'push');
  expect(fs.readdirSync(path.join(shared, 'sessions'))).toEqual([]);
});

test('push --all sends again what the remote has lost', async ({ machine, shared }) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ 'a.txt': 'one' });
  expect((await a.json('snapshots', 'push', '--all')).sessions).toEqual([]);
  fs.rmSync(filesOf(copiesIn(shared)[0], '.pack')[0]);
  await a.must('snapshots', 'push', '--all');
  await b.pull();
  expect(await b.stored('a.txt')).toBe('one');
});

test('a pull leaves a running session alone, and a save before the restore does not undo a pull', async ({
  machine,
}) => {
  const [a, b] = [machine(), machine()];
  const transcript = a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'old', 'gone.txt': 'x' });
  await b.pull();
  await b.restored();
  b.transcript([said('first'), said('second')]);
  await b.workAndPush({ 'a.txt': 'new', 'gone.txt': null });

  const open = await a.liveAgent('', ['--session-id', ID], { env: { CR_REMOTE: '' } });
  expect((await a.pull()).outcome).toBe('running');
  await open.stop();
  await a.pull('--force');
  await a.must('save', '--all');
  expect(await a.restored()).toEqual({ 'a.txt': 'new' });
  expect(a.read(transcript)).toContain('second');
});

test('an expired conversation leaves the remote, and is no change that stops a later pull', async ({
  machine,
  shared,
}) => {
  const [a, b] = [machine(), machine()];
  const transcript = a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'one' });
  const [own] = copiesIn(shared);
  await b.pull();
  await b.restored();
  await b.workAndPush({ 'a.txt': 'two' });

  fs.rmSync(transcript);
  await forgetPaths(new SessionStore(a.store, ID), isConversationPath);
  await a.must('snapshots', 'push');
  fs.cpSync(own, path.join(a.home, 'copied/sessions', ID), { recursive: true });
  const copied = new SessionStore(path.join(a.home, 'copied'), ID);
  expect(readManifests(copied).map((manifest) => hasAttached(manifest, CONVERSATION))).toEqual([false, false]);
  expect((await a.pull()).outcome).toBe('pulled');
});

test('the mount point of an unplugged drive is not filled unless that is asked for', async ({ machine, shared }) => {
  const a = machine();
  await a.workAndPush({ 'a.txt': 'one' });
  fs.rmSync(`${shared}/sessions`, { recursive: true });
  await a.work({ 'a.txt': 'two' });
  const { code, stderr } = await a.cr('snapshots', 'push');
  expect([code, stderr, fs.readdirSync(shared)]).toEqual([1, expect.stringContaining('not mounted'), []]);
  await a.must('snapshots', 'push', '--all');
  expect(copiesIn(shared)).toHaveLength(1);
});

test('a pull and a restore are no work that the remote lacks, and a return to an old version is', async ({
  machine,
}) => {
  const [a, b] = [machine(), machine()];
  const lag = async () => /lacks the newest work/.test((await a.cr('snapshots')).stderr);
  await a.workAndPush({ 'a.txt': 'one' });
  await b.must('restore', ID);
  await b.workAndPush({ 'a.txt': 'two' });
  await a.must('restore', ID);
  expect([await a.stored('a.txt'), await lag()]).toEqual(['two', false]);
  await a.must('restore', ID, '--at', '1', '--force');
  expect(await lag()).toBe(true);
});

test('that both sides changed is told at each resume until it is settled, and by show', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ 'a.txt': 'one' });
  await b.must('restore', ID);
  await b.workAndPush({ 'a.txt': 'theirs' });
  await a.work({ 'a.txt': 'ours' });
  const resume = async () => (await a.agent('true', ['-r', ID]).done).stderr;
  for (const told of [await resume(), await resume()]) expect(told).toContain('changed both here and on');
  await a.sh(/cr restore.*/.exec((await a.must('snapshots', 'show', ID)).stdout)[0]);
  expect(a.read(a.project, 'DIR/scratchpad/a.txt')).toBe('theirs');
  await a.must('snapshots', 'push', ID, '--force');
  expect(await resume()).not.toContain('warning');
});

test('restore --force does not overlook turns that were never saved', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'one' });
  await b.must('restore', ID);
  b.transcript([said('first'), said('theirs')]);
  await b.workAndPush({ 'a.txt': 'two' });
  a.transcript([said('first'), said('ours')]);
  expect((await a.cr('restore', ID, '--force')).stderr).toContain('changed both here and on');
});

test("promise 8: the other machine's side is whole, with nothing of ours in it", async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  const database = 'SQLite format 3\0'.padEnd(512, 'x');
  await a.workAndPush({ 'one.db': database, 'two.db': database });
  await b.must('restore', ID);
  await b.workAndPush({ 'one.db-wal': 'theirs' });
  await a.work({ 'one.db-wal': 'ours', 'two.db-wal': 'ours', 'r/.git/refs/heads/main': 'ours' });
  const at = ['--at', String((await a.pull()).snapshot)];
  await a.must('restore', ID, ...at, '--to', 'all');
  expect(readTree(`${a.project}/all/scratchpad`)).toEqual(readTree(b.scratchpad));
  await a.must('snapshots', 'cp', ID, 'one.db', 'copy', ...at);
  expect(a.read(a.project, 'copy-wal')).toBe('theirs');
  expect((await a.must('snapshots', 'ls', ID, ...at)).stdout).not.toContain('two.db-wal');
});

test('a conversation that was only pulled is not offered for erasing', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'one' });
  await b.pull();
  expect((await b.cr('setup', 'check')).stdout).toMatch(/^(?![\s\S]*forget)[\s\S]*conversation/);
});
