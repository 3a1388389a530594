import fs from 'node:fs';
import stringWidth from 'string-width';
import { describe } from 'vitest';
import { recordFailure } from '../../src/session/failures.ts';
import { ID, OTHER_ID, test, testWith } from '../helpers/box.js';
import { noise, readTree, writeTree } from '../helpers/tree.js';

describe.concurrent('looking', () => {
  test('an empty list says what to do next', async ({ box, expect }) => {
    expect(await box.cr('snapshots')).toMatchObject({
      code: 0,
      stdout: '',
      stderr: expect.stringContaining('cr save --all'),
    });
  });

  test('the list fits 80 columns and lines up, whatever the titles hold', async ({ box, expect }) => {
    for (const [id, customTitle] of [
      [ID, '日本語のタイトル'.repeat(9)],
      [OTHER_ID, 'evil \x1b[2J title'],
    ]) {
      box.transcript([{ type: 'user', cwd: `/a/${'long/'.repeat(30)}project`, customTitle }], id);
      await box.saved({ 'scratchpad/a': 'a' }, id);
    }
    const lines = (await box.cr('snapshots')).stdout.trimEnd().split('\n');
    expect(lines[1]).toMatch(/^1111aaaa {2}evil \\x1b\[2J title +….*project/);
    expect(lines.map((line) => stringWidth(line))).toEqual([80, 80, 80]);
  });

  test('the list tells intact, partly gone and gone', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a', 'scratchpad/b': 'b' });
    for (const [change, live] of [
      [{ 'scratchpad/new': '' }, 'intact'],
      [{ 'scratchpad/a': null, 'scratchpad/new': null }, 'partly gone'],
      [{ 'scratchpad/b': null }, 'gone'],
    ]) {
      writeTree(box.session, change);
      expect((await box.json('snapshots')).sessions[0].live).toBe(live);
    }
  });

  test('from part of a name, two commands bring back an overwritten version', async ({ box, expect }) => {
    const name = "scratchpad/it's $(Verdicts)\n.csv";
    for (const text of ['good', 'clobbered']) await box.saved({ [name]: text });
    const command = (await box.cr('snapshots', 'find', 'verdict')).stdout.trimEnd().split('\n').at(-1);
    expect((await box.start('bash', ['-c', command]).done).code).toBe(0);
    expect(readTree(box.session)).toEqual({ [name]: 'good' });
  });

  test('find covers deleted files, both Unicode forms, globs, and text across a chunk boundary', async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/Cafe\u0301.txt': 'x', 'scratchpad/big.log': `${'x'.repeat((1 << 20) - 3)}needle` });
    await box.saved({ 'scratchpad/Cafe\u0301.txt': null });
    const found = async (...args) =>
      (await box.json('snapshots', 'find', ...args)).hits.map(({ path, state }) => `${path} ${state}`);
    expect(await found('CAF\u00c9')).toEqual(['scratchpad/Cafe\u0301.txt deleted']);
    expect(await found('*.LOG')).toEqual(['scratchpad/big.log current']);
    expect(await found('--grep', 'needle')).toEqual(['scratchpad/big.log current']);
    expect(await found('*.txt', '--grep', 'needle')).toEqual([]);
  });

  test.for([
    ['report', 'REPORT.md'],
    ['a\u0130', 'A\u0130.txt'],
    ['kelvin', '\u212aelvin'],
    ['say "hi"', 'say "hi"'],
    ['*.{jsonl,csv}', 'a.csv'],
    ['[abcdef]1', 'a1'],
    ['@(nothing|a)*', 'a1'],
  ])('find %s does not skip the listing that has %s', async ([pattern, name], { box, expect }) => {
    await box.saved({ [`scratchpad/${name}`]: 'x' });
    expect((await box.json('snapshots', 'find', pattern)).hits).toMatchObject([{ path: `scratchpad/${name}` }]);
  });

  test.for(['results', '*result*', 'results/*'])(
    'find %s gives the files of a deleted folder, and the command for all of it',
    async (pattern, { box, expect }) => {
      const files = { 'scratchpad/results/run/a': 'a', 'scratchpad/results/run/b': 'b' };
      await box.saved(files);
      await box.saved({ 'scratchpad/results': null });
      await box.sh((await box.cr('snapshots', 'find', pattern)).stdout.trimEnd().split('\n').at(-1));
      expect(readTree(box.session)).toEqual(files);
    },
  );

  test('a pasted path to a file means that file alone, and one to the scratchpad the session', async ({
    box,
    expect,
  }) => {
    const pasted = `${box.session}/scratchpad/a`;
    await box.saved({ 'scratchpad/a': 'old', 'scratchpad/b': 'old', 'tasks/c': 'old' });
    writeTree(box.session, { 'scratchpad/a': 'newer', 'scratchpad/b': 'newer' });
    expect((await box.cr('snapshots', 'cat', pasted)).stdout).toBe('old');
    expect((await box.json('restore', pasted, '--force')).restored).toEqual(['scratchpad/a']);
    expect((await box.json('snapshots', 'forget', pasted, '--yes')).paths).toEqual(['scratchpad/a']);
    expect((await box.json('restore', `${box.session}/scratchpad/`, '--to', 'out')).restored).toEqual([
      'scratchpad/b',
      'tasks/c',
    ]);
  });

  test('a path that an old snapshot lacks, and a --to that is a file, are explained', async ({ box, expect }) => {
    for (const name of ['a', 'b']) await box.saved({ [`scratchpad/${name}`]: name });
    expect((await box.cr('restore', ID, 'b', '--at', '1')).stderr).toContain('"b" in snapshot 1 or before');
    expect((await box.cr('restore', ID, '--to', `${box.session}/scratchpad/a`)).stderr).toContain('is a file');
  });

  test('damage that verify found is shown until it is repaired', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    await box.sh('rm *.pack; cr snapshots verify', { cwd: box.sessionStore });
    const shown = async () => (await box.sh('cr snapshots 2>&1; cr setup check')).stdout.match(/damage was found/g);
    expect(await shown()).toHaveLength(2);
    await box.cr('save');
    expect(await shown()).toBe(null);
  });

  test('log and diff show what changed, between snapshots and against the live folder', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'one\n', 'scratchpad/b': 'b\n', 'scratchpad/same': 's' });
    await box.saved({ 'scratchpad/a': 'two\n', 'scratchpad/b': null, 'scratchpad/c': '\0' });
    expect((await box.cr('snapshots', 'log', ID)).stdout).toMatch(/^2 .* manual .* \+c ~a -b\n1 .* \+3 files$/m);
    expect((await box.cr('snapshots', 'diff', ID, '1', 'latest')).stdout).toBe(
      'changed  scratchpad/a\nremoved  scratchpad/b\nadded    scratchpad/c\n',
    );
    writeTree(box.session, { 'scratchpad/a': 'three\n', 'scratchpad/same': 's' });
    expect((await box.cr('snapshots', 'diff', ID, '--patch')).stdout).toBe(
      '--- a/scratchpad/a\n+++ b/scratchpad/a\n@@ -1,1 +1,1 @@\n-two\n+three\n',
    );
  });

  test('cat gives exact bytes and ends quietly on a closed pipe, and path works with cd', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/bin': noise(3 << 20) });
    expect((await box.cr('snapshots', 'cat', ID, 'bin')).bytes.equals(noise(3 << 20))).toBe(true);
    const script =
      'set -o pipefail; cr snapshots cat latest bin | head -c 1 >/dev/null && cd "$(cr snapshots path latest)" && ls';
    expect(await box.start('bash', ['-c', script]).done).toMatchObject({ code: 0, stdout: 'scratchpad\n', stderr: '' });
  });

  test('a mistyped subcommand gets a suggestion', async ({ box, expect }) => {
    expect(await box.cr('snapshots', 'verfy')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('Did you mean verify?'),
    });
  });
});

describe.concurrent('removing', () => {
  testWith('zstd')('forgetting a path leaves neither its bytes nor its name in the store', async ({ box, expect }) => {
    const everything = async () =>
      (await box.sh('cat *.snapshot; zstd -dc *.pack *.list', { cwd: box.sessionStore })).stdout;
    for (const version of [1, 2])
      await box.saved({ 'scratchpad/leak.env': `TOKEN-${version}`, 'scratchpad/kept': `kept-${version}` });
    expect((await box.cr('snapshots', 'forget', ID, 'leak.env')).code).toBe(2);
    expect(await everything()).toMatch(/TOKEN-1[\s\S]*leak.env/);
    expect(await box.cr('snapshots', 'forget', ID, 'leak.env', '--yes')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('leak.env still exists'),
    });
    expect(await everything()).not.toMatch(/TOKEN|leak/);
    expect((await box.cr('snapshots', 'cat', ID, 'kept', '--at', '1')).stdout).toBe('kept-1');
    expect((await box.cr('snapshots', 'verify')).code).toBe(0);
  });

  test('forget names a copy that still holds the same bytes', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/token': 'secret', 'scratchpad/backup': 'secret' });
    expect(await box.cr('snapshots', 'forget', ID, 'token', '--yes')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('scratchpad/backup holds the same bytes'),
    });
  });

  test('a question about erasing names the session by its title', async ({ box, expect }) => {
    box.transcript([{ type: 'user', customTitle: 'Night run' }]);
    await box.saved({ 'scratchpad/a': 'a' });
    for (const args of [
      ['forget', 'latest'],
      ['prune', '--older-than', '0s'],
    ])
      expect((await box.cr('snapshots', ...args)).stderr).toContain('11111111 "Night run"');
  });

  test('a session goes only when the user asks', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    box.wipe();
    for (const [args, code] of [
      [[], 0],
      [['--older-than', '0s'], 2],
      [['--older-than', '0s', '--dry-run'], 0],
      [['--older-than', '1d', '--yes'], 0],
      [['--older-than', '5', '--yes'], 2],
    ]) {
      expect([(await box.cr('snapshots', 'prune', ...args)).code, await box.stored('a')]).toEqual([code, 'a']);
    }
    await box.cr('snapshots', 'prune', '--older-than', '0s', '--yes');
    expect(fs.existsSync(box.sessionStore)).toBe(false);
  });

  test('the record of failing saves goes with its session', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    box.wipe();
    recordFailure(box, ID, 'the disk broke');
    expect((await box.cr('snapshots')).stderr).toContain('the disk broke');
    await box.cr('snapshots', 'prune', '--older-than', '0s', '--yes');
    expect((await box.cr('snapshots')).stderr).not.toContain('the disk broke');
  });

  test('the forgetAfter setting removes old sessions whose folders are gone', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    box.wipe();
    box.configure({ forgetAfter: '0.001s' });
    await box.saved({ 'scratchpad/a': 'a' }, OTHER_ID);
    expect((await box.json('snapshots')).sessions).toMatchObject([{ id: OTHER_ID }]);
  });
});
