import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { ID, OTHER_ID, test, testWith, until } from '../helpers/box.js';
import { call, prompt, reply } from '../helpers/rows.js';
import { openTerminal } from '../helpers/terminal.js';

const [GOOD, FAILED, STOPPED, CUT] = [...'abcd'].map((letter) => letter.repeat(8) + ID.slice(8));

describe.concurrent('the morning report', () => {
  test('tells a good run, a failure, a signal and a power cut apart', async ({ box, expect }) => {
    const work = 'echo a > $SCRATCH/a';
    await box.agent(work, ['--session-id', GOOD]).done;
    await box.agent(`${work}; exit 1`, ['--session-id', FAILED]).done;
    const stopped = await box.liveAgent(work, ['--session-id', STOPPED]);
    stopped.kill('SIGTERM');
    await stopped.done;
    await box.liveAgent(work, ['--session-id', CUT]);
    await until(() => box.stored('a', CUT));
    await box.killAll();
    box.wipe();
    box.transcript([reply('Credit balance is too low', { isApiErrorMessage: true })], FAILED);
    box.transcript([call(1, 'Bash', { command: 'make all' })], CUT);

    expect((await box.cr('snapshots')).stdout).toMatch(/ cut off .*\n.* SIGTERM .*\n.* failed 1 .*\n.* ended /);
    const { stderr } = await box.cr('snapshots', '--since', '2h ago');
    expect(stderr).toContain("cr snapshots --since '2h ago' --state failed,cut-off --commands");
    expect(stderr).toContain("cr restore --all --since '2h ago' --state failed,cut-off");
    expect((await box.cr('snapshots', '--project', 'q4')).stderr).toContain(`there is no ${box.project}/q4`);
    expect((await box.json('snapshots', '--state', 'Cut off,failed')).sessions).toMatchObject([
      { id: CUT, state: 'cut off', exit: null },
      { id: STOPPED, state: 'cut off', exit: { status: null, signal: 'SIGTERM' } },
      { id: FAILED, state: 'ended', exit: { status: 1, signal: null } },
    ]);
    expect((await box.cr('snapshots', 'show', FAILED)).stdout).toMatch(
      /status 1\nLast error +Credit balance is too low/,
    );
    expect((await box.cr('snapshots', 'show', CUT)).stdout).toMatch(/It was +running Bash: make all/);
    expect((await box.json('restore', '--all', '--state', 'ended')).sessions).toMatchObject([{ id: GOOD }]);
  });

  test('--commands gives a line that a shell runs, with the safe flags alone', async ({ box, expect }) => {
    const cwd = path.join(box.home, "Bob's $(app)");
    fs.mkdirSync(cwd);
    const flags = ['--model', 'opus[1m]', '--settings', '{"env":{"KEY":"secret"}}', '-p', 'a prompt'];
    await box.agent('echo a > $SCRATCH/a', flags, { cwd }).done;
    const { stdout, stderr } = await box.cr('snapshots', '--commands');
    expect(stderr).toMatch(/also ran with --settings/);
    box.claudeIs('echo "$PWD $*"');
    expect((await box.sh(`${stdout.trim()} -p on`)).stdout).toBe(`${cwd} --model opus[1m] --resume ${ID} -p on\n`);
  });

  test('a session with no files has lost none', async ({ box, expect }) => {
    await box.agent('mkdir $SCRATCH/empty; exit 1').done;
    box.wipe();
    const { stdout, stderr } = await box.cr('snapshots');
    expect(stdout).toMatch(/failed 1 .* 0 B +-\n/);
    expect(stderr).not.toContain('restore');
  });

  test('a word that names no file leads to the search of what was said', async ({ box, expect }) =>
    expect((await box.cr('snapshots', 'find', 'steel')).stderr).toContain('find --conversations --grep steel'));

  test.for([
    [['--state', 'broken'], /not a state.*running, ended, failed, cut-off/s],
    [['--state', 'failed', '--remote'], /does not go with --remote/],
    [['--commands', '--json'], /does not go with --json/],
  ])('%j is refused', async ([flags, message], { box, expect }) =>
    expect(await box.cr('snapshots', ...flags)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) }),
  );

  testWith('tmux')('nothing splits a word or a path at the edge of 80 columns', async ({ box, expect }) => {
    const name = `${'a-long-name-'.repeat(4)}.csv`;
    const spaced = `scratchpad/${'page one '.repeat(6)}.txt`;
    box.transcript([prompt('we chose the tariff '.repeat(9), { cwd: box.project })], OTHER_ID);
    await box.saved({ [`scratchpad/${name}`]: 'some words '.repeat(20), [spaced]: 'words' }, OTHER_ID);
    const terminal = await openTerminal(box, { rows: 200 });
    const commands = [
      '--help',
      'snapshots --commands',
      'snapshots find --grep words',
      'snapshots find --conversations --grep tariff',
    ];
    await terminal.enter(`${commands.map((words) => `cr ${words}`).join('; ')}; echo END$?`);
    await terminal.sees(/END0/);
    // Joined, the rows are the lines that were printed. Apart, they must hold the same words.
    const wordsOn = async (...flags) =>
      (await terminal.tmux('capture-pane', '-p', ...flags)).replace(/^.*?Usage/s, '').split(/\s+/);
    const rows = await wordsOn();
    expect((await wordsOn('-J')).filter((word) => word.length <= 80 && !rows.includes(word))).toEqual([]);
    expect(rows).toEqual(expect.arrayContaining([OTHER_ID, `scratchpad/${name}`]));
    expect(await terminal.tmux('capture-pane', '-p')).toMatch(new RegExp(`^${spaced}$`, 'm'));
    await terminal.close();
  });
});

test('a restore that finds nothing to do names the command that undoes an overwrite', async ({ box, expect }) => {
  await box.saved({ 'scratchpad/a': 'good' });
  await box.saved({ 'scratchpad/a': 'oops' });
  expect((await box.cr('restore', ID)).stderr).toContain('Older versions');
  const [, undo] = /`cr (restore .*--force)`/.exec((await box.cr('restore', ID, 'a')).stderr);
  await box.cr(...undo.split(' '));
  expect(box.read(box.session, 'scratchpad/a')).toBe('good');
});
