import fs from 'node:fs';
import { describe } from 'vitest';
import { ID } from '../../helpers/box.js';
import { describeTree, filesOf, flipByte, noise } from '../../helpers/tree.js';
import { copiesIn, test } from '../machines.js';

async function twoPushed(machine) {
  const a = machine();
  await a.work({ f: noise(100_000) });
  await a.workAndPush({ f: noise(100_001, 2), secret: 'token' });
  return a;
}

describe.concurrent('promise 10: what goes wrong here takes nothing from the remote', () => {
  test.for([
    ['pack is removed', '.pack', (file) => fs.rmSync(file)],
    ['pack is cut short', '.pack', (file) => fs.truncateSync(file, 5000)],
    ['listing is removed', '.list', (file) => fs.rmSync(file)],
    ['manifest is changed', '.snapshot', (file) => flipByte(file)],
  ])('when an older %s, new work still goes there', async ([, ending, harm], { machine, expect }) => {
    const a = await twoPushed(machine);
    harm(filesOf(a.sessionStore, ending)[0]);
    await a.work({ later: 'work' });
    const { code, stderr } = await a.cr('snapshots', 'push', ID);
    expect([code, stderr]).toEqual([3, expect.stringMatching(/older\s+snapshot.*damaged/s)]);

    await a.must('snapshots', 'verify', '--remote');
    const b = machine();
    await b.pull();
    expect((await b.restored()).later).toBe('work');
  });

  test('but what is forgotten is erased there all the same', async ({ machine, shared, expect }) => {
    const a = await twoPushed(machine);
    const holder = filesOf(copiesIn(shared)[0], '.pack')[1];
    fs.rmSync(filesOf(a.sessionStore, '.pack')[0]);
    await a.must('snapshots', 'forget', ID, 'scratchpad/secret', '--yes');
    expect(fs.existsSync(holder)).toBe(false);
  });

  test('also if the remote was away, and thinning has since left no trace of it', async ({
    machine,
    shared,
    expect,
  }) => {
    const a = await twoPushed(machine);
    const holder = filesOf(copiesIn(shared)[0], '.pack')[1];
    fs.rmSync(filesOf(a.sessionStore, '.pack')[0]);
    await a.cr('snapshots', 'forget', ID, 'scratchpad/secret', '--yes', { env: { CR_REMOTE: '' } });
    await a.work({ later: 'work' });
    for (const thinned of filesOf(a.sessionStore, '.snapshot').slice(1, -1)) fs.rmSync(thinned);
    await a.push();
    expect(fs.existsSync(holder)).toBe(false);
  });

  test('and what is damaged there is still mended', async ({ machine, shared, expect }) => {
    const a = await twoPushed(machine);
    fs.rmSync(filesOf(a.sessionStore, '.pack')[0]);
    flipByte(filesOf(copiesIn(shared)[0], '.pack')[1]);
    expect((await a.cr('snapshots', 'verify', '--remote')).code).toBe(1);
    await a.cr('snapshots', 'push');
    await a.must('snapshots', 'verify', '--remote');
  });

  test('push --force does not put an older snapshot over a damaged newest', async ({ machine, shared, expect }) => {
    const a = await twoPushed(machine);
    const before = describeTree(shared);
    flipByte(filesOf(a.sessionStore, '.snapshot').at(-1));
    expect((await a.cr('snapshots', 'push', ID, '--force')).stderr).toContain('damaged');
    expect(describeTree(shared)).toEqual(before);
  });

  test('a machine that was rolled back does not erase the work that it lost', async ({ machine, expect }) => {
    const a = await twoPushed(machine);
    const image = `${a.home}/image`;
    fs.cpSync(a.sessionStore, image, { recursive: true });
    await a.workAndPush({ later: 'work' });
    a.wipe();
    fs.rmSync(a.sessionStore, { recursive: true });
    fs.renameSync(image, a.sessionStore);
    expect((await a.cr('snapshots', 'forget', ID, '--yes')).stderr).toMatch(/own\s+copy/);

    const b = machine();
    await b.pull();
    expect((await b.restored()).later).toBe('work');
  });
});
