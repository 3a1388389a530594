import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { ID } from '../helpers/box.js';
import { readTree, writeTree } from '../helpers/tree.js';
import { pair, said, test } from './machines.js';

const FILES = { 'a.txt': 'one', 'data/x.bin': 'data' };

function age(file, days) {
  const time = Date.now() / 1000 - days * 86400;
  fs.utimesSync(file, time, time);
}

const expireAfterAWeek = (box) => writeTree(box.home, { '.claude/settings.json': '{"cleanupPeriodDays":7}' });

describe.concurrent('conversations', () => {
  test('promise 9: a pull brings the live one forward, and one saved by a fast clock can be continued', async ({
    machine,
    expect,
  }) => {
    const { a, b, transcript } = await pair(machine, FILES);
    age(b.transcript([said('first'), said('on b')]), -1);
    await b.workAndPush({});
    await a.must('snapshots', 'pull', '--all');
    expect(a.read(transcript)).toContain('on b');

    fs.appendFileSync(transcript, `${JSON.stringify(said('on a'))}\n`);
    await a.work({});
    fs.rmSync(transcript);
    await a.restored();
    expect(a.read(transcript)).toMatch(/on b.*on a/s);
  });

  test('promise 4: a fork is told of, and the side that loses can be fetched', async ({ machine, expect }) => {
    const { a, b, transcript } = await pair(machine, FILES);
    b.transcript([said('rewritten on b')]);
    expect((await b.cr('save', ID)).stderr).toContain('trimmed or rewritten');
    await b.push();
    expect((await a.pull()).outcome).toBe('diverged');
    const { stderr } = await a.must('snapshots', 'pull', ID, '--force');
    expect(a.read(transcript)).toContain('rewritten on b');

    const [, words] = /`cr (snapshots export .*?)`/.exec(stderr);
    await a.must(...words.split(' '), '-o', 'mine');
    const c = machine();
    await c.must('snapshots', 'import', path.join(a.project, 'mine'));
    expect(c.read('.claude/projects', path.basename(path.dirname(c.session)), `${ID}.jsonl`)).toContain('first');
  });

  test('promise 6: saving one that never was the pulled one says where that is', async ({ machine, expect }) => {
    const [a, b] = [machine(), machine()];
    age(a.transcript([said('on a')]), 1);
    await a.workAndPush(FILES);
    await b.pull();
    b.transcript([said('copied to b by hand')]);
    const [, words] = /`cr (restore .*?)`/.exec((await b.cr('save', ID)).stderr);
    await b.must(...words.split(' '));
    expect(b.read(b.transcriptFile)).toContain('on a');
  });

  test('promise 4: an expired one overrules nothing', async ({ machine, expect }) => {
    const { a, b, transcript } = await pair(machine, FILES);
    age(b.transcript([said('first'), said('on b')]), 10);
    await b.workAndPush({ 'a.txt': 'two' });
    expireAfterAWeek(a);
    a.transcript([said('first'), said('today')]);
    expect((await a.must('snapshots', 'pull', ID, '--force')).stderr).toContain('has expired here');
    expect(a.read(transcript)).toContain('today');
    fs.rmSync(transcript);
    expect(await a.restored()).toMatchObject({ 'a.txt': 'two' });
    expect(a.read(transcript)).toContain('today');
  });

  test('an expiry does not keep fresh work away', async ({ machine, expect }) => {
    const [a, b] = [machine(), machine()];
    const transcript = a.transcript([said('first')]);
    age(transcript, 10);
    await a.workAndPush({});
    b.transcript([said('first'), said('on b')]);
    await b.workAndPush({});
    expireAfterAWeek(a);
    fs.rmSync(transcript);
    await a.must('snapshots', 'prune');
    expect(fs.existsSync(a.sessionStore)).toBe(false);
    await a.must('restore', ID);
    expect(a.read(transcript)).toContain('on b');
  });

  test('promise 6: a machine that keeps none is told that its own may be behind', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, FILES);
    b.transcript([said('first'), said('on b')]);
    await b.workAndPush({});
    a.configure({ keepConversations: false });
    expect((await a.cr('restore', ID)).stderr).toContain('is not kept here');
  });

  test('promise 7: a forgotten one stays away, while the files come', async ({ machine, expect }) => {
    const { a, b, transcript } = await pair(machine, FILES);
    await b.workAndPush({ 'a.txt': 'two' });
    fs.rmSync(transcript);
    await a.must('snapshots', 'forget', ID, '--conversation', '--yes');
    await a.must('restore', ID);
    expect([readTree(a.scratchpad)['a.txt'], fs.existsSync(transcript)]).toEqual(['two', false]);
  });
});

describe.concurrent('files', () => {
  test('promise 4: what another machine forgot is not deleted here', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, FILES);
    await a.must('snapshots', 'forget', ID, 'data', '--yes');
    expect((await b.pull()).outcome).toBe('current');
    a.wipe();
    await a.restored();
    await a.workAndPush({ 'a.txt': 'two' });
    expect((await b.pull()).outcome).toBe('pulled');
    expect(await b.restored()).toEqual({ ...FILES, 'a.txt': 'two' });
  });

  test('promise 4: what another machine excludes is not deleted here', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, FILES);
    b.configure({ exclude: ['data'] });
    await b.workAndPush({ 'a.txt': 'two' });
    await a.pull();
    expect(await a.restored()).toEqual({ ...FILES, 'a.txt': 'two' });
  });

  test('promise 3: a deletion arrives though the newest listing no longer has it', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, FILES);
    const many = Object.fromEntries(Array.from({ length: 2100 }, (_, i) => [`data/${i}`, '']));
    await b.workAndPush(many);
    await a.must('restore', ID);
    fs.rmSync(path.join(b.scratchpad, 'data'), { recursive: true });
    await b.work({});
    await b.workAndPush({ 'a.txt': 'two' });
    const c = machine();
    await c.must('restore', ID);
    await c.workAndPush({ 'a.txt': 'three' });
    await a.pull();
    expect(await a.restored()).toEqual({ 'a.txt': 'three' });
  });

  test('a session that was forgotten and saved again takes pulls', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, FILES);
    await a.must('snapshots', 'forget', ID, '--yes');
    await a.workAndPush({});
    await b.must('restore', ID);
    await b.workAndPush({ 'a.txt': 'two' });
    await a.must('restore', ID);
    expect(readTree(a.scratchpad)).toMatchObject({ 'a.txt': 'two' });
  });

  test('restore --force replaces a spoiled file when the remote is ahead', async ({ machine, expect }) => {
    const { a, b } = await pair(machine, FILES);
    await b.workAndPush({ 'b.txt': 'new' });
    writeTree(a.scratchpad, { 'a.txt': 'spoiled' });
    await a.must('restore', ID, '--force');
    expect(readTree(a.scratchpad)).toEqual({ ...FILES, 'b.txt': 'new' });
  });
});
