import { describe } from 'vitest';
import { ID, OTHER_ID, test, until } from '../helpers/box.js';
import { writeTree } from '../helpers/tree.js';

describe.concurrent('is everything safe?', () => {
  test('a session is running, then cut off, then ended, and is not partly gone for its own deletion', async ({
    box,
    expect,
  }) => {
    const session = async () => (await box.json('snapshots')).sessions[0];
    await box.liveAgent('echo a > $SCRATCH/a; echo b > $TASKS/b.output');
    await until(async () => (await session())?.files === 2);
    writeTree(box.session, { 'tasks/b.output': null });
    expect(await session()).toMatchObject({ state: 'running', live: 'intact', conversation: 'live', unsaved: 0 });
    await box.killAll();
    box.wipe();
    expect((await box.cr('snapshots')).stdout).toMatch(/^11111111 .* cut off .* gone$/m);
    await box.agent('', ['--resume', ID]).done;
    expect(await session()).toMatchObject({ state: 'ended', live: 'intact' });
  });

  test('promise 6: unsaved changes and sessions that were never saved are pointed out', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    writeTree(box.session, { 'scratchpad/a': 'changed' });
    writeTree(box.homeOf(OTHER_ID), { 'scratchpad/b': 'b' });
    const { stdout, stderr } = await box.cr('snapshots', '--json');
    expect(JSON.parse(stdout)).toMatchObject({ sessions: [{ state: null, unsaved: 1 }], neverSaved: [OTHER_ID] });
    expect(stderr).toMatch(/unsaved changes \(11111111\).*never saved \(1111aaaa\).*cr save --all/);
    expect(await box.json('snapshots', '--since', '2999-01-01')).toEqual({ sessions: [], neverSaved: [] });
    await box.cr('save', '--all');
    expect((await box.cr('snapshots')).stderr).toBe('');
  });
});
