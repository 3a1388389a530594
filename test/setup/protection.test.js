import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import packageJson from '../../package.json';
import { CR } from '../../scripts/sandbox.mjs';
import { HOOK_PROBE, hookCommand, writeFiles } from '../../src/run/hooks/command.ts';
import { ID, OTHER_ID, test, until } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

const promptAt = (time) => ({ type: 'user', timestamp: new Date(time).toISOString(), message: { content: 'hello' } });

async function installAnHourAgo(box) {
  await box.cr('setup', 'hooks');
  const time = new Date(Date.now() - 3_600_000);
  fs.utimesSync(`${box.home}/.claude/cr-on-hook.sh`, time, time);
}

describe.concurrent('promise 6: protection is checked by its effect', () => {
  test('check and save --all name a session that no hook reported, until the hooks are installed again', async ({
    box,
    expect,
  }) => {
    await installAnHourAgo(box);
    box.transcript([{ type: 'mode' }, promptAt(Date.now() - 60_000)]);
    box.transcript([promptAt(Date.now() - 7_200_000), promptAt(Date.now())], OTHER_ID);
    const named = expect.stringMatching(/1 session began after.*no hook reported it: 11111111\b/);
    expect(await box.cr('setup', 'check')).toMatchObject({ code: 3, stdout: named });
    expect(await box.cr('save', '--all')).toMatchObject({ code: 0, stderr: named });
    expect((await box.cr('save', '--all')).stderr).toBe('');
    expect(await box.cr('setup', 'check')).toMatchObject({ code: 3, stdout: named });
    await box.cr('setup', 'hooks');
    expect((await box.cr('setup', 'check')).code).toBe(0);
  });

  test('neither hooks nor check says all is well in a settings file that claude rejects', async ({ box, expect }) => {
    writeTree(box.home, { '.claude/settings.json': '{"cleanupPeriodDays":"365"}' });
    const cause = expect.stringContaining('"cleanupPeriodDays" is "365"');
    expect(await box.cr('setup', 'hooks')).toMatchObject({ code: 3, stderr: cause });
    expect(await box.cr('setup', 'check')).toMatchObject({ code: 3, stdout: cause });
  });

  test('check names a comma that was left in the settings after the hooks were installed', async ({ box, expect }) => {
    await box.cr('setup', 'hooks');
    const settings = box.read(box.home, '.claude/settings.json');
    writeTree(box.home, { '.claude/settings.json': settings.replace(/\s*}\s*$/, ',}') });
    expect(await box.cr('setup', 'check')).toMatchObject({ code: 3, stdout: expect.stringContaining('strict JSON') });
  });

  test('a session that a hook reported is not named', async ({ box, expect }) => {
    await installAnHourAgo(box);
    box.transcript([promptAt(Date.now())]);
    await box.sh('claude', { env: { STAND_IN_ID: ID } });
    await until(() => box.processes().length === 0);
    expect(await box.cr('setup', 'check')).toMatchObject({ code: 0, stdout: expect.stringContaining('they work') });
  });

  test.for([
    ['2.0.76', 3],
    ['2.1.30', 3],
    ['2.1.100', 0],
    ['10.0.0', 0],
  ])('under Claude Code %s, check gives every version and exits %i', async ([version, code], { box, expect }) => {
    box.claudeIs(`echo '${version} (Claude Code)'`);
    const checked = await box.cr('setup', 'check');
    expect([checked.code, checked.stdout.includes('Update Claude Code')]).toEqual([code, code === 3]);
    for (const word of [packageJson.version, process.versions.node, process.arch, version])
      expect(checked.stdout).toContain(word);
  });
});

describe.concurrent('once an upgrade has moved cr, a hook', () => {
  const hookIn = (box, target, platform) => {
    const { call, files } = hookCommand({ node: process.execPath, cr: '/gone/cr.cjs', ...target }, box.home, platform);
    writeFiles(box.home, files);
    return call;
  };
  const commandIs = (box, script) => {
    writeTree(box.home, { 'pnpm/cr': `#!/bin/sh\n${script}\n` });
    fs.chmodSync(`${box.home}/pnpm/cr`, 0o755);
    return `${box.home}/pnpm`;
  };

  test('takes the command from PATH, or from where it was, with no node on PATH', async ({ box, expect }) => {
    const bin = commandIs(box, `exec node ${CR} "$@" # cr-scratchpad`);
    const reached = async (target, PATH) =>
      (await box.sh(hookIn(box, target).command, { input: HOOK_PROBE, env: { PATH } })).stdout;
    expect([await reached({}, bin), await reached({ bin }, '/nowhere')]).toEqual([CR, CR]);
  });

  test('runs no other program that is called cr', async ({ box, expect }) => {
    const PATH = commandIs(box, 'echo a stranger');
    expect(await box.sh(hookIn(box, {}).command, { env: { PATH } })).toMatchObject({ code: 0, stdout: '' });
  });

  test("on Windows takes the script behind the command's batch file", async ({ box, expect }) => {
    writeTree(box.home, {
      'pnpm/cr.cmd': '@"%~dp0\\node.exe" "%~dp0\\new\\cr.cjs" %*',
      'pnpm/new/cr.cjs': 'console.log(1)',
    });
    const { command, args } = hookIn(box, {}, 'win32');
    expect((await box.start(command, args, { env: { PATH: path.join(box.home, 'pnpm') } }).done).stdout).toBe('1\n');
  });
});

test("only the first and the latest backup of claude's settings are kept", async ({ box, expect }) => {
  const backups = {
    'settings.json.cr-backup': '{"a":1}',
    'settings.json.cr-backup-2': '{}',
    'settings.json.cr-backup-3': '{}',
  };
  writeTree(`${box.home}/.claude`, { 'settings.json': '{"b":2}', ...backups });
  await box.cr('setup', 'hooks');
  const withHooks = box.read('.claude/settings.json');
  await box.cr('setup', 'hooks', '--remove');
  const left = fs.readdirSync(`${box.home}/.claude`).sort();
  expect(left.map((name) => [name, box.read('.claude', name)])).toEqual([
    ['settings.json', '{"b":2}'],
    ['settings.json.cr-backup', '{"a":1}'],
    ['settings.json.cr-backup-latest', withHooks],
  ]);
});
