import fs from 'node:fs';
import { describe, vi } from 'vitest';
import { tempFindings } from '../../src/setup/checks/temp.ts';
import { ID, OTHER_ID, test } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

describe.concurrent('cr setup', () => {
  test('hooks keeps a linked dotfile a link, backs it up, and --remove gives the same bytes back', async ({
    box,
    expect,
  }) => {
    const original = '\ufeff{\r\n\t"model": "é",\r\n\t"hooks": {}\r\n}';
    writeTree(box.home, {
      'dotfiles/claude.json': original,
      '.claude/settings.json': { link: '../dotfiles/claude.json' },
    });
    fs.chmodSync(`${box.home}/dotfiles/claude.json`, 0o640);
    expect(box.read((await box.json('setup', 'hooks')).backup)).toBe(original);
    expect(Object.keys(JSON.parse(box.read('dotfiles/claude.json').slice(1)).hooks)).toHaveLength(3);
    expect((await box.json('setup', 'hooks')).changed).toBe(false);
    await box.cr('setup', 'hooks', '--remove');
    expect([box.read('dotfiles/claude.json'), fs.statSync(`${box.home}/dotfiles/claude.json`).mode & 0o777]).toEqual([
      original,
      0o640,
    ]);
    expect(fs.existsSync(`${box.home}/.claude/cr-on-hook.sh`)).toBe(false);
    expect(fs.lstatSync(`${box.home}/.claude/settings.json`).isSymbolicLink()).toBe(true);
  });

  test.for([
    ['{\n  "a": 1,\n}', /line 3, column 1/],
    ['{"hooks": []}', /must be an object/],
    ['{"hooks": {}, "hooks": {}}', /twice/],
    ['[]', /one JSON object/],
  ])('hooks leaves %j untouched', async ([text, message], { box, expect }) => {
    writeTree(box.home, { '.claude/settings.json': text });
    expect(await box.cr('setup', 'hooks')).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
    expect([box.read('.claude/settings.json'), fs.readdirSync(`${box.home}/.claude`)]).toEqual([
      text,
      ['settings.json'],
    ]);
  });

  test('check names each problem with its fix', async ({ box, expect }) => {
    expect(await box.cr('setup', 'check')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('0.0.0 (stand-in)'),
    });
    const moved = `${box.home}/new-place/slug/${ID}/scratchpad`;
    writeTree(moved, { a: 'a' });
    writeTree(box.session, { 'scratchpad/a': 'a' });
    box.transcript([{ attachment: { snapshot: { scratchpadDirectory: moved } } }]);
    writeTree(box.home, { [`.claude/sessions/${process.pid}.json`]: JSON.stringify({ sessionId: ID }) });
    const { code, stdout } = await box.cr('setup', 'check');
    expect(code).toBe(3);
    expect(stdout).toMatch(
      /where cr does not look\n.*update cr[\s\S]*unsaved files: 11111111\n.*cr save --all.*\n.*without checkpoints: 11111111\n.*cr setup hooks/,
    );
  });

  test('does not ask for a save that cannot help, of a file over the limit', async ({ box, expect }) => {
    writeTree(box.session, { 'scratchpad/small': 'a', 'scratchpad/large': 'x'.repeat(2000) });
    box.configure({ maxFileSize: '1KiB' });
    // A pipe is left out too, which is no problem.
    writeTree(box.homeOf(OTHER_ID), { 'scratchpad/small': 'a' });
    await box.sh('mkfifo scratchpad/pipe', { cwd: box.homeOf(OTHER_ID) });
    expect((await box.cr('save', '--all')).stderr).toContain('maxFileSize');
    const { code, stdout } = await box.cr('setup', 'check');
    expect([code, stdout.includes('pipe')]).toEqual([3, false]);
    expect(stdout).toMatch(/^! sessions .*left out.*\n *fix: .*cr snapshots show 11111111/m);
    expect([/left out scratchpad\/large: .*maxFileSize/.test(stdout), stdout.includes('cr save --all')]).toEqual([
      true,
      false,
    ]);
  });

  test('under a policy against hooks, neither hooks nor check claims that they protect', async ({ box, expect }) => {
    writeTree(box.home, { 'policy/managed-settings.json': '{"allowManagedHooksOnly":true}' });
    const env = { CLAUDE_CODE_MANAGED_SETTINGS_PATH: `${box.home}/policy` };
    const { code, stdout, stderr } = await box.cr('setup', 'hooks', { env });
    expect([code, stdout.includes('are protected')]).toEqual([3, false]);
    expect(stderr).toMatch(/allowManagedHooksOnly, so these hooks do not run/);
    expect((await box.cr('setup', 'check', { env })).stdout).toMatch(
      /hooks .*allowManagedHooksOnly, so only runs through cr/,
    );
  });

  test('check does not say that hooks work in a project that turns them off', async ({ box, expect }) => {
    await box.cr('setup', 'hooks');
    writeTree(box.project, { '.claude/settings.json': '{"disableAllHooks":true}' });
    expect((await box.cr('setup', 'check')).stdout).toMatch(/hooks .*disableAllHooks is set in this project/);
  });

  test("check proves the hooks by running them, and mentions sandbox mode's $TMPDIR", async ({ box, expect }) => {
    writeTree(box.project, { '.claude/settings.local.json': '{"sandbox":{"enabled":true}}' });
    await box.cr('setup', 'hooks');
    expect(await box.cr('setup', 'check')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/\$TMPDIR; no session owns[\s\S]*hooks .*and they work/),
    });
    writeTree(box.home, { '.claude/cr-on-hook.sh': null });
    expect(await box.cr('setup', 'check')).toMatchObject({ code: 3, stdout: expect.stringMatching(/! hooks/) });
    expect((await box.json('setup', 'hooks')).changed).toBe(true);
  });

  test('shell edits nothing, and names the shells that it knows', async ({ box, expect }) => {
    expect((await box.cr('setup', 'shell', 'PowerShell')).stdout).toContain('Set-Alias');
    expect(await box.cr('setup', 'shell', 'csh')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('bash, zsh, fish, powershell'),
    });
    expect(fs.readdirSync(box.home)).toEqual(['project']);
  });
});

const pwsh = process.env.PATH.split(':')
  .map((dir) => `${dir}/pwsh`)
  .find(fs.existsSync);

test.runIf(pwsh)("PowerShell's alias hands claude a list with commas as one word", async ({ box, expect }) => {
  writeTree(box.home, { 'claude.sh': '#!/bin/sh\nprintf "[%s]" "$@"\n' });
  fs.chmodSync(`${box.home}/claude.sh`, 0o755);
  Object.assign(box.env, { CR_CLAUDE: `${box.home}/claude.sh`, POWERSHELL_TELEMETRY_OPTOUT: '1' });
  const typed = "cr setup shell powershell | Out-String | Invoke-Expression; claude -p 'a b' --allowedTools Read,Edit";
  const { stdout } = await box.start(pwsh, ['-NoProfile', '-Command', typed]).done;
  expect(stdout.trim()).toBe('[-p][a b][--allowedTools][Read,Edit]');
});

test('check suggests --free when temp space is short and an ended session has a folder', ({
  box,
  expect,
  onTestFinished,
}) => {
  const context = {
    root: box.root,
    roots: [box.root],
    state: box.state,
    configDir: box.home,
    cwd: box.project,
    managed: {},
  };
  const statfs = vi.spyOn(fs, 'statfsSync');
  onTestFinished(() => statfs.mockRestore());
  const isSuggestedWith = (free) => {
    statfs.mockReturnValue({ bsize: 4096, blocks: 100, bavail: 50, files: 100, ffree: 50, ...free });
    return tempFindings(context).some(({ detail }) => detail.includes('cr save --all --free'));
  };
  expect(isSuggestedWith({ bavail: 1 })).toBe(false);
  writeTree(box.session, { 'scratchpad/a': 'a' });
  expect([{ bavail: 1 }, { ffree: 1 }, {}].map(isSuggestedWith)).toEqual([true, true, false]);
});
