// One test for each way back into a session. Each wipes the temp root and checks what the agent can then read.
import { expect } from 'vitest';
import { until } from '../../helpers/box.js';
import { background, outputIn, READ_A, run, test, write } from './lab.js';
import { script } from './mock-api.js';

const readBoth = (task) => [READ_A, run(`head -n 1 ${task}`)];
const BOTH = ['one', 'from the task'];

async function pickFirst(lab, command) {
  await lab.launch(command, /Resume session[\s\S]*alpha/i);
  await lab.retry(
    () => lab.terminal.keys('Enter'),
    async () => /FINISHED p/.test(await lab.terminal.screen()),
  );
}

test.for([
  ['hooks', ''],
  ['--safe-mode', '--safe-mode'],
  ['disableAllHooks', ''],
])('with %s: -c, a name and the picker', async ([mode, flag], { lab }) => {
  if (mode === 'disableAllHooks') lab.settings({ disableAllHooks: true });
  const { task } = await lab.firstRun(`cr ${flag} --name alpha`);
  for (const start of [
    () => lab.launch(`cr ${flag} -c`),
    () => lab.launch(`cr ${flag} --resume alpha`),
    () => pickFirst(lab, `cr ${flag} --resume`).then(() => mode === 'hooks' || lab.untilFilled()),
  ]) {
    await lab.endAndWipe();
    await start();
    const { results, told } = await lab.play(...readBoth(task));
    expect([results, told.includes('Note from cr')]).toEqual([BOTH, mode === 'hooks']);
  }
});

test('--bare, which has no hooks and no login', async ({ lab }) => {
  const { id, scratchpad } = await lab.firstRun();
  await lab.endAndWipe();
  lab.env.ANTHROPIC_API_KEY = 'dummy';
  expect(
    (await lab.print(['--bare', '-c'], [run(`cat ${scratchpad}/a.txt; echo bare > ${scratchpad}/b.txt`)])).results,
  ).toEqual(['one']);
  expect(await lab.stored('b.txt', id)).toBe('bare\n');
});

test('/compact and /cd keep the folder', async ({ lab }) => {
  const { id, scratchpad, task } = await lab.firstRun();
  await lab.type('/compact');
  await lab.terminal.sees(/Compacted/);
  await lab.type(`/cd ${lab.other}`);
  await until(() => lab.liveSessions().some(({ cwd }) => cwd === lab.other));
  expect((await lab.play(write('b.txt', 'two'))).scratchpad).toBe(scratchpad);
  await lab.endAndWipe();
  await lab.launch(`cd ${lab.other}; cr --resume ${id}`);
  expect((await lab.play(...readBoth(task), run('cat {{SCRATCH}}/b.txt'))).results).toEqual([...BOTH, 'two']);
});

test('-p with -c and with a name, whose task output lies under a random id', async ({ lab }) => {
  const { id, scratchpad } = await lab.firstRun('cr --name alpha');
  await lab.endAndWipe();
  const { results } = await lab.print(['-c'], [run(`cat ${scratchpad}/a.txt`), background('echo random')]);
  expect([results[0], outputIn(results[1]).includes(id)]).toEqual(['one', false]);
  lab.wipe();
  expect(
    (await lab.print(['--resume', 'alpha'], [run(`cat ${scratchpad}/a.txt; echo; head -n 1 ${outputIn(results[1])}`)]))
      .results,
  ).toEqual(['one\nrandom']);
});

test('from A to B, an edit at either path, and back to A', async ({ lab }) => {
  const { id, scratchpad } = await lab.firstRun();
  await lab.endAndWipe();
  await lab.launch(`cd ${lab.other}; cr --resume ${id}`);
  await lab.play(run(`printf ' in B' >> {{SCRATCH}}/a.txt; echo old path > ${scratchpad}/b.txt`));
  await lab.endAndWipe();
  await lab.launch(`cd ${lab.project}; cr --resume ${id}`);
  expect(await lab.play(READ_A, run('cat {{SCRATCH}}/b.txt'))).toMatchObject({
    scratchpad,
    results: ['one in B', 'old path'],
  });
});

test.for(['', '--safe-mode'])('--fork-session %s starts with a copy and goes its own way', async (flag, { lab }) => {
  const { id, task } = await lab.firstRun();
  await lab.endAndWipe();
  await lab.launch(`cr ${flag} --resume ${id} --fork-session`);
  if (flag) await lab.untilFilled();
  expect((await lab.play(...readBoth(task), run('echo forked > {{SCRATCH}}/a.txt'))).results.slice(0, 2)).toEqual(BOTH);
  const fork = await lab.currentId();
  await lab.exit();
  expect([await lab.stored('a.txt', id), await lab.stored('a.txt', fork)]).toEqual(['one', 'forked\n']);
});

test.for(['', '--safe-mode'])(
  '/branch copies, /clear starts empty, /resume returns, and all are saved %s',
  async (flag, { lab }) => {
    const { id, task } = await lab.firstRun(`cr ${flag}`);
    const branch = await lab.switchWith('/branch');
    if (flag) await lab.untilFilled();
    expect((await lab.play(READ_A, run('echo branched > {{SCRATCH}}/a.txt'))).results[0]).toBe('one');
    const cleared = await lab.switchWith('/clear');
    const { results } = await lab.play(
      run('ls {{SCRATCH}} | wc -l'),
      background('echo after clear'),
      write('a.txt', 'cleared'),
    );
    const laterTask = await lab.finishedTask(results[1]);
    expect([results[0], laterTask.includes(id)]).toEqual(['0', true]);
    await lab.endAndWipe();

    await lab.launch(`cr ${flag} --resume ${cleared}`);
    expect((await lab.play(...readBoth(laterTask))).results).toEqual(['cleared', 'after clear']);
    await lab.switchWith(`/resume ${branch}`);
    if (flag) await lab.untilFilled();
    expect((await lab.play(...readBoth(task))).results).toEqual(['branched', 'from the task']);
  },
);

test.for(['/fork', '/background'])(
  '%s gives the daemon a copy, which stays protected after the wrapper ends',
  async (command, { lab }) => {
    await lab.firstRun();
    await lab.type(command);
    const { sessionId: id } = await until(() => lab.liveSessions().find(({ kind, jobId }) => kind === 'bg' && jobId));
    await until(() => lab.read(lab.homeOf(id), 'scratchpad/a.txt'));
    await (command === '/fork' ? lab.exit() : lab.terminal.prompt());
    await until(() => lab.stored('a.txt', id));
    lab.wipe();
    await lab.launch(`cr attach ${id.slice(0, 8)}`);
    expect((await lab.play(run(`cat ${lab.homeOf(id)}/scratchpad/a.txt`))).results).toEqual(['one']);
  },
);

test("--bg returns at once, and its task output and its job's files are saved", async ({ lab }) => {
  const calls = [background('echo from the job'), run('echo precious > $CLAUDE_JOB_DIR/tmp/result.txt')];
  await lab.launch(`cr --bg '${script('job', calls)}'`, /backgrounded[\s\S]*sh>$/);
  const task = outputIn((await until(() => lab.mock.plays.job?.results))[0]);
  const id = /([0-9a-f-]{36})\/tasks/.exec(task)[1];
  await until(async () => (await lab.stored(task, id))?.includes('from the job'));
  await until(async () => (await lab.cr('snapshots', 'find', '--grep', 'precious')).stdout.includes('result.txt'));
  await lab.killAll();
  lab.wipe();
  expect([(await lab.cr('restore', id)).code, lab.read(task)]).toEqual([0, expect.stringContaining('from the job')]);
});

const makeRepository = (lab) =>
  lab.sh('git init -q && git -c user.name=t -c user.email=t@example.invalid commit -q --allow-empty -m first');

async function exitKeepingWorktree(lab) {
  await lab.type('/exit');
  if (/Keep worktree/i.test(await lab.terminal.sees(/Keep worktree|sh>$/i))) await lab.terminal.keys('Enter');
  await lab.terminal.prompt();
  lab.wipe();
}

test("-w, and the CLI's own hint for resuming it", async ({ lab }) => {
  await makeRepository(lab);
  const { id, task, scratchpad } = await lab.firstRun('cr -w feat');
  await lab.play(run('touch work-in-progress'));
  await exitKeepingWorktree(lab);
  await lab.launch(`cr -w feat --resume ${id}`);
  expect((await lab.play(...readBoth(task), run(`cat ${scratchpad}/a.txt`))).results).toEqual([...BOTH, 'one']);
});

test('EnterWorktree keeps the folder', async ({ lab }) => {
  await makeRepository(lab);
  const { id, task } = await lab.firstRun();
  await lab.play(
    ['EnterWorktree', { name: 'feat' }],
    run('touch work-in-progress; printf " more" >> {{SCRATCH}}/a.txt'),
  );
  await exitKeepingWorktree(lab);
  await lab.launch(`cr --resume ${id}`);
  expect((await lab.play(...readBoth(task))).results).toEqual(['one more', 'from the task']);
});
