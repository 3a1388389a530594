import fs from 'node:fs';
import { describe } from 'vitest';
import { ID } from '../helpers/box.js';
import { test } from './machines.js';

describe.concurrent('messages about the remote', () => {
  test.for([
    ['snapshots', '--remote'],
    ['restore --all', 'pull --all'],
    ['restore latest', '--remote'],
    ['--resume latest', '--remote'],
  ])('with nothing here, cr %s points to the remote if one is set', async ([typed, next], { machine, expect }) => {
    const a = machine();
    const said = async (env) => (await a.cr(...typed.split(' '), { env })).stderr;
    expect(await said()).toContain(`cr snapshots ${next}`);
    expect(await said({ CR_REMOTE: '' })).not.toContain('remote');
  });

  test('a remote without its colon is not taken for a folder in the project', async ({ machine, expect }) => {
    const a = machine();
    const { code, stderr } = await a.agent('touch "$SCRATCH/a"', ['-p', 'x'], { env: { CR_REMOTE: 's3crypt' } }).done;
    expect([code, stderr, fs.readdirSync(a.project)]).toEqual([
      0,
      expect.stringContaining('"s3crypt" is not used'),
      [],
    ]);
  });

  test('a folder that fails is not said to need rclone config, and check gives its cause once', async ({
    machine,
    expect,
  }) => {
    const a = machine();
    await a.work({ a: 'a' });
    a.beforeRclone('echo "$FAULT" >&2; exit 1');
    const said = async (FAULT, ...args) => (await a.cr(...args, { env: { FAULT } })).stderr;
    const full = 'Failed to copy: preallocate: file too big for remaining disk space';
    expect(await said(full, 'snapshots', 'push', ID)).toMatch(/is full.*\n *Make room/);
    expect(await said('permission denied', 'snapshots', 'push', ID)).toMatch(/refused access.*\n *Check that folder/);
    const { stdout } = await a.cr('setup', 'check', { env: { FAULT: 'permission denied' } });
    expect(stdout.match(/refused access|lacks the newest work/g)).toEqual(['refused access', 'lacks the newest work']);
  });
});
