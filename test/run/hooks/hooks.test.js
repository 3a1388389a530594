import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { CR } from '../../../scripts/sandbox.mjs';
import { callsIn } from '../../../src/claude/hooks.ts';
import { HOOK_PROBE, hookCommand, writeFiles } from '../../../src/run/hooks/command.ts';
import { ID, test, until } from '../../helpers/box.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const FILES = { 'scratchpad/a': 'a\n', 'scratchpad/b': 'b\n' };
const hosts = (box) => box.processes().filter(({ command }) => command.includes('setup watch'));

describe.concurrent('with the hooks installed', () => {
  test('plain claude is restored and saved, with a bare PATH, by a loop that ends with it', async ({ box, expect }) => {
    await box.cr('setup', 'hooks');
    await box.saved(FILES);
    box.wipe();
    const env = { PATH: '/usr/bin:/bin', CR_STORE: '', STAND_IN_SCRIPT: 'cd "$SCRATCH"; cp a copy' };
    await box.start(process.execPath, [`${box.bin}/claude`, '-r', ID], { env }).done;
    await until(() => box.processes().length === 0);
    expect(await box.stored('copy')).toBe('a\n');
    expect(box.told().match(/has a history/g)).toHaveLength(1);
  });

  test('under the wrapper there is one host and one note', async ({ box, expect }) => {
    await box.cr('setup', 'hooks');
    await box.saved(FILES);
    box.wipe();
    await box.liveAgent('true', ['-r', ID]);
    expect([hosts(box).length, box.told().match(/Note from cr/g).length]).toEqual([1, 1]);
    expect(box.told()).not.toContain('has a history');
  });

  test('two hooks that run side by side share one run, though one is slow to sign its claim', async ({
    box,
    expect,
  }) => {
    const input = JSON.stringify({ hook_event_name: 'SessionStart', session_id: ID });
    // Just as this hook looks, the other has made its claim's file and not yet written the name.
    writeTree(box.home, {
      'slow-claim.cjs': `const fs = require('node:fs'), { lstatSync } = fs; let looks = 0;
        fs.lstatSync = (file, ...rest) => {
          if (file === process.env.CR_RUN + '/claude' && looks++ === 0) fs.writeFileSync(file, '');
          return lstatSync(file, ...rest);
        };`,
    });
    box.claudeIs(`echo '${input}' | CLAUDE_PID=$$ NODE_OPTIONS="$NODE_OPTIONS --require $HOME/slow-claim.cjs" cr setup on-hook
      ls "$CR_RUN/.." | grep -c .; [ "$(cut -d ' ' -f 1 "$CR_RUN/claude")" = $$ ]`);
    expect(await box.cr()).toMatchObject({ code: 0, stdout: '1\n' });
  });

  test('once cr is gone, its hooks succeed in silence', async ({ box, expect }) => {
    const copy = box.copyOfCr();
    await box.sh(`${copy} setup hooks`);
    for (const file of [copy, `${box.bin}/cr`]) fs.rmSync(file);
    const commands = Object.values(JSON.parse(box.read('.claude/settings.json')).hooks).map(
      ([group]) => group.hooks[0].command,
    );
    expect(commands).toHaveLength(3);
    for (const command of commands) expect(await box.sh(command)).toMatchObject({ code: 0, stdout: '', stderr: '' });
    expect((await box.sh(`${CR} setup check`)).stdout).toMatch(/another copy of cr.*\n.*cr setup hooks/);
  });

  const start = { hook_event_name: 'SessionStart', session_id: ID };
  test.for([
    ['malformed', '{"session', /not a JSON object/],
    ['oversized', JSON.stringify({ ...start, prompt: 'x'.repeat(17 << 20) }), /too large/],
    ['not a UUID', JSON.stringify({ ...start, session_id: '../../x' }), /not a UUID/],
    ['for another folder', JSON.stringify({ ...start, scratchpad_dir: '/nowhere/else/scratchpad' }), /does not end in/],
  ])('hook input that is %s is ignored and logged', async ([, input, reason], { box, expect }) => {
    expect(await box.cr('setup', 'on-hook', { input, env: { CLAUDE_PID: process.pid } })).toMatchObject({
      code: 0,
      stdout: '',
      stderr: '',
    });
    expect(box.read(box.state, 'cr.log')).toMatch(reason);
    expect(box.processes()).toEqual([]);
  });

  test('a stale pid file is ignored and logged', async ({ box, expect }) => {
    await box.saved(FILES);
    box.wipe();
    box.claudeIs(`mkdir -p ~/.claude/sessions; f=~/.claude/sessions/$$.json; echo '{"sessionId":"${ID}"}' > ~/f; touch -t 202001010000 ~/f; mv ~/f $f
      until grep -qs stale "${box.state}/cr.log"; do sleep 0.1; done`);
    expect((await box.cr()).code).toBe(0);
    expect(readTree(box.session)).toEqual({});
  });
});

describe.concurrent('the hook command', () => {
  test('as version 1 wrote it, it still restores and saves, and `setup hooks` replaces it', async ({ box, expect }) => {
    const call = `n=${process.execPath}; test -x "$n" || n=node; test -f ${CR} && "$n" ${CR} setup on-hook 2>/dev/null; exit 0`;
    const inbox = '"$CR_RUN/inbox-$CLAUDE_PID"';
    const group = (command) => [{ hooks: [{ type: 'command', command, timeout: 600 }] }];
    const hooks = {
      SessionStart: group(
        `i=; while IFS= read -r l || test -n "$l"; do i=$i$l; l=; done; case $i in *'"source":"startup"'*) test -f ${inbox} && printf %s "$i" >${inbox} && exit 0; esac; printf %s "$i" | { ${call}; }; exit 0`,
      ),
      UserPromptSubmit: group(
        `c=${box.state}/runs/$CLAUDE_PID; { test -s ${inbox} || { test -e "$c.calm" && { read p _ <"$c.host"; kill -0 "$p"; } 2>/dev/null; }; } && exit 0; ${call}`,
      ),
    };
    writeTree(box.home, { '.claude/settings.json': JSON.stringify({ hooks }) });
    await box.saved(FILES);
    box.wipe();
    await box.sh(`claude -r ${ID}`, { env: { STAND_IN_SCRIPT: 'cd "$SCRATCH"; cp a copy' } });
    await until(() => box.processes().length === 0);
    expect(await box.stored('copy')).toBe('a\n');

    await box.cr('setup', 'hooks');
    const commands = callsIn(JSON.parse(box.read('.claude/settings.json'))).map(({ command }) => command);
    expect(commands).toEqual(Array(3).fill(`/bin/sh ${box.home}/.claude/cr-on-hook.sh 2>/dev/null || true`));
  });

  test.for([
    ['Homebrew', (version) => `brew/Cellar/node/${version}_1/bin/node`, () => 'brew/lib/cr.cjs'],
    ['nvm', (version) => `it's nvm/v${version}/bin/node`, (version) => `it's nvm/v${version}/lib/cr.cjs`],
  ])('it outlives an upgrade by %s, with no node on PATH', async ([, nodeOf, crOf], { box, expect }) => {
    const [node, cr] = [nodeOf('20.1.0'), crOf('20.1.0')].map((name) => path.join(box.home, name));
    const { call, files } = hookCommand({ node, cr }, box.home);
    writeFiles(box.home, files);
    writeTree(box.home, {
      [nodeOf('22.3.0')]: `#!/bin/sh\nexec '${process.execPath}' "$@"`,
      [crOf('22.3.0')]: `require(${JSON.stringify(CR)})`,
      [nodeOf('8.0.0')]: '#!/bin/sh\necho v8.0.0',
    });
    for (const version of ['22.3.0', '8.0.0']) fs.chmodSync(path.join(box.home, nodeOf(version)), 0o755);
    const { stdout } = await box.sh(call.command, { input: HOOK_PROBE, env: { PATH: '/nowhere' } });
    expect(stdout).toBe(path.join(box.home, crOf('22.3.0')));
  });

  test('on Windows it needs no shell, passes the store on, and does nothing once cr is gone', async ({
    box,
    expect,
  }) => {
    const cr = path.join(box.home, 'My App', "it's.cjs");
    const { call, files } = hookCommand({ node: process.execPath, cr, store: 'D:\\s' }, box.home, 'win32');
    writeFiles(box.home, files);
    expect(await box.start(call.command, call.args).done).toMatchObject({ code: 0, stdout: '', stderr: '' });
    writeTree(box.home, { "My App/it's.cjs": 'console.log(JSON.stringify(process.argv.slice(1)))' });
    const { stdout } = await box.start(call.command, call.args).done;
    expect(JSON.parse(stdout)).toEqual([cr, 'setup', 'on-hook', '--store', 'D:\\s']);
  });

  test("a read of a subagent's link is sent to its transcript, and no other read is touched", async ({
    box,
    expect,
  }) => {
    const target = `${box.home}/.claude/projects/-p/${ID}/subagents/agent-a1.jsonl`;
    writeTree(box.session, { 'tasks/a1.output': { link: target }, 'tasks/a2.output': { link: box.configFile } });
    const answerFor = async (name) => {
      const tool_input = { file_path: `${box.session}/tasks/${name}`, limit: 5 };
      return (
        await box.cr('setup', 'on-hook', { input: JSON.stringify({ hook_event_name: 'PreToolUse', tool_input }) })
      ).stdout;
    };
    expect(JSON.parse(await answerFor('a1.output')).hookSpecificOutput).toEqual({
      hookEventName: 'PreToolUse',
      updatedInput: { file_path: target, limit: 5 },
    });
    expect(await answerFor('a2.output')).toBe('');
  });
});
