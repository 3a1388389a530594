import childProcess from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterEach, describe, expect, vi } from 'vitest';
import { managedSettings, policyAgainstHooks, rejectedValueIn, settingsEnv } from '../../src/claude/settings.ts';
import { test } from '../helpers/box.js';
import { actAs } from '../helpers/platform.js';
import { writeTree } from '../helpers/tree.js';

test('env comes from the user settings and --settings, and a malformed file is ignored', ({ box }) => {
  writeTree(box.home, {
    'settings.json': '\ufeff{"env":{"A":"user","B":"user","C":1}}\r\n',
    'flag.json': '{"env":{"B":"file"}}',
    'bad/settings.json': '{"env":{"A":"x"},}',
  });
  expect(settingsEnv(box.home, '{"env":{"B":"inline"}}')).toEqual({ A: 'user', B: 'inline' });
  expect(settingsEnv(box.home, path.join(box.home, 'flag.json')).B).toBe('file');
  expect(settingsEnv(path.join(box.home, 'bad'))).toEqual({});
});

test('--setting-sources can leave the user settings out', ({ box }) => {
  writeTree(box.home, { 'settings.json': '{"env":{"A":"user"}}' });
  const envWith = (sources) => settingsEnv(box.home, '{"env":{"B":"flag"}}', sources);
  expect(['project, user', 'project,local', ''].map(envWith)).toEqual([
    { A: 'user', B: 'flag' },
    { B: 'flag' },
    { B: 'flag' },
  ]);
});

describe('policy', () => {
  afterEach(() => {
    vi.unstubAllEnvs();
    vi.restoreAllMocks();
  });

  function policyWith(box, files) {
    writeTree(box.home, {
      'policy/managed-settings.json':
        '{"cleanupPeriodDays":7,"disableSideloadFlags":true,"env":{"A":"file","B":"file"}}',
      'policy/managed-settings.d/20-b.json': '{"env":{"B":"second"}}',
      'policy/managed-settings.d/10-a.json': '{"env":{"B":"first"},"cleanupPeriodDays":9}',
      'policy/managed-settings.d/30-c.json.off': '{"cleanupPeriodDays":1}',
      ...files,
    });
    vi.stubEnv('CLAUDE_CODE_MANAGED_SETTINGS_PATH', `${box.home}/policy`);
    return managedSettings(box.home);
  }

  const OF_FILES = { cleanupPeriodDays: 9, disableSideloadFlags: true, env: { A: 'file', B: 'second' } };

  test.for([
    ['{}', OF_FILES],
    ['{"disableSideloadFlags":false,"model":"m"}', { disableSideloadFlags: true, model: 'm' }],
    [
      '{"managedSourcesBehavior":"merge","cleanupPeriodDays":90}',
      { ...OF_FILES, managedSourcesBehavior: 'merge', cleanupPeriodDays: 90 },
    ],
    ['{"cleanupPeriodDays":90', { ...OF_FILES, cleanupPeriodDays: 'unknown' }],
  ])("the server's %s comes before the managed file and its drop-ins", ([remote, expected], { box }) => {
    expect(policyWith(box, { 'remote-settings.json': remote })).toEqual(expected);
  });

  test("on a Mac the user's profile comes before the device's, and both before the files", ({ box }) => {
    const [user, device] = [`${os.userInfo().username}/`, ''].map(
      (folder) => `/Library/Managed Preferences/${folder}com.anthropic.claudecode.plist`,
    );
    const profiles = new Map([
      [user, 100],
      [device, 200],
    ]);
    const exists = fs.existsSync;
    actAs('darwin');
    vi.spyOn(fs, 'existsSync').mockImplementation(
      (file) => file === '/Library/Managed Preferences' || profiles.has(file) || exists(file),
    );
    vi.spyOn(childProcess, 'spawnSync').mockImplementation((_, args) => ({
      stdout: JSON.stringify({ cleanupPeriodDays: profiles.get(args.at(-1)) }),
    }));
    for (const [days, removed] of [[100, user], [200, device], [9]]) {
      expect(policyWith(box).cleanupPeriodDays).toBe(days);
      profiles.delete(removed);
    }
  });
});

test.for([
  [{ cleanupPeriodDays: 0 }, '"cleanupPeriodDays" is 0 but must be a whole number from 1, without quotes'],
  [{ cleanupPeriodDays: 1.5 }, expect.stringContaining('is 1.5')],
  [{ permissions: { allow: 'Bash' } }, '"permissions.allow" is "Bash" but must be a list'],
  [{ cleanupPeriodDays: 365, permissions: { allow: [] }, unheardOf: 1 }, undefined],
])('%j is rejected whole, or not at all', ([settings, reason], { box }) => {
  expect(rejectedValueIn(settings)).toEqual(reason);
  const env = settingsEnv(box.home, JSON.stringify({ ...settings, env: { A: 'a' } }));
  expect(env).toEqual(reason ? {} : { A: 'a' });
});

test.for([
  [{ allowManagedHooksOnly: true }, 'allowManagedHooksOnly'],
  [{ disableAllHooks: true }, 'disableAllHooks'],
  [{ strictPluginOnlyCustomization: ['skills', 'hooks'] }, 'strictPluginOnlyCustomization'],
  [{ strictPluginOnlyCustomization: ['skills'], allowManagedHooksOnly: false }, undefined],
])('under the policy %j hooks are stopped by %s', ([policy, name]) => expect(policyAgainstHooks(policy)).toBe(name));
