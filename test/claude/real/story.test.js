import fs from 'node:fs';
import { expect } from 'vitest';
import { OLD, PINNED } from '../../../scripts/real-claude.mjs';
import { until } from '../../helpers/box.js';
import { readTree, writeTree } from '../../helpers/tree.js';
import { background, outputIn, READ_A, run, subagent, test, write } from './lab.js';
import { script } from './mock-api.js';

test.for([PINNED, OLD])(
  'on %s, a file, a task and a subagent come back: here, from another directory and with another TMPDIR',
  async (version, { newLab }) => {
    const lab = await newLab(version);
    await lab.launch('cr');
    const { results } = await lab.play(
      write('a.txt', 'one'),
      // 2.1.278 sometimes drops the output of a task that ends before it is in the background.
      background('until [ -e ~/go ]; do sleep 0.05; done; echo from the task'),
      subagent(run('touch ~/go; echo from the subagent')),
    );
    await until(() => lab.mock.plays.helper?.results && lab.read(outputIn(results[1])).includes('from the task'));
    const id = await lab.currentId();
    expect(await lab.endAndWipe()).toMatch(new RegExp(`^cr: saved 3 files .* resume with cr --resume ${id}$`, 'm'));

    const readAll = run(
      `cd {{SCRATCH}}; cat a.txt; echo; grep -h from ../tasks/b*; grep -oh -m1 'from the subagent' ../tasks/a*; cat ${outputIn(results[1])}`,
    );
    for (const prefix of ['', `cd ${lab.other};`, `mkdir ~/t; TMPDIR=~/t`]) {
      await lab.launch(`${prefix} cr --resume ${id}`);
      expect((await lab.play(readAll)).results[0]).toMatch(/^one\nfrom the task\n(from the subagent\n)+from the task/);
      await lab.endAndWipe();
    }
  },
);

test('the agent is told once what was restored and where, the user gets one line, and a fresh run says nothing', async ({
  lab,
}) => {
  const { id, scratchpad } = await lab.firstRun();
  expect(lab.mock.plays.p1.told).not.toContain('Note from cr');
  await lab.cr('setup', 'hooks');
  await lab.endAndWipe();
  await lab.launch(`cd ${lab.other}; cr --resume ${id}`);
  const { told, scratchpad: moved } = await lab.play(READ_A);
  expect(told.match(/Note from cr/g)).toHaveLength(1);
  expect(told).toMatch(/Restored 2 files in .* saved at 20[\s\S]*no longer running/);
  expect(told).toContain(`moved from "${scratchpad}" to "${moved}"`);
  expect((await lab.terminal.screen()).match(/cr: restored 2 files/g)).toHaveLength(1);
  expect(lab.processes().filter(({ command }) => command.includes('setup watch'))).toHaveLength(1);
});

test.for(['cr', 'claude'])(
  'under %s, with every process killed during a long tool call, resume has the file from 5 s before',
  async (program, { lab }) => {
    if (program === 'claude') await lab.cr('setup', 'hooks');
    await lab.launch(program);
    await lab.type(
      script('long', [run('echo one > {{SCRATCH}}/a.txt; sleep 5; touch ~/five-seconds-later; sleep 99')]),
    );
    await until(() => fs.existsSync(`${lab.home}/five-seconds-later`));
    const id = await lab.currentId();
    await lab.killAll();
    lab.wipe();
    lab.terminal = undefined;
    await lab.launch(`${program} --resume ${id}`);
    expect((await lab.play(READ_A)).results).toEqual(['one']);
    await lab.exit();
    await until(() => lab.processes().every(({ command }) => !command.includes('cr.cjs')));
  },
);

test('with the temp root deleted under a live session, the agent reads its file and is told', async ({ lab }) => {
  const { id } = await lab.firstRun();
  await until(() => lab.stored('a.txt', id));
  lab.wipe();
  const { results, told } = await lab.play(READ_A);
  expect([results, told.includes('was wiped while this session ran')]).toEqual([['one'], true]);
});

test('Ctrl-Z and fg, Ctrl-C, SIGTERM and a closed terminal end as with plain claude, and save', async ({ lab }) => {
  const { id } = await lab.firstRun('cr');
  await lab.terminal.keys('C-z');
  await lab.terminal.sees(/Stopped[\s\S]*sh>$/);
  await lab.launch('fg');
  const wrapper = () => lab.processes().find(({ command }) => command.trim() === 'cr');
  const endings = [
    [
      '0',
      () =>
        lab.retry(
          () => lab.terminal.keys('C-c', 'C-c'),
          async () => /sh>$/.test(await lab.terminal.screen()),
        ),
    ],
    ['143', () => process.kill(wrapper().pid, 'SIGTERM')],
    ['', () => lab.terminal.close()],
  ];
  for (const [status, end] of endings) {
    await lab.play(run(`echo ${status}x > {{SCRATCH}}/a.txt`));
    await end();
    await until(() => !wrapper());
    expect(await lab.stored('a.txt', id)).toBe(`${status}x\n`);
    if (status === '143')
      expect(await lab.terminal.enter('echo status=$?').then(() => lab.terminal.sees(/status=\d/))).toContain(
        'status=143',
      );
    if (status) await lab.launch(`cr -r ${id}`);
  }
});

test("-p gives clean JSON, the user's own settings, plugins and hooks take effect, and a nested claude is unharmed", async ({
  lab,
}) => {
  const hooks = (name) => ({
    hooks: { SessionStart: [{ hooks: [{ type: 'command', command: `touch ~/ran/${name}` }] }] },
  });
  writeTree(lab.home, { 'ran/': '' });
  for (const name of ['flag', 'variable']) {
    writeTree(`${lab.home}/${name}`, {
      '.claude-plugin/plugin.json': JSON.stringify({ name }),
      'hooks/hooks.json': JSON.stringify(hooks(name)),
    });
  }
  lab.settings(hooks('user'));
  lab.env.CLAUDE_CODE_PLUGIN_DIRS = `${lab.home}/variable`;
  const nested = `CLAUDE_CODE_OAUTH_TOKEN=dummy claude -p '${script('nested', [background('echo inner')])}' </dev/null`;
  const args = [
    '--output-format',
    'json',
    '--settings',
    JSON.stringify(hooks('settings')),
    '--plugin-dir',
    `${lab.home}/flag`,
  ];
  const { stdout, stderr, results } = await lab.print(args, [background('echo outer'), run(nested)]);
  expect([JSON.parse(stdout).result, stderr, results[1].split('\n')[0]]).toEqual([
    'FINISHED p1',
    '',
    'FINISHED nested',
  ]);
  expect(Object.keys(readTree(`${lab.home}/ran`))).toEqual(['flag', 'settings', 'user', 'variable']);
  await until(() => lab.processes().length === 0);
  for (const text of ['inner', 'outer'])
    expect((await lab.json('snapshots', 'find', '--grep', text)).hits.length).toBeGreaterThan(0);
});

test('a temp folder set in the user settings is followed', async ({ lab }) => {
  fs.mkdirSync(`${lab.home}/t`);
  lab.settings({ env: { CLAUDE_CODE_TMPDIR: `${lab.home}/t` } });
  lab.root = `${lab.home}/t/claude-0`;
  const { id, scratchpad } = await lab.firstRun();
  expect(await lab.endAndWipe()).not.toContain('warning');
  await lab.cr('restore', id);
  expect([scratchpad.startsWith(lab.root), lab.read(scratchpad, 'a.txt')]).toEqual([true, 'one']);
});

test('a session moves to another HOME and project, and resumes with its files', async ({ lab, newLab }) => {
  const { id } = await lab.firstRun();
  await lab.play(subagent(run('echo from the subagent')));
  await until(() => lab.mock.plays.helper?.results);
  await lab.exit();
  await lab.cr('snapshots', 'export', id, '--with-transcript', '-o', 'moved.tar.zst');
  const second = await newLab();
  second.prompts = lab.prompts;
  expect((await second.cr('snapshots', 'import', `${lab.project}/moved.tar.zst`)).code).toBe(0);
  await lab.remove();
  await second.launch(`cr --resume ${id}`);
  const { results, told } = await second.play(
    READ_A,
    run("grep -oh -m1 'from the subagent' {{SCRATCH}}/../tasks/a* | uniq"),
  );
  expect([results, told.includes('PLAY p1')]).toEqual([['one', 'from the subagent'], true]);
});

test('files written and edited under plain claude, then wiped, are salvaged byte for byte', async ({ lab }) => {
  const edit = (file, old_string, new_string, replace_all = false) => [
    'Edit',
    { file_path: `{{SCRATCH}}/${file}`, old_string, new_string, replace_all },
  ];
  await lab.launch('claude');
  await lab.play(
    write('a.py', 'x = 1\nx += 1\ndrop me\n日本 $& end'),
    edit('a.py', 'x', '$&y', true),
    edit('a.py', 'drop me', ''),
    edit('a.py', 'absent', 'z'),
  );
  await lab.play(
    write('crlf.txt', 'a\r\nb\r\n'),
    edit('crlf.txt', 'b', 'c\nd'),
    write('big.txt', 'short\n'),
    run('seq 30000 > {{SCRATCH}}/shell.txt'),
  );
  const { scratchpad } = lab.mock.plays.p1;
  await lab.play(subagent(['Write', { file_path: `${scratchpad}/sub.txt`, content: 'by the subagent' }]));
  await until(() => lab.mock.plays.helper?.results);
  const { 'shell.txt': _, ...original } = readTree(scratchpad);
  await lab.endAndWipe();
  await lab.sh('cr snapshots salvage && cr restore latest');
  expect(Object.keys(original)).toHaveLength(4);
  expect(readTree(scratchpad)).toEqual(original);
});
