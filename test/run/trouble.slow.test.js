// A host that stalls or dies, and saves that fail.
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe } from 'vitest';
import { ID, OTHER_ID, test, testWith, until } from '../helpers/box.js';
import { BoxClock } from '../helpers/clock.js';
import { prompt } from '../helpers/rows.js';
import { openTerminal } from '../helpers/terminal.js';
import { writeTree } from '../helpers/tree.js';

const WORK = 'echo one > "$SCRATCH/a"';
const STALL = fileURLToPath(new URL('stall.cjs', import.meta.url));

/** The host's first break in a long loop lasts until ~/slow is removed. */
const SLOW_RESTORE = `const fs = require('node:fs'), real = setImmediate, flag = process.env.HOME + '/slow';
  const whenFree = (go) => (fs.existsSync(flag) ? setTimeout(whenFree, 20, go) : go());
  if (process.send) globalThis.setImmediate = (go) => { globalThis.setImmediate = real; fs.writeFileSync(flag, '1'); whenFree(go); };`;

/** The host's calls of this function are handed to the thread pool, and never return. */
const stuckOnPool = (name) => `const fs = require('node:fs');
  if (process.send) fs.${name} = () => fs.writeFileSync(process.env.HOME + '/stuck', '1');`;

const BROKEN_TIDYING = `const fs = require('node:fs'), real = fs.readdirSync;
  fs.readdirSync = (dir, how) => { if (String(dir).endsWith('plugins')) throw new Error('broken'); return real(dir, how); };`;

const hostsIn = (box) => box.processes().filter(({ command }) => command.includes('setup watch'));
const stall = (box, folder) => writeTree(box.home, { stalled: folder ?? null });

function withStalls(box) {
  box.env.NODE_OPTIONS = `${box.env.NODE_OPTIONS ?? ''} --require "${STALL}"`;
  return new BoxClock(box);
}

function listenTo(child) {
  let said = '';
  child.stderr.on('data', (data) => {
    said += data;
  });
  return () => said;
}

const hasEnded = (child) => child.exitCode !== null || child.signalCode !== null;

/** Makes the session's saves fail, until the function that it returns is called. */
function breakStore(box) {
  fs.renameSync(box.store, `${box.home}/away`);
  writeTree(box.session, { 'scratchpad/a': 'two' });
  return () => fs.renameSync(`${box.home}/away`, box.store);
}

describe.concurrent('promise 1, nothing holds claude up', () => {
  test.for([
    ['store', []],
    ['store', ['-r', ID]],
    ['root', ['-r', ID]],
  ])(
    'with the %s stalled at the launch %j, claude runs and keeps its status',
    async ([place, args], { box, expect }) => {
      const clock = withStalls(box);
      box.claudeIs('echo ran; exit 7');
      stall(box, box[place]);
      const child = box.startCr(args);
      // A new session does not wait at all, so it starts with the clock standing.
      await (args.length === 0 ? until(() => child.text()) : clock.passUntil(() => child.text()));
      await clock.passUntil(() => hasEnded(child));
      expect(await child.done).toMatchObject({ code: 7, stdout: 'ran\n', stderr: expect.stringMatching(/NOT saved/) });
      await until(() => box.processes().length === 0);
    },
  );

  test('with the store stalled mid-run, a prompt goes on and a signal arrives; the next resume warns', async ({
    box,
    expect,
  }) => {
    const clock = withStalls(box);
    const agent = await box.liveAgent(WORK);
    await until(() => box.stored('a'));
    stall(box, box.store);
    process.kill(agent.claudePid, 'SIGUSR2');
    agent.kill('SIGTERM');
    await clock.passUntil(() => !box.processes().some(({ pid }) => pid === agent.claudePid));
    await clock.passUntil(() => hasEnded(agent));
    expect(await agent.done).toMatchObject({
      code: 143,
      stderr: expect.stringMatching(/NOT saved.*`cr save 11111111`/),
    });
    stall(box);
    box.wipe();
    expect((await box.agent('true', ['-p', 'x', '-r', ID]).done).stderr).toMatch(/may be missing.*answer/);
  });

  test.for(['fsync', 'read', 'writeFile'])(
    'a disk that stalls in %s, where timers still run, is no progress',
    async (name, { box, expect }) => {
      await box.saved({ 'scratchpad/large': randomBytes(3 << 20) });
      box.wipe();
      box.claudeIs(`cd ${box.session}/scratchpad && head -c 3000000 /dev/urandom > new; exit 7`);
      const clock = new BoxClock(box);
      writeTree(box.home, { 'stuck.cjs': stuckOnPool(name) });
      box.env.NODE_OPTIONS += ` --require "${box.home}/stuck.cjs"`;
      const child = box.startCr(['-r', ID]);
      await until(() => box.read('stuck'));
      await clock.passUntil(() => hasEnded(child));
      expect(await child.done).toMatchObject({ code: 7, stderr: expect.stringMatching(/NOT saved/) });
    },
  );

  test('with the hooks alone, a stall is told at the next prompt, once', async ({ box, expect }) => {
    await box.cr('setup', 'hooks');
    const clock = withStalls(box);
    const env = { STAND_IN_ID: ID, STAND_IN_SCRIPT: 'echo answered' };
    stall(box, box.store);
    const claude = box.start(`${box.bin}/claude`, [], { env });
    await clock.passUntil(() => hasEnded(claude));
    expect(claude.text()).toMatch(/^cr: warning: nothing is being saved.*\nanswered\n$/);
    stall(box);
    await until(() => box.processes().length === 0);
  });

  test('a stall is told at once under -p, and so is its end', async ({ box, expect }) => {
    const clock = withStalls(box);
    const agent = await box.liveAgent(WORK, ['-p', 'x']);
    const said = listenTo(agent);
    stall(box, box.store);
    await clock.passUntil(() => /stopped answering/.test(said()));
    stall(box);
    await until(() => /go on again/.test(said()));
    expect([(await agent.stop()).code, await box.stored('a')]).toEqual([0, 'one\n']);
  });

  test('a resume waits for as long as the restore makes progress, but not for a process that is stuck', async ({
    box,
    expect,
  }) => {
    await box.saved({ 'scratchpad/a': 'one' });
    box.wipe();
    box.claudeIs(`cat ${box.session}/scratchpad/a; echo ran`);
    const clock = new BoxClock(box);
    writeTree(box.home, { 'slow.cjs': SLOW_RESTORE });
    const waiting = box.startCr(['-r', ID], { env: { NODE_OPTIONS: `--require "${box.home}/slow.cjs"` } });
    await until(() => box.read('slow'));
    const [run] = fs.readdirSync(`${box.state}/runs`);
    const lastPulse = () => fs.statSync(`${box.state}/runs/${run}`).mtimeMs;
    for (let seconds = 0; seconds < 12; seconds++) {
      const before = lastPulse();
      clock.pass(1000);
      await until(() => lastPulse() > before);
    }
    writeTree(box.home, { slow: null });
    expect(await waiting.done).toMatchObject({ stdout: 'oneran\n', stderr: '' });

    box.wipe();
    writeTree(box.state, { [`claims/${ID}.busy`]: `${process.pid} ` });
    const child = box.startCr(['-r', ID]);
    const said = listenTo(child);
    await until(() => said().includes(`process ${process.pid} keeps session 11111111 busy`));
    await clock.passUntil(() => child.text());
    expect(child.text()).toBe('ran\n');
  });

  test('a host that is killed is replaced, and the user is told', async ({ box, expect }) => {
    const agent = await box.liveAgent(WORK);
    process.kill(hostsIn(box)[0].pid, 'SIGKILL');
    writeTree(box.session, { 'scratchpad/later': 'later' });
    expect(await until(() => box.stored('later'))).toBe('later');
    expect((await agent.stop()).stderr).toMatch(/^cr: warning: .*ended \(SIGKILL\).*was replaced\n$/);
    expect([box.processes(), fs.readdirSync(`${box.state}/runs`)]).toEqual([[], []]);
  });

  test('with the hooks alone, the next prompt says that the host was killed', async ({ box, expect }) => {
    await box.cr('setup', 'hooks');
    const clock = new BoxClock(box);
    const claude = box.start(`${box.bin}/claude`, [], {
      env: { STAND_IN_ID: ID, STAND_IN_SCRIPT: `${WORK}; sleep 999` },
    });
    await until(() => box.stored('a'));
    process.kill(hostsIn(box)[0].pid, 'SIGKILL');
    await until(() => hostsIn(box).length === 0);
    clock.pass(60_000);
    claude.kill('SIGUSR2');
    await until(() => claude.text().includes('\n'));
    expect(claude.text()).toMatch(/^cr: warning: the process that saves this run ended at 2.* replaced/);
  });

  test('an upgrade under a run leaves it healing and saving', async ({ box, expect }) => {
    const clock = new BoxClock(box);
    fs.rmSync(`${box.bin}/cr`);
    fs.symlinkSync(box.copyOfCr(), `${box.bin}/cr`);
    const agent = await box.liveAgent(WORK);
    await until(() => box.stored('a'));
    for (const name of fs.readdirSync(`${box.dir}/dist`)) fs.rmSync(`${box.dir}/dist/${name}`, { recursive: true });
    box.wipe();
    await clock.passUntil(() => box.read(box.session, 'scratchpad/a'));
    writeTree(box.session, { 'scratchpad/last': 'last' });
    expect(await agent.stop()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('warning') });
    box.copyOfCr();
    expect(await box.stored('last')).toBe('last');
  });

  test('a host that cannot start is given up on, and claude runs', async ({ box, expect }) => {
    writeTree(box.home, { 'crash.cjs': 'if (process.send) process.exit(9);' });
    box.claudeIs('echo ran; exit 7');
    const result = await box.cr('-r', ID, { env: { NODE_OPTIONS: `--require "${box.home}/crash.cjs"` } });
    expect(result).toMatchObject({
      code: 7,
      stdout: 'ran\n',
      stderr: expect.stringMatching(/NOT saved.*keeps ending/),
    });
  });
});

describe.concurrent('promise 6, trouble is told at once', () => {
  test('under -p, failing saves are told once, and again when they work', async ({ box, expect }) => {
    const clock = new BoxClock(box);
    const agent = await box.liveAgent(WORK, ['-p', 'x']);
    const said = listenTo(agent);
    await until(() => box.stored('a'));
    const mend = breakStore(box);
    await clock.passUntil(() => /failing/.test(said()));
    const failedAt = clock.now();
    await clock.passUntil(() => clock.now() > failedAt + 6000, 300);
    mend();
    await clock.passUntil(() => /work again/.test(said()), 300);
    const lines = (await agent.stop()).stderr.match(/saves of .*/g);
    expect(lines).toEqual([
      expect.stringMatching(/are failing: .*vanished.*last good/),
      expect.stringMatching(/work again/),
    ]);
  });

  test('any other job that fails is told too, once, and saving goes on', async ({ box, expect }) => {
    const clock = new BoxClock(box);
    writeTree(box.home, { 'broken.cjs': BROKEN_TIDYING });
    box.env.NODE_OPTIONS += ` --require "${box.home}/broken.cjs"`;
    const agent = await box.liveAgent(WORK, ['-p', 'x']);
    const said = listenTo(agent);
    await clock.passUntil(() => /failed/.test(said()));
    expect((await agent.stop()).stderr.match(/"tidy" failed: broken/g)).toHaveLength(1);
    expect(await box.stored('a')).toBe('one\n');
  });

  testWith('tmux')(
    'in a terminal, the next prompt shows it, and the exit does not repeat it',
    async ({ box, expect }) => {
      const terminal = await openTerminal(box, { columns: 400 });
      const script = `${WORK}; echo $PPID > ~/pid; until [ -e ~/stop ]; do sleep 0.1; done`;
      await terminal.enter(`STAND_IN_ID=${ID} STAND_IN_SCRIPT='${script}' cr 2> ~/said`);
      await until(() => box.stored('a'));
      breakStore(box);
      await until(() => /are failing/.test(box.read(box.state, 'cr.log')));
      process.kill(Number(box.read('pid')), 'SIGUSR2');
      await terminal.sees(/cr: warning: saves of 11111111 are failing/);
      writeTree(box.home, { stop: '' });
      await terminal.prompt();
      expect(box.read('said')).toMatch(/^cr: warning: session .* NOT saved[^\n]*\n$/);
    },
  );

  test.for([
    ['with the folder wiped', true, []],
    ['with the folder intact', false, []],
    ['and a wipe, and then a save by cron', true, [], true],
    ['with the folder intact, and then a save by cron', false, [], true],
    ['and a wipe, as a fork', true, ['--fork-session']],
  ])('a resume after failed saves %s', async ([, isWiped, flags, hasCron], { box, expect }) => {
    await box.liveAgent(WORK);
    await until(() => box.stored('a'));
    const mend = breakStore(box);
    await until(() => box.read(box.state, 'failing', ID));
    await box.killAll();
    mend();
    if (isWiped) box.wipe();
    if (hasCron) await box.cr('save', '--all');
    const resume = async (...more) => {
      const { stderr } = await box.agent('true', ['-p', 'x', '-r', ID, ...more], { env: { STAND_IN_ID: OTHER_ID } })
        .done;
      return stderr.replace(/.*kept the live.*\n/, '');
    };
    expect(await resume(...flags)).toMatch(isWiped ? /from 2.* on may be missing/ : /^$/);
    expect(/Saves failed from 2/.test(box.told())).toBe(isWiped);
    if (flags.length > 0) expect(await resume()).toContain('may be missing');
    expect(await resume()).toBe('');
  });

  test('a save that failed when the folder had gone already is not taken for missed work', async ({ box, expect }) => {
    await box.agent(WORK).done;
    box.wipe();
    box.transcript([prompt('go on')]);
    fs.renameSync(box.sessionStore, `${box.home}/away`);
    fs.writeFileSync(box.sessionStore, '');
    const { stderr } = await box.cr('save', ID);
    expect(box.read(box.state, 'failing', ID), stderr).not.toBe('');
    fs.rmSync(box.sessionStore);
    fs.renameSync(`${box.home}/away`, box.sessionStore);
    expect((await box.agent('true', ['-p', 'x', '-r', ID]).done).stderr).not.toContain('may be missing');
  });

  test('a claude too old to report its session is named as the cause', async ({ box, expect }) => {
    const transcript = box.transcript([{ customTitle: 'old' }]);
    box.claudeIs(`echo {} >> ${transcript}`);
    expect((await box.cr()).stderr).toMatch(/not saved.*Claude Code 2\.\d+\.\d+ or later/);
    box.claudeIs('true');
    expect((await box.cr()).stderr).toBe('');
  });
});

describe.concurrent('the jobs of a run', () => {
  test('a run that a signal ends has tidied up by then', async ({ box }) => {
    await box.saved({ 'scratchpad/old': 'old' }, OTHER_ID);
    box.wipe();
    box.configure({ forgetAfter: '1s' });
    fs.rmSync(`${box.state}/tidied`, { force: true });
    const clock = new BoxClock(box);
    await box.liveAgent(WORK);
    await clock.passUntil(() => !fs.existsSync(`${box.store}/sessions/${OTHER_ID}`));
  });

  test("a fork's run does not overwrite how a later run of its parent ended", async ({ box, expect }) => {
    const clock = new BoxClock(box);
    const agent = await box.liveAgent(`${WORK}; printf %s "$CR_RUN" > ~/run`);
    box.transcript([{ forkedFrom: { sessionId: ID } }], OTHER_ID);
    const start = { hook_event_name: 'SessionStart', source: 'resume', session_id: OTHER_ID };
    const input = JSON.stringify({ ...start, scratchpad_dir: `${box.homeOf(OTHER_ID)}/scratchpad` });
    fs.rmSync(`${box.home}/.claude/sessions`, { recursive: true });
    await box.cr('setup', 'on-hook', { input, env: { CLAUDE_PID: agent.claudePid, CR_RUN: box.read('run') } });
    const parent = () => box.json('snapshots', 'show', ID);
    await clock.passUntil(async () => (await parent()).state === 'ended');
    await box.agent('exit 4', ['-p', 'x', '-r', ID]).done;
    await agent.stop();
    expect((await parent()).exit).toMatchObject({ status: 4 });
  });

  test('a session that /clear left retires and can be freed, and a late write there is still saved', async ({
    box,
    expect,
  }) => {
    const clock = new BoxClock(box);
    const agent = await box.liveAgent(`${WORK}; printf %s "$CR_RUN" > ~/run`);
    writeTree(box.homeOf(OTHER_ID), { 'scratchpad/': '' });
    const start = { hook_event_name: 'SessionStart', source: 'clear', session_id: OTHER_ID };
    const input = JSON.stringify({ ...start, scratchpad_dir: `${box.homeOf(OTHER_ID)}/scratchpad` });
    fs.rmSync(`${box.home}/.claude/sessions`, { recursive: true });
    await box.cr('setup', 'on-hook', { input, env: { CLAUDE_PID: agent.claudePid, CR_RUN: box.read('run') } });
    const isRetired = () => !fs.readdirSync(`${box.state}/claims`).some((name) => name.startsWith(ID));
    await clock.passUntil(isRetired);
    writeTree(box.session, { 'scratchpad/late': 'late' });
    await clock.passUntil(() => !isRetired(), 5000);
    await clock.passUntil(isRetired);
    await box.cr('save', ID, '--free');
    expect([fs.existsSync(`${box.session}/scratchpad/a`), await box.stored('late')]).toEqual([false, 'late']);
    await agent.stop();
    expect(fs.existsSync(`${box.session}/scratchpad/a`)).toBe(false);
  });
});
