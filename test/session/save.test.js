import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { noise, writeTree } from '../helpers/tree.js';

const savedPaths = async (box) =>
  (await box.json('snapshots', 'ls', ID)).entries.filter(({ type }) => type === 'file').map(({ path }) => path);

describe.concurrent('cr save', () => {
  test('takes this project by default, and with --all every project and the old root', async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/a': 'a' });
    writeTree(box.homeOf(OTHER_ID, '/other', `${box.tmp}/claude`), { 'tasks/b': 'b' });
    writeTree(box.homeOf(ID.replace('1', '9')), { 'scratchpad/': '' });
    expect((await box.json('save')).sessions).toMatchObject([{ id: ID, status: 'saved' }]);
    expect((await box.json('save', '--all')).sessions).toMatchObject([
      { id: ID, status: 'unchanged' },
      { id: OTHER_ID, status: 'saved' },
    ]);
    expect(await box.cr('save', '--all', '--quiet')).toMatchObject({ code: 0, stdout: '', stderr: '' });
    expect((await box.json('snapshots', '--project', '/other')).sessions).toMatchObject([{ id: OTHER_ID }]);
  });

  test('keeps the best title after the transcript expires, and a malformed one costs nothing else', async ({
    box,
    expect,
  }) => {
    const prompt = (content) => ({ type: 'user', cwd: '/p', message: { content } });
    const titleAfter = async (rows) => box.transcript(rows) && (await box.json('save')).sessions[0].title;
    writeTree(box.session, { 'scratchpad/a': 'a' });
    const rows = ['{"type":"user","mess', 'null', '\0'];
    expect(await titleAfter(rows)).toBe(null);
    expect(
      await titleAfter([...rows, prompt('<command-name>/x'), prompt([{ text: 'first\nprompt' }]), prompt('second')]),
    ).toBe('first prompt');
    expect(await titleAfter([{ customTitle: 'chosen' }, { aiTitle: 'generated' }])).toBe('chosen');
    fs.rmSync(`${box.home}/.claude`, { recursive: true });
    await box.saved({ 'scratchpad/a': 'b' });
    expect((await box.json('snapshots')).sessions).toMatchObject([{ title: 'chosen' }]);
  });
});

describe.concurrent('promise 6, nothing silent', () => {
  test('what cannot be read is named, keeps its previous version and does not fail the rest', async ({
    box,
    expect,
  }) => {
    box.dropRoot();
    await box.sh(
      `mkdir -p ${box.session}/scratchpad/dir; cd ${box.session}/scratchpad; echo 1 | tee file dir/inner; cr save ${ID}; echo 2 | tee file new; chmod 0 file dir`,
    );
    const { code, stderr } = await box.cr('save');
    expect([code, stderr.match(/scratchpad\/\w+: permission denied/g).length]).toEqual([3, 2]);
    expect(await savedPaths(box)).toEqual(['scratchpad/dir/inner', 'scratchpad/file', 'scratchpad/new']);
    expect(await box.stored('file')).toBe('1\n');
  });

  test('a log of hundreds of GB is refused without being read', async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/a': 'a', 'tasks/huge.output': '' });
    fs.truncateSync(`${box.session}/tasks/huge.output`, 900e9);
    expect(await box.cr('save')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('tasks/huge.output: it is over 8.0 GiB'),
    });
    expect(await savedPaths(box)).toEqual(['scratchpad/a']);
    expect((await box.cr('snapshots')).stderr).toContain('left out tasks/huge.output');
  });

  test.for([
    [{ maxSessionSize: '1.5kb' }, 'maxSessionSize'],
    [{ maxEntries: 3 }, 'maxEntries'],
  ])('past %j, small scratchpad files go first', async ([settings, name], { box, expect }) => {
    box.configure(settings);
    writeTree(box.session, {
      'a-task': noise(600),
      'scratchpad/a-large': noise(2 << 20),
      'scratchpad/y': noise(700),
      'scratchpad/z': noise(700),
    });
    const { skipped } = (await box.json('save')).sessions[0];
    expect(skipped).toEqual(
      ['a-task', 'scratchpad/a-large'].map((path) => ({ path, reason: expect.stringContaining(name) })),
    );
    expect(await savedPaths(box)).toEqual(['scratchpad/y', 'scratchpad/z']);
  });

  test('the free-space floor holds for saving and for restoring', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'saved' });
    box.configure({ minFreeSpace: '900 TB' });
    writeTree(box.session, { 'scratchpad/b': 'new' });
    for (const [args, path] of [
      [['save'], 'b'],
      [['restore', ID, '--to', 'out'], 'a'],
    ]) {
      expect(await box.cr(...args)).toMatchObject({
        code: 3,
        stderr: expect.stringContaining(`scratchpad/${path}: it would leave too little free space`),
      });
    }
  });

  test('a restore says when the version that it has is not the last', async ({ box, expect }) => {
    box.configure({ maxFileSize: 5 });
    await box.saved({ 'scratchpad/log': 'short' });
    writeTree(box.session, { 'scratchpad/log': 'too long' });
    await box.cr('save');
    box.wipe();
    expect(await box.cr('restore', ID)).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('scratchpad/log: this is an older version'),
    });
  });

  test('exclude takes gitignore patterns, and a large store gets a warning', async ({ box, expect }) => {
    box.configure({ exclude: ['node_modules/', '*.log', '!keep.log'], warnStoreSize: 10 });
    writeTree(box.session, { 'scratchpad/node_modules/a': 'a', 'scratchpad/a.log': 'a', 'scratchpad/keep.log': 'k' });
    expect(await box.cr('save')).toMatchObject({ code: 0, stderr: expect.stringContaining('the store has grown') });
    expect(await savedPaths(box)).toEqual(['scratchpad/keep.log']);
  });
});
