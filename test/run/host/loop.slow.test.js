import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, test, until } from '../../helpers/box.js';
import { readTree, writeTree } from '../../helpers/tree.js';

const WORK = 'cd "$SCRATCH"; echo a > a; echo b > b; cd /';
const FILES = { 'scratchpad/a': 'a\n', 'scratchpad/b': 'b\n' };
const isSaved = (box, file = 'b') => until(() => box.stored(file));
const isBack = (box, file = 'b') => until(() => box.read(box.session, 'scratchpad', file));

async function prompt(box, agent, expected) {
  process.kill(agent.claudePid, 'SIGUSR2');
  await until(() => expected.test(box.told()));
}

describe.concurrent('while claude runs', () => {
  test('a session that never goes quiet is checkpointed, and survives a power cut', async ({ box, expect }) => {
    await box.liveAgent(`${WORK}; while :; do echo line >> "$TASKS/log"; touch "$SCRATCH/t"; rm "$SCRATCH/t"; done &`);
    await isSaved(box, 'log');
    await box.killAll();
    box.wipe();
    expect((await box.agent('cat "$SCRATCH/a"; head -n 1 "$TASKS/log"', ['-p', 'x', '-r', ID]).done).stdout).toBe(
      'a\nline\n',
    );
  });

  test('a wipe is healed with no prompt, and the agent hears of it once, at the next one', async ({ box, expect }) => {
    const agent = await box.liveAgent(WORK);
    await isSaved(box);
    box.wipe();
    await isBack(box);
    await prompt(box, agent, /was wiped/);
    await agent.stop();
    expect([readTree(box.session), box.told().match(/2 files came back/g).length]).toEqual([FILES, 1]);
  });

  test('promise 6: after a heal the agent hears of a file that could not be saved', async ({ box, expect }) => {
    box.configure({ maxFileSize: 5 });
    const agent = await box.liveAgent(`echo too long > "$SCRATCH/large"; ${WORK}`);
    await isSaved(box);
    box.wipe();
    await prompt(box, agent, /was wiped/);
    expect(box.told()).toContain('Could not be restored: "scratchpad/large"');
  });

  test('a prompt heals at once, and no file that exists is touched', async ({ box, expect }) => {
    const agent = await box.liveAgent(WORK);
    await isSaved(box);
    writeTree(box.session, { '.cr-marker': null, 'scratchpad/a': 'newer', 'scratchpad/b': null });
    await prompt(box, agent, /1 file came back/);
    expect(readTree(box.session)).toEqual({ ...FILES, 'scratchpad/a': 'newer' });
  });

  test.for(['a prompt', 'a checkpoint'])(
    'promise 6: a file that starts again after a wipe is named, at %s',
    async (when, { box, expect }) => {
      const agent = await box.liveAgent(`echo many rows > "$SCRATCH/out"; ${WORK}`);
      await isSaved(box, 'out');
      writeTree(box.session, { '.cr-marker': null, 'scratchpad/out': 'row' });
      if (when === 'a checkpoint') await until(async () => (await box.stored('out')) === 'row');
      await prompt(box, agent, /Smaller than before.*"scratchpad\/out"/);
      const hints = (await agent.stop()).stderr.match(/cr snapshots log[^`]*/g);
      expect([hints.length, (await box.sh(hints[0])).stdout]).toEqual([1, expect.stringContaining('10 B')]);
    },
  );

  test('a wiped folder that was behind another gets the newer version', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'old', 'scratchpad/b': 'b' });
    writeTree(box.home, { 'other/': '' });
    const agent = await box.liveAgent('printf new > "$SCRATCH/a"', ['-r', ID], { cwd: `${box.home}/other` });
    await until(async () => (await box.stored('a')) === 'new');
    writeTree(box.session, { '.cr-marker': null, scratchpad: null });
    await prompt(box, agent, /was wiped/);
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'new', 'scratchpad/b': 'b' });
  });

  test('promise 9: an open conversation that the clean-up takes is put back', async ({ box, expect }) => {
    const transcript = box.transcript([{ customTitle: 'a month ago' }]);
    await box.liveAgent(`touch -t 202001010000 ${transcript}; ${WORK}`);
    await isSaved(box);
    const rows = box.read(transcript);
    fs.rmSync(transcript);
    expect(await until(() => box.read(transcript))).toBe(rows);
  });

  test('if the wrapper is killed, the next prompt starts another loop', async ({ box, expect }) => {
    const agent = await box.liveAgent(WORK);
    await isSaved(box);
    agent.kill('SIGKILL');
    await until(() => agent.signalCode);
    writeTree(box.session, { 'scratchpad/later': 'later' });
    process.kill(agent.claudePid, 'SIGUSR2');
    expect(await isSaved(box, 'later')).toBe('later');
  });

  test('opening the session a second time does not undo what its agent has just deleted', async ({ box, expect }) => {
    await box.liveAgent(WORK);
    await isSaved(box);
    writeTree(box.session, { 'scratchpad/a': null });
    expect((await box.agent('ls "$SCRATCH"', ['-p', 'x', '-r', ID]).done).stdout).toBe('b\n');
  });

  test('healing stops, with a warning, if the folder keeps being wiped', async ({ box, expect }) => {
    const agent = await box.liveAgent(WORK);
    await isSaved(box);
    for (let heals = 1; heals <= 4; heals++) {
      box.wipe();
      await prompt(box, agent, new RegExp(`(Note from cr[\\s\\S]*){${heals}}`));
    }
    expect((await agent.stop()).stderr).toContain('keeps being wiped');
    expect([readTree(box.session), await box.stored('a')]).toEqual([{}, 'a\n']);
  });

  test.for(['SIGTERM', 'SIGHUP'])(
    '%s checkpoints without waiting for a claude that is slow to end',
    async (signal, { box, expect }) => {
      box.claudeIs(
        `trap '' TERM HUP; mkdir -p ${box.session}/scratchpad; echo last > ${box.session}/scratchpad/a; echo ready; exec sleep 600`,
      );
      // With its clock stopped, the loop has no pass due, so only the signal can set one off.
      writeTree(box.home, { 'stop-clock.cjs': 'performance.now = () => 0;' });
      const child = box.startCr(['--session-id', ID], {
        env: { NODE_OPTIONS: `--require "${box.home}/stop-clock.cjs"` },
      });
      await until(() => child.text());
      child.kill(signal);
      expect(await isSaved(box, 'a')).toBe('last\n');
      expect(child.exitCode).toBe(null);
    },
  );

  test('a store that vanishes in the middle of a run is an error, and is not made again', async ({ box, expect }) => {
    const agent = await box.liveAgent(WORK);
    await isSaved(box);
    fs.renameSync(box.store, `${box.home}/unmounted`);
    writeTree(box.session, { 'scratchpad/a': 'later' });
    expect([(await agent.stop()).stderr, fs.existsSync(box.store)]).toEqual([
      expect.stringMatching(/NOT saved.*has vanished/),
      false,
    ]);
  });

  test('promise 6, nothing silent: failing checkpoints are reported at exit and in the list, with the last good save', async ({
    box,
    expect,
  }) => {
    box.dropRoot();
    box.claudeIs(
      `mkdir -p ${box.session}/scratchpad; echo 1 > ${box.session}/scratchpad/a; until [ -e ~/stop ]; do sleep 0.1; done`,
    );
    const child = box.startCr(['--session-id', ID]);
    await isSaved(box, 'a');
    fs.chmodSync(box.sessionStore, 0o500);
    writeTree(box.session, { 'scratchpad/a': '2' });
    await until(async () => /failing since .*EACCES.*last good save was at 2/.test((await box.cr('snapshots')).stderr));
    writeTree(box.home, { stop: '' });
    expect(await child.done).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/NOT saved.*last good save was at 2/),
    });
    fs.chmodSync(box.sessionStore, 0o700);
    await box.cr('save');
    expect((await box.cr('snapshots')).stderr).not.toMatch(/warning|failing/);
  });
});
