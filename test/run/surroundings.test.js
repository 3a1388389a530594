// Policies, launchers, editors and aliases around the wrapper.
import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { STAND_IN } from '../../scripts/sandbox.mjs';
import { ID, test, until } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

const WORK = 'echo data > "$SCRATCH/a.txt"';
const SHOW_PLUGINS = 'echo "[$CLAUDE_CODE_PLUGIN_DIRS]"';

describe.concurrent('around the wrapper', () => {
  test('promise 1: a policy that forbids plugins gets none, and the folder that it sets is saved', async ({
    box,
    expect,
  }) => {
    const corp = `${box.home}/corp`;
    const policy = { disableSideloadFlags: true, env: { CLAUDE_CODE_TMPDIR: corp } };
    writeTree(box.home, { 'policy/managed-settings.json': JSON.stringify(policy), 'corp/': '' });
    box.claudeIs(`CLAUDE_CODE_TMPDIR=${corp} exec ${STAND_IN} "$@"`);
    const env = { CLAUDE_CODE_MANAGED_SETTINGS_PATH: `${box.home}/policy` };
    expect(await box.agent(`${WORK}; ${SHOW_PLUGINS}`, [], { env }).done).toMatchObject({ stdout: '[]\n', stderr: '' });
    expect(await box.stored('a.txt')).toBe('data\n');
  });

  test('the plugin setting leaves the plugin out', async ({ box, expect }) => {
    box.configure({ plugin: false });
    box.claudeIs(SHOW_PLUGINS);
    expect((await box.cr()).stdout).toBe('[]\n');
  });

  test("promise 9: behind a launcher's own profile the conversation is saved, and returns there", async ({
    box,
    expect,
  }) => {
    box.claudeIs(`CLAUDE_CONFIG_DIR=${box.home}/work exec ${STAND_IN} "$@"`);
    expect((await box.agent(WORK, ['-p', 'first']).done).stderr).toMatch(/conversation in .*\/work, not/);
    writeTree(box.home, { 'work/projects': null });
    expect((await box.agent('cat ~/work/projects/*/*.jsonl', ['-p', 'x', '-r', ID]).done).stdout).toContain('"first"');
    expect(fs.existsSync(`${box.home}/.claude/projects`)).toBe(false);
  });

  test.for([
    ['temp folder', '', /files in .*\/own\/claude-.*not saved; give cr the same/],
    ['temp folder and profile', 'CLAUDE_CONFIG_DIR=~/work', /nothing was saved, since .*claude gives claude its own/],
  ])(
    'promise 6: with no hooks, a launcher that moves the %s is reported under -p',
    async ([, more, warning], { box, expect }) => {
      writeTree(box.home, { 'own/': '' });
      box.claudeIs(`${more} CLAUDE_CODE_TMPDIR=~/own exec ${STAND_IN} "$@"`);
      const namesTask =
        'echo "{\\"content\\":\\"written to: $TASKS/b.output\\"}" | tee -a ~/.claude/projects/*/*.jsonl';
      const script = more ? WORK : `${WORK}; ${namesTask}`;
      expect((await box.agent(script, ['-p', 'x', '--bare', '--session-id', ID]).done).stderr).toMatch(warning);
    },
  );

  test("VS Code's wrapper setting, which passes the real program first, runs that program", async ({ box, expect }) => {
    writeTree(box.home, { 'extension/claude': `#!/bin/sh\nprintf '[%s]' "$@"` });
    fs.chmodSync(`${box.home}/extension/claude`, 0o755);
    expect((await box.cr(`${box.home}/extension/claude`, '--verbose', 'a b')).stdout).toBe('[--verbose][a b]');
  });

  test("under the alias --help is claude's, and claude does not see the alias", async ({ box, expect }) => {
    box.claudeIs('echo "$1[$CR_ALIAS]"');
    expect((await box.cr('--help', { env: { CR_ALIAS: '1' } })).stdout).toBe('--help[]\n');
  });

  test('`cr snapshot` goes to claude, with a hint', async ({ box, expect }) => {
    box.claudeIs('echo "$@"');
    expect(await box.cr('snapshot')).toMatchObject({
      stdout: 'snapshot\n',
      stderr: expect.stringMatching(/^cr: .*`cr snapshots`\n$/),
    });
  });

  test.for([[[]], [['--bare']]])(
    'promise 2: if the wrapper is killed and claude %j lives on, saving goes on with no prompt',
    async ([args], { box, expect }) => {
      const agent = await box.liveAgent(WORK, args);
      await until(() => box.processes().some(({ command }) => command.includes('setup watch')));
      agent.kill('SIGKILL');
      await until(() => agent.signalCode);
      writeTree(box.session, { 'scratchpad/later': 'later' });
      expect(await until(() => box.stored('later'))).toBe('later');
      await agent.stop();
      await until(() => box.processes().length === 0);
      expect(fs.readdirSync(`${box.state}/runs`)).toEqual([]);
    },
  );

  test('old plugins and the remains of crashed runs are cleared away, and recent ones stay', async ({
    box,
    expect,
  }) => {
    const names = ['plugins/old', 'plugins/recent', 'runs/old', 'runs/recent'];
    writeTree(box.state, Object.fromEntries(names.map((name) => [`${name}/file`, ''])));
    for (const name of ['plugins/old', 'runs/old']) fs.utimesSync(path.join(box.state, name), 1000, 1000);
    await box.agent(WORK).done;
    expect(names.filter((name) => fs.existsSync(path.join(box.state, name)))).toEqual([
      'plugins/recent',
      'runs/recent',
    ]);
  });
});
