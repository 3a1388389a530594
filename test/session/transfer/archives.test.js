import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { ID, test, testWith } from '../../helpers/box.js';
import {
  AWKWARD_TREE,
  describeTree,
  expectSameTree,
  flipByte,
  noise,
  readTree,
  writeTree,
} from '../../helpers/tree.js';

const elsewhere = (box) => ({ env: { CR_STORE: path.join(box.home, 'second-store') } });

describe.concurrent('export and import', () => {
  testWith(
    'python3',
    'git',
    'zstd',
    'bsdtar',
  )('the awkward tree unpacks with GNU tar and bsdtar, and imports', async ({ box, expect }) => {
    await box.sh(`mkdir -p ${box.session}/scratchpad; cd ${box.session}/scratchpad; ${AWKWARD_TREE}`);
    const original = describeTree(box.session);
    await box.cr('save');
    expect((await box.cr('snapshots', 'export', ID, '-o', 'a.tar.zst')).code).toBe(0);
    for (const tar of process.platform === 'linux' ? ['tar', 'bsdtar'] : ['bsdtar']) {
      expect(await box.sh(`mkdir ${tar} && ${tar} -xpf a.tar.zst -C ${tar}`)).toMatchObject({ code: 0, stderr: '' });
      expectSameTree(expect, describeTree(path.join(box.project, tar)), original);
    }
    expect(
      (
        await box.sh(
          'zstd -dc a.tar.zst | zstd -1 | cr snapshots import - && cr restore latest --to out',
          elsewhere(box),
        )
      ).code,
    ).toBe(0);
    expectSameTree(expect, describeTree(path.join(box.project, 'out')), original);
  });

  test('import overwrites neither a transcript nor newer work, and export no file', async ({ box, expect }) => {
    const transcript = box.transcript(['old']);
    await box.saved({ 'scratchpad/a': 'old' });
    await box.cr('snapshots', 'export', ID, '--with-transcript', '-o', 'a');
    expect((await box.cr('snapshots', 'export', ID, '-o', 'a')).stderr).toContain('already exists');
    await box.saved({ 'scratchpad/a': 'new' });
    box.transcript(['new']);
    expect((await box.cr('save', ID)).stderr).toContain('trimmed or rewritten');
    expect(await box.json('snapshots', 'import', 'a')).toMatchObject({
      transcript: 'kept',
      conflicts: [{ path: 'scratchpad/a' }],
    });
    expect([box.read(transcript), await box.stored('a')]).toEqual(['new\n', 'new']);
  });

  testWith('zstd')('a transcript that was changed on the way is refused', async ({ box, expect }) => {
    box.transcript(['the-conversation']);
    await box.saved({ 'scratchpad/a': 'a' });
    const script =
      'cr snapshots export latest --with-transcript -o - | zstd -d | sed s/the-conv/THE-conv/ > bad; rm -r ~/.claude/*; cr snapshots import bad';
    expect([(await box.sh(script)).stderr, readTree(`${box.home}/.claude`)]).toEqual([
      expect.stringContaining('fails its checksum'),
      {},
    ]);
  });

  const retar = (edit) =>
    `mkdir x; zstd -dc good | tar xf - -C x; cd x; ${edit}; tar cPf ../bad --no-recursion .cr-export/session.json scratchpad scratchpad/a scratchpad/l $EXTRA`;
  const editIndex = (from, to) => `sed 's#${from}#${to}#' .cr-export/session.json > t; mv t .cr-export/session.json`;
  testWith('zstd').for([
    ['truncated', 'head -c 100000 good > bad', /truncated/],
    ['cut at a member', 'zstd -dc good > t; head -c $(($(wc -c < t) - 1024)) t > bad', /truncated/],
    ['not ours', 'echo x > x; tar cf - x | zstd > bad', /not an export of cr/],
    ['not a tar', 'seq 1000 > bad', /not a tar/],
    ['empty', ': > bad', /not a tar/],
    [
      'corrupt',
      (box) => fs.copyFileSync(`${box.project}/good`, `${box.project}/bad`) ?? flipByte(`${box.project}/bad`),
      /checksum|damaged/,
    ],
    [
      'too large',
      (box) => box.configure({ maxSessionSize: '1kb' }) ?? fs.copyFileSync(`${box.project}/good`, `${box.project}/bad`),
      /expands past/,
    ],
    ['absolute', retar('EXTRA=$PWD/scratchpad'), /absolute path/],
    ['climbing out', retar('cp scratchpad/a ../a; EXTRA=../a'), /`\.\.`/],
    ['climbing out in its index', retar(editIndex('"scratchpad/a"', '"../a"')), /`\.\.`/],
    [
      'beneath a link',
      retar(
        editIndex(
          '}],"extras',
          '},{"path":"scratchpad/l/x","type":"dir","mode":1,"mtime":0,"size":0,"chunks":[],"seen":[]}],"extras',
        ),
      ),
      /beneath a symbolic link/,
    ],
  ])('an archive that is %s is refused, and the store is unchanged', async ([, make, reason], { box, expect }) => {
    await box.saved({ 'scratchpad/a': noise(300_000), 'scratchpad/l': { link: '/nowhere' } });
    await box.cr('snapshots', 'export', ID, '-o', 'good');
    await (typeof make === 'string' ? box.sh(make) : make(box));
    const before = describeTree(box.store);
    for (const options of [{}, elsewhere(box)])
      expect(await box.cr('snapshots', 'import', 'bad', options)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(reason),
      });
    expect([describeTree(box.store), readTree(path.join(box.home, 'second-store'))]).toEqual([before, {}]);
  });
});

describe.concurrent('salvage', () => {
  const row = (box, second, name, result) => ({
    timestamp: `2026-01-01T00:00:0${second}Z`,
    toolUseResult: { filePath: `${box.session}/scratchpad/${name}`, ...result },
  });

  test('replays writes and edits in order, subagents included, for what nothing else has', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/stored': 'from the store' });
    writeTree(box.session, { 'scratchpad/live': 'on disk' });
    const transcript = box.transcript([
      ...['stored', 'live', '../../escape'].map((name) => row(box, 1, name, { type: 'create', content: 'no' })),
      row(box, 1, 'a', { type: 'create', content: 'one one\r\n' }),
      '{"broken',
      'x'.repeat(65 << 20),
      { toolUseResult: 'Error: String to replace not found' },
      row(box, 3, 'a', { originalFile: null, oldString: 'two', newString: "$& '", replaceAll: false }),
      row(box, 4, 'unknown', { originalFile: null, oldString: 'x', newString: 'y' }),
    ]);
    const subagent = row(box, 2, 'a', {
      originalFile: 'one one\n',
      oldString: 'one',
      newString: 'two',
      replaceAll: true,
    });
    writeTree(transcript.replace('.jsonl', ''), { 'subagents/agent-1.jsonl': JSON.stringify(subagent) });

    const { stdout, stderr, code } = await box.cr('snapshots', 'salvage', '--json');
    expect(JSON.parse(stdout).sessions).toMatchObject([
      { files: ['scratchpad/a'], skipped: [{ path: 'scratchpad/unknown' }], skippedLines: 2 },
    ]);
    expect([code, stderr.includes('shell commands')]).toEqual([3, true]);
    expect([await box.stored('a'), await box.stored('stored')]).toEqual(["$& ' two\r\n", 'from the store']);
    expect((await box.cr('snapshots', 'ls', ID)).stdout).toContain('scratchpad/a (salvaged)');
  });

  test('forget says when the transcript still holds the bytes', async ({ box, expect }) => {
    const transcript = box.transcript([row(box, 1, 'token', { type: 'create', content: 'secret' })]);
    await box.saved({ 'scratchpad/token': 'secret', 'scratchpad/other': 'other' });
    const forget = async (...paths) => (await box.cr('snapshots', 'forget', ID, ...paths, '--yes')).stderr;
    expect(await forget('other')).not.toContain(transcript);
    expect(await forget('token')).toContain(transcript);
    expect(await forget()).toContain(transcript);
  });

  test('restore and resume point to it when there is no snapshot', async ({ box, expect }) => {
    box.transcript([row(box, 1, 'a', { type: 'create', content: 'text' })]);
    for (const args of [
      ['restore', ID.slice(0, 8)],
      ['--resume', ID],
    ])
      expect((await box.cr(...args)).stderr).toContain('`cr snapshots salvage 11111111` can rebuild 1 lost file');
  });
});
