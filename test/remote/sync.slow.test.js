import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { ID } from '../helpers/box.js';
import { describeTree, filesOf, noise, readTree, writeTree } from '../helpers/tree.js';
import { copiesIn, said, test } from './machines.js';

test('promise 9: work goes to another machine and comes back, with its conversation and its deletions', async ({
  machine,
}) => {
  const [a, b] = [machine(), machine()];
  const transcript = a.transcript([said('first')]);
  await a.workAndPush({ 'a.txt': 'old', 'gone.txt': 'x', 'same.txt': 'same' });

  expect(await b.pull()).toMatchObject({ outcome: 'pulled', snapshot: 1, problems: [] });
  const manifest = fs.readFileSync(filesOf(b.sessionStore, '.snapshot')[0], 'utf8');
  expect(manifest).not.toContain(path.basename(a.dir));
  for (const { mode } of Object.values(describeTree(b.store))) expect(mode & 0o077).toBe(0);
  expect(await b.restored()).toEqual({ 'a.txt': 'old', 'gone.txt': 'x', 'same.txt': 'same' });
  b.transcript([said('first'), said('second')]);
  await b.workAndPush({ 'a.txt': 'new', 'gone.txt': null });

  expect(await a.pull()).toMatchObject({ outcome: 'pulled' });
  expect(await a.restored()).toEqual({ 'a.txt': 'new', 'same.txt': 'same' });
  expect(a.read(transcript)).toContain('second');
});

test('promise 9: edits and deletions of tasks cross both ways whatever the clocks say, as does a folder turned file', async ({
  machine,
}) => {
  const [a, b] = [machine(), machine()];
  const tasksOn = ({ home }) => path.join(home, '.claude/tasks', ID);
  a.transcript([said('first')]);
  writeTree(tasksOn(a), { '1.json': 'open', '2.json': 'open' });
  fs.utimesSync(path.join(tasksOn(a), '1.json'), 4e9, 4e9);
  await a.workAndPush({ 'd/f': 'f' });

  await b.pull();
  await b.restored();
  b.transcript([said('first'), said('second')]);
  writeTree(tasksOn(b), { '1.json': 'done', '2.json': null });
  writeTree(b.scratchpad, { d: null });
  await b.workAndPush({ d: 'a file now' });

  await a.pull();
  expect([await a.restored(), readTree(tasksOn(a))]).toEqual([{ d: 'a file now' }, { '1.json': 'done' }]);
});

test('promise 4: when both sides changed, each keeps its own and has the other in history', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ 'a.txt': 'base' });
  await b.pull();
  await b.restored();
  await b.workAndPush({ 'a.txt': 'from b', 'b.txt': 'only b' });
  fs.writeFileSync(path.join(a.scratchpad, 'a.txt'), 'from a, and not yet saved');

  const { code, stderr } = await a.cr('snapshots', 'pull', ID);
  expect(code).toBe(3);
  expect(await a.restored()).toEqual({ 'a.txt': 'from a, and not yet saved' });
  const [, snapshot] = /changed both here and on .* --at (\d+) --to DIR/.exec(stderr);
  await a.must('restore', ID, '--at', snapshot, '--to', 'theirs');
  expect(readTree(path.join(a.project, 'theirs/scratchpad'))).toEqual({ 'a.txt': 'from b', 'b.txt': 'only b' });
});

test('promise 7: forget erases this machine’s copy, names the other, and the session stays away', async ({
  machine,
  shared,
}) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ 'a.txt': 'one' });
  const [own] = copiesIn(shared);
  await b.workAndPush({ 'a.txt': 'two' });
  const others = copiesIn(shared).filter((dir) => dir !== own);
  a.wipe();

  const forgotten = await a.json('snapshots', 'forget', ID, '--yes');
  expect(forgotten.otherCopies.map((copy) => copy.path)).toEqual(others);
  expect(copiesIn(shared)).toEqual(others);
  expect((await a.cr('restore', ID)).stderr).toContain('was forgotten here');
  expect(fs.existsSync(a.sessionStore)).toBe(false);
});

test('promise 2: a damaged store never replaces the remote copy', async ({ machine, shared }) => {
  const a = machine();
  await a.workAndPush({ 'data.bin': noise(100_000) });
  const before = describeTree(shared);
  fs.rmSync(filesOf(a.sessionStore, '.pack')[0]);

  expect(await a.cr('snapshots', 'push', ID)).toMatchObject({ code: 3, stderr: expect.stringContaining('damaged') });
  expect(describeTree(shared)).toEqual(before);
});

test('promise 7: with no remote, rclone is never started', async ({ machine }) => {
  const a = machine();
  delete a.env.CR_REMOTE;
  a.beforeRclone('touch ~/started');
  await a.agent('echo one > $SCRATCH/a.txt', ['-p', '--session-id', ID]).done;
  await a.must('restore', ID);

  expect(await a.cr('snapshots', 'push')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cr setup remote'),
  });
  expect(fs.existsSync(path.join(a.home, 'started'))).toBe(false);
  expect(fs.existsSync(path.join(a.store, 'remote'))).toBe(false);
});

test('forgetting a path says that another machine can bring it back', async ({ machine }) => {
  const [a, b] = [machine(), machine()];
  await a.workAndPush({ key: 'secret', other: 'x' });
  await b.pull();
  const { stderr } = await b.must('snapshots', 'forget', ID, 'scratchpad/key', '--yes');
  expect(stderr).toContain('forget it there too');
});
