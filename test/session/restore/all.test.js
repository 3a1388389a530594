import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, OTHER_ID, test } from '../../helpers/box.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const statuses = ({ sessions }) => sessions.map(({ id, status }) => [id, status]);

describe.concurrent('cr restore --all', () => {
  test('it refills the folders that pass the filters, newest first, and leaves conversations', async ({
    box,
    expect,
  }) => {
    const transcript = box.transcript([{ type: 'user', customTitle: 'Night run' }]);
    const elsewhere = box.homeOf(OTHER_ID, box.home);
    await box.saved({ 'scratchpad/a': 'a' });
    writeTree(elsewhere, { 'scratchpad/b': 'b' });
    await box.cr('save', OTHER_ID);
    box.wipe();
    fs.rmSync(transcript);
    expect(statuses(await box.json('restore', '--all', '--dry-run'))).toEqual([
      [OTHER_ID, 'restored'],
      [ID, 'restored'],
    ]);
    expect(statuses(await box.json('restore', '--all', '--since', '2999-01-01'))).toEqual([]);
    expect(fs.existsSync(box.root)).toBe(false);
    expect((await box.cr('restore', '--all', '--project', '.')).stdout).toMatch(
      /^11111111 +restored 1 file, 1 B +Night run\nRestored 1 session/,
    );
    expect(statuses(await box.json('restore', '--all'))).toEqual([
      [OTHER_ID, 'restored'],
      [ID, 'unchanged'],
    ]);
    expect([readTree(box.session), readTree(elsewhere), fs.existsSync(transcript)]).toEqual([
      { 'scratchpad/a': 'a' },
      { 'scratchpad/b': 'b' },
      false,
    ]);
    expect((await box.json('restore', ID)).conversation).toBe('restored');
    expect(box.read(transcript)).toContain('Night run');
  });

  test('promise 6: a session that does not fit is not begun, and is named', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    box.wipe();
    box.configure({ minFreeSpace: '1000TB' });
    expect(await box.cr('restore', '--all')).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('11111111  NOT restored: no room'),
    });
    expect(fs.existsSync(box.session)).toBe(false);
  });
});
