import fs from 'node:fs';
import { describe } from 'vitest';
import { findTranscript } from '../../src/claude/transcripts.ts';
import { ID, OTHER_ID, test, testWith } from '../helpers/box.js';
import { openTerminal } from '../helpers/terminal.js';
import { writeTree } from '../helpers/tree.js';

const FORK_ID = 'ffffffff-2222-4333-8444-555555555555';
/** As claude does, it fails at once for a conversation that is not there. */
const STRICT = 'echo "$@"; cat ~/.claude/projects/*/"$2".jsonl >/dev/null 2>&1';

/** A session that claude's clean-up has taken. */
async function expired(box, id, customTitle) {
  const transcript = box.transcript([{ customTitle }], id);
  await box.saved({ 'scratchpad/a': customTitle }, id);
  fs.rmSync(transcript);
  box.wipe();
}

describe.concurrent('promise 9, any name resumes', () => {
  test('the start of an id, a title and latest bring back the conversation and the files', async ({ box, expect }) => {
    await expired(box, ID, 'Score reviews');
    await expired(box, OTHER_ID, 'Crawl docs');
    await box.saved({ 'tasks/b.output': 'newer, but it has no conversation' }, FORK_ID);
    box.claudeIs(STRICT);
    for (const [name, id] of [
      [ID.slice(0, 8), ID],
      ['crawl DOCS', OTHER_ID],
      ['latest', OTHER_ID],
    ]) {
      fs.rmSync(`${box.home}/.claude/projects`, { recursive: true });
      box.wipe();
      expect(await box.cr('-r', name, name)).toMatchObject({ code: 0, stdout: `-r ${id} ${name}\n`, stderr: '' });
      expect(box.read(box.homeOf(id), 'scratchpad/a')).not.toBe('');
    }
  });

  test('a short title that looks like the start of an id resumes', async ({ box, expect }) => {
    await expired(box, ID, 'e2e');
    box.claudeIs(STRICT);
    expect(await box.cr('-r', 'e2e')).toMatchObject({ code: 0, stdout: `-r ${ID}\n` });
  });

  test('a session whose id was given in capitals resumes, however it is typed', async ({ box, expect }) => {
    const upper = OTHER_ID.toUpperCase();
    const transcript = box.transcript([{ customTitle: 'uuidgen' }], upper);
    await box.saved({ 'scratchpad/a': 'a' }, OTHER_ID);
    box.claudeIs(STRICT);
    for (const typed of [upper, OTHER_ID, OTHER_ID.slice(0, 8)]) {
      fs.rmSync(transcript);
      expect((await box.cr('-r', typed)).code).toBe(0);
    }
  });

  test('latest is neither an old conversation that was saved today, nor newer files with none', async ({
    box,
    expect,
  }) => {
    await expired(box, ID, 'Score reviews');
    box.transcript([{ customTitle: 'Last year' }], OTHER_ID);
    fs.utimesSync(findTranscript(`${box.home}/.claude`, OTHER_ID), 1e9, 1e9);
    await box.saved({ 'scratchpad/a': 'old' }, OTHER_ID);
    await box.saved({ 'tasks/b.output': 'newest' }, FORK_ID);
    box.claudeIs('echo "$2"');
    expect((await box.cr('-r', 'latest')).stdout).toBe(`${ID}\n`);
  });

  test('promise 1: what claude would find, or nobody, is passed on, and an ambiguous name lists the candidates', async ({
    box,
    expect,
  }) => {
    await expired(box, ID, 'Score reviews');
    await expired(box, OTHER_ID, 'Crawl docs');
    box.transcript([{ customTitle: 'latest' }], FORK_ID);
    box.claudeIs('echo "$2"');
    for (const name of ['latest', 'no such title', '11', ID.replace(/5$/, '6')])
      expect(await box.cr('-r', name)).toMatchObject({ stdout: `${name}\n`, stderr: '' });
    const { code, stdout, stderr } = await box.cr('-r', '1111');
    expect([code, stdout, stderr.includes(ID), stderr.includes(OTHER_ID)]).toEqual([1, '', true, true]);
  });

  test('where only files survive, the command that it gives starts a conversation with them', async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/a': 'kept' });
    box.wipe();
    box.claudeIs(`[ "$1" = -r ] && exit 1; cat ${box.session}/scratchpad/a`);
    const { code, stderr } = await box.cr('-r', ID.slice(0, 8), '-p');
    expect([code, stderr.includes('--resume')]).toEqual([1, false]);
    box.wipe();
    expect((await box.sh(/only the files .*`(.+)`/.exec(stderr)[1])).stdout).toBe('kept');
  });

  test('a new conversation is told of files that were there already', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'kept' });
    expect((await box.agent('true', ['--session-id', ID]).done).stdout).toBe('');
    expect(box.told()).toContain(`left 1 file in "${box.session}"`);
  });

  test('`cr purge` erases the conversations that claude removed, and names the files that are left', async ({
    box,
    expect,
  }) => {
    box.transcript([{ customTitle: 'secret' }]);
    await box.saved({ 'scratchpad/a': 'a' });
    box.claudeIs('rm -r ~/.claude/projects');
    expect((await box.cr('purge', '--all')).stderr).toMatch(/1 purged conversation\n.*temp files of 11111111/);
    expect((await box.json('snapshots')).sessions).toMatchObject([{ files: 1, conversation: 'none' }]);
  });
});

describe.concurrent('forks', () => {
  const writeToParent = (box) => `cat "$SCRATCH/a"; echo by the fork > ${box.session}/scratchpad/b`;

  test("what a fork writes at its parent's path is saved", async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    const args = ['-p', 'x', '-r', ID, '--fork-session'];
    expect((await box.agent(writeToParent(box), args, { env: { STAND_IN_ID: FORK_ID } }).done).stdout).toBe('a');
    expect([await box.stored('b'), await box.stored('a', FORK_ID)]).toEqual(['by the fork\n', 'a']);
  });

  test("a copied transcript gets its parent's files once, and the old path works at every resume", async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    box.transcript([{ attachment: { snapshot: { scratchpadDirectory: `${box.session}/scratchpad` } } }], FORK_ID);
    box.wipe();
    const resume = (script) => box.agent(script, ['-p', 'x', '-r', FORK_ID]).done;
    expect((await resume(`${writeToParent(box)}; mv "$SCRATCH/a" "$SCRATCH/own"`)).stdout).toBe('a');
    box.wipe();
    expect((await resume(`ls "$SCRATCH"; cat ${box.session}/scratchpad/b`)).stdout).toBe('own\nby the fork\n');
  });
});

test("promise 9: a fork gets back its parent's large tool results, and not its conversation", async ({
  box,
  expect,
}) => {
  const parent = box.transcript([{ customTitle: 'parent' }]);
  const side = parent.replace('.jsonl', '');
  writeTree(side, { 'tool-results/r.txt': 'large' });
  await box.saved({ 'scratchpad/a': 'a' });
  box.transcript([{ attachment: { snapshot: { scratchpadDirectory: `${box.session}/scratchpad` } } }], FORK_ID);
  for (const path of [parent, side]) fs.rmSync(path, { recursive: true });
  const { stdout } = await box.agent(`cat ${side}/tool-results/r.txt`, ['-p', 'x', '-r', FORK_ID]).done;
  expect([stdout, fs.existsSync(parent)]).toEqual(['large', false]);
});

test.for([
  ['plain claude deleted stays deleted', 'claude', 'a\n'],
  ['went while no claude ran comes back', 'sh -c "$STAND_IN_SCRIPT"', 'a\nb\n'],
  ['went with the whole scratchpad comes back', 'rm -r "$TMPDIR"/claude-*/*/*/scratchpad; claude', 'a\nb\n'],
])('promise 3: what %s', async ([, program, left], { box, expect }) => {
  await box.agent('cd "$SCRATCH"; touch a b', ['-p', 'x']).done;
  await box.sh(program, { env: { STAND_IN_ID: ID, STAND_IN_SCRIPT: `rm ${box.session}/scratchpad/b` } });
  expect((await box.agent('ls "$SCRATCH"', ['-p', 'x', '-r', ID]).done).stdout).toBe(left);
});

testWith('tmux')('the user is told when a session goes on in another project', async ({ box, expect }) => {
  box.transcript([{ cwd: box.project }]);
  await box.saved({ 'scratchpad/a': 'a' });
  writeTree(box.home, { 'other/': '', 'project/inside/': '' });
  box.claudeIs('true');
  const terminal = await openTerminal(box, { columns: 400 });
  await terminal.enter(`for dir in ~/project/inside ~/other; do cd $dir; cr -r ${ID}; done; echo status=$?`);
  expect((await terminal.sees(/status=\d/)).match(/^cr: .* began in .*/gm)).toEqual([
    `cr: 11111111 began in ${box.project}, and goes on here in ${box.home}/other`,
  ]);
});

test('the hint to salvage is given once', async ({ box, expect }) => {
  box.transcript([{ toolUseResult: { type: 'create', filePath: `${box.session}/scratchpad/a`, content: 'a' } }]);
  writeTree(box.session, { 'scratchpad/': '' });
  const { stdout, stderr } = await box.agent('true', ['-r', ID]).done;
  expect((stdout + stderr).match(/cr snapshots salvage/g)).toHaveLength(1);
  expect(box.told()).toContain('no longer exist');
});
