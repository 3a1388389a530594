import path from 'node:path';
import { expect, vi } from 'vitest';
import { managedSettings, policyAgainstHooks, settingsEnv } from '../../src/claude/settings.ts';
import { test } from '../helpers/box.js';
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

test("policy comes from the managed file, its drop-ins in order, and the copy of the server's", ({
  box,
  onTestFinished,
}) => {
  writeTree(box.home, {
    'policy/managed-settings.json': '{"cleanupPeriodDays":7,"disableSideloadFlags":true,"env":{"A":"file","B":"file"}}',
    'policy/managed-settings.d/20-b.json': '{"env":{"B":"second"}}',
    'policy/managed-settings.d/10-a.json': '{"env":{"B":"first"},"cleanupPeriodDays":9}',
    'policy/managed-settings.d/30-c.json.off': '{"cleanupPeriodDays":1}',
    'remote-settings.json': '{"disableSideloadFlags":false,"allowManagedHooksOnly":true}',
  });
  vi.stubEnv('CLAUDE_CODE_MANAGED_SETTINGS_PATH', `${box.home}/policy`);
  onTestFinished(vi.unstubAllEnvs);
  expect(managedSettings(box.home)).toMatchObject({
    cleanupPeriodDays: 9,
    disableSideloadFlags: true,
    allowManagedHooksOnly: true,
    env: { A: 'file', B: 'second' },
  });
});

test.for([
  [{ allowManagedHooksOnly: true }, 'allowManagedHooksOnly'],
  [{ disableAllHooks: true }, 'disableAllHooks'],
  [{ strictPluginOnlyCustomization: ['skills', 'hooks'] }, 'strictPluginOnlyCustomization'],
  [{ strictPluginOnlyCustomization: ['skills'], allowManagedHooksOnly: false }, undefined],
])('under the policy %j hooks are stopped by %s', ([policy, name]) => expect(policyAgainstHooks(policy)).toBe(name));
