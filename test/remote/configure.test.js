import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { removeRemote } from '../../src/remote/configure.ts';
import { test } from './machines.js';

test('setup remote proves the remote, says what leaves, and changes nothing else in the settings', async ({
  machine,
  shared,
}) => {
  const a = machine();
  delete a.env.CR_REMOTE;
  const settings = '{\r\n\t// mine\r\n\t"maxFileSize":   "1GB", /* why */\r\n}\r\n';
  a.configure(settings);
  const folder = path.join(shared, '-a b; $(touch x)');

  const { stdout } = await a.must('setup', 'remote', folder);
  expect(stdout).toMatch(/whole conversation[\s\S]*NOT encrypted[\s\S]*cr snapshots --remote/);
  expect(a.read(a.configFile)).toBe(settings.replace('{', `{\r\n\t"remote": ${JSON.stringify(folder)},`));
  expect(fs.readdirSync(folder)).toEqual([]);
  await a.must('setup', 'remote', '--remove');
  expect(a.read(a.configFile)).toBe(settings);
});

test('setup remote records nothing that does not work', async ({ machine }) => {
  const a = machine();
  const refusal = async (name, env) => (await a.cr('setup', 'remote', name, { env })).stderr;
  expect(await refusal('nowhere:cr')).toContain('not one that rclone knows');
  expect(await refusal('s3crypt')).toContain('"s3crypt:"');
  expect(await refusal(path.join(a.store, 'copy'))).toContain('would be lost with it');
  fs.rmSync(path.join(a.bin, 'rclone'));
  expect(await refusal('s3crypt:cr', { PATH: a.bin })).toContain('needs rclone');
  expect(fs.existsSync(a.configFile)).toBe(false);
});

test('removing the setting keeps its neighbours and their comments', async ({ machine }) => {
  const a = machine();
  for (const [before, after] of [
    ['{"remote":"a:"}', '{}'],
    ['{"plugin":true, // why\n  "Remote": "a:"\n}', '{"plugin":true // why\n}'],
    ['{ // top\n  "remote": "a:", "plugin": true }', '{ // top\n   "plugin": true }'],
    ['{"remote":"a:","plugin":true,"remote":"b:"}', '{"plugin":true}'],
  ]) {
    a.configure(before);
    await removeRemote(a);
    expect(a.read(a.configFile)).toBe(after);
  }
});
