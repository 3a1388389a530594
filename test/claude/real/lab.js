import fs from 'node:fs';
import path from 'node:path';
import { test as base } from 'vitest';
import { claudeProgram, PINNED } from '../../../scripts/real-claude.mjs';
import { Box, until } from '../../helpers/box.js';
import { openTerminal } from '../../helpers/terminal.js';
import { script, startMock } from './mock-api.js';
import { goOffline, SETTINGS } from './offline.js';

export const run = (command) => ['Bash', { command }];
export const background = (command) => ['Bash', { command, run_in_background: true }];
export const write = (file, content) => ['Write', { file_path: `{{SCRATCH}}/${file}`, content }];
export const subagent = (...calls) => [
  'Agent',
  { description: 'helper', subagent_type: 'general-purpose', prompt: script('helper', calls) },
];
export const READ_A = run('cat {{SCRATCH}}/a.txt');

/** The wait before keys are sent again that do harm twice: a claude that was only slow gets both. */
export const PATIENCE = 10_000;

/** The output file that a tool result names. */
export const outputIn = (result) => /\/\S+\.output/.exec(result)[0];

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  newLab: async ({}, use) => {
    const labs = [];
    await use(async (version = PINNED) => labs[labs.push(new Lab(version, await startMock())) - 1]);
    for (const lab of labs) await lab.remove().finally(lab.mock.close);
  },
  lab: async ({ newLab }, use) => use(await newLab()),
});

/** A sandbox whose claude is the real one, typed at through a terminal. */
class Lab extends Box {
  constructor(version, mock) {
    super({ claude: claudeProgram(version) });
    this.mock = mock;
    this.other = path.join(this.home, 'other');
    fs.mkdirSync(this.other);
    goOffline(this, mock, [this.project, this.other]);
    this.prompts = 0;
  }

  settings(more) {
    fs.writeFileSync(path.join(this.home, '.claude/settings.json'), JSON.stringify({ ...SETTINGS, ...more }));
  }

  async launch(command, ready = /^❯/m) {
    this.terminal ??= await openTerminal(this, { columns: 200 });
    await this.terminal.enter('clear');
    await this.terminal.sees(/^sh>$/);
    await this.terminal.enter(command);
    await this.terminal.sees(ready);
  }

  /**
   * Claude drops keys while it starts, and takes an Enter that comes with the text for part of a paste.
   * The repeated Enter also accepts a question that `/exit` asks, as it does while a task still runs.
   */
  async type(text) {
    const isTyped = async () => {
      const screen = await this.terminal.screen();
      return (
        !screen.endsWith('sh>') &&
        screen
          .split('\n')
          .findLast((line) => /^ ?❯/.test(line))
          ?.includes(text.slice(0, 12))
      );
    };
    await this.retry(() => this.terminal.keys('C-u').then(() => this.terminal.type(text)), isTyped, PATIENCE);
    await this.retry(
      () => this.terminal.keys('Enter'),
      async () => !(await isTyped()),
    );
  }

  /** Repeats `action` until it has had its effect. */
  retry(action, condition, wait = 2000) {
    const attempt = () => action().then(() => until(condition, '', wait).catch(() => false));
    return until(attempt, () => this.terminal.screen());
  }

  /** Has the agent make these tool calls. Returns their results, with what the model was `told` before the first. */
  async play(...calls) {
    const label = `p${++this.prompts}`;
    await this.type(script(label, calls));
    await this.terminal.sees(new RegExp(`FINISHED ${label}\\b`));
    return this.mock.plays[label];
  }

  async print(args, calls, program = 'cr') {
    const label = `p${++this.prompts}`;
    const result = await this.start(path.join(this.bin, program), ['-p', script(label, calls), ...args]).done;
    return { ...result, ...this.mock.plays[label] };
  }

  /** Types a command that moves the process to another session, and returns that one's id. */
  async switchWith(command) {
    const before = await this.currentId();
    await this.type(command);
    return until(async () => [await this.currentId()].find((id) => id !== before));
  }

  /** Without hooks claude does not wait for cr, and a test types sooner than any person. */
  untilFilled() {
    return until(async () => this.read(this.homeOf(await this.currentId()), 'scratchpad/a.txt'));
  }

  liveSessions() {
    const dir = path.join(this.home, '.claude/sessions');
    const texts = fs
      .readdirSync(dir)
      .filter((name) => name.endsWith('.json'))
      .map((name) => this.read(dir, name));
    return texts.filter((text) => text.endsWith('}')).map((text) => JSON.parse(text));
  }

  /** Claude rewrites its pid file as each turn ends, which is just when a test asks. */
  currentId() {
    return until(() => this.liveSessions().find(({ kind }) => kind === 'interactive')?.sessionId);
  }

  /** Waits for the background task that a tool result names to end, and returns its output file. */
  async finishedTask(result) {
    const task = outputIn(result);
    await until(() => this.read(task).includes('[exited'));
    return task;
  }

  async exit() {
    await this.type('/exit');
    return this.terminal.prompt();
  }

  /** One whole run in which the agent writes a.txt and a task's output. */
  async firstRun(command = 'cr') {
    await this.launch(command);
    const { results, scratchpad } = await this.play(write('a.txt', 'one'), background('echo from the task'));
    const task = await this.finishedTask(results[1]);
    return { id: await this.currentId(), scratchpad, task };
  }

  async endAndWipe() {
    const screen = await this.exit();
    this.wipe();
    return screen;
  }
}
