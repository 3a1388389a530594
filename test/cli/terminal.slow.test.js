import fs from 'node:fs';
import { describe } from 'vitest';
import { ID, OTHER_ID, PLATFORM, testWith, until } from '../helpers/box.js';
import { openTerminal } from '../helpers/terminal.js';
import { readTree } from '../helpers/tree.js';

const test = testWith('tmux');

/** Counts the interrupts that it gets, and ends on a line of input. */
async function startClaude(box) {
  box.claudeIs(`mkdir -p ${box.session}/scratchpad; echo work > ${box.session}/scratchpad/a; echo $PPID > ~/wrapper
    trap 'echo interrupted' INT; trap 'exit 143' TERM; trap 'echo late > ${box.session}/scratchpad/late; exit 129' HUP
    echo ready; until read line; do :; done; echo "read $line"; exit 7`);
  const terminal = await openTerminal(box);
  await terminal.enter(`cr --session-id ${ID}`);
  await terminal.sees(/ready/);
  return terminal;
}

async function status(terminal) {
  await terminal.prompt();
  await terminal.enter('echo "status=$?"');
  return /status=(\d+)/.exec(await terminal.sees(/status=\d+/))[1];
}

describe.concurrent('promise 1, transparent on a terminal', () => {
  test('Ctrl-C reaches claude once, and the exit line follows its end', async ({ box, expect }) => {
    const terminal = await startClaude(box);
    await terminal.keys('C-c');
    await terminal.sees(/interrupted/);
    await until(() => box.stored('a'));
    await terminal.enter('bye');
    expect(await status(terminal)).toBe('7');
    expect(await terminal.screen()).toContain(
      `ready\n^Cinterrupted\nbye\nread bye\ncr: saved 1 file (5 B); cr --resume ${ID}\nsh>`,
    );
  });

  test('Ctrl-Z stops both, and fg goes on', async ({ box, expect }) => {
    const terminal = await startClaude(box);
    await terminal.keys('C-z');
    await terminal.sees(/Stopped[\s\S]*sh>$/);
    await terminal.enter('fg');
    await terminal.sees(/fg\ncr --session/);
    await terminal.enter('back');
    await terminal.sees(/read back\ncr: saved/);
    expect(await status(terminal)).toBe('7');
  });

  test('SIGTERM gives the status of claude, and a save', async ({ box, expect }) => {
    const terminal = await startClaude(box);
    process.kill(Number(box.read('wrapper')), 'SIGTERM');
    expect([await status(terminal), await box.stored('a')]).toEqual(['143', 'work\n']);
  });

  test('closing the terminal saves what claude wrote last, and leaves nothing running', async ({ box, expect }) => {
    const terminal = await startClaude(box);
    await terminal.close();
    await until(() => box.processes().length === 0);
    expect(await box.stored('late')).toBe('late\n');
  });
});

describe.concurrent('on a terminal', () => {
  test('a slow exit save shows progress, and Ctrl-C ends it with the small files kept', async ({ box, expect }) => {
    box.configure({ maxFileSize: '1TB', maxSessionSize: '1TB' });
    const terminal = await openTerminal(box);
    await terminal.enter(
      `STAND_IN_ID=${ID} STAND_IN_SCRIPT='cd $SCRATCH; echo s > small; dd if=/dev/null of=huge bs=1048576 seek=512000 2>/dev/null; exit 5' cr`,
    );
    await terminal.sees(/Saving \[[#-]+\] .* of 500 GiB/);
    await terminal.keys('C-c');
    await terminal.sees(/not saved: scratchpad\/huge: the save was stopped.*\ncr: saved 1 file \(2 B\), 1 left out/);
    expect([await status(terminal), await box.stored('small')]).toEqual(['5', 's\n']);
  });

  test('the pane is not named node, and the exit line says when plain claude would skip the restore', async ({
    box,
    expect,
  }) => {
    const terminal = await openTerminal(box);
    const env = `STAND_IN_ID=${ID} STAND_IN_SCRIPT='echo a > $SCRATCH/a; echo ready; read line'`;
    for (const [alias, middle] of [
      ['', '; plain claude restores nothing, so resume with\n'],
      ['CR_ALIAS=1', '; '],
    ]) {
      await terminal.enter(`clear; ${env} ${alias} cr`);
      await terminal.sees(/^ready$/m);
      // Elsewhere tmux shows the name of the executable, which no title changes.
      if (PLATFORM === 'linux') expect(await terminal.tmux('display', '-p', '#{pane_current_command}')).toBe('cr\n');
      await terminal.keys('Enter');
      expect(await terminal.prompt()).toContain(`cr: saved 1 file (2 B)${middle}cr --resume ${ID}\n`);
    }
  });

  test('the picker searches, and forget asks first', async ({ box, expect }) => {
    for (const [id, customTitle] of [
      [ID, 'Score reviews'],
      [OTHER_ID, 'Crawl docs'],
    ]) {
      box.transcript([{ customTitle }], id);
      await box.saved({ 'scratchpad/a': customTitle }, id);
    }
    box.wipe();
    const terminal = await openTerminal(box);
    await terminal.enter('cr restore');
    await terminal.sees(/Crawl docs/);
    await terminal.type('review');
    await terminal.sees(/1 match/);
    await terminal.keys('Enter');
    await terminal.sees(/Restored 1 file[\s\S]*sh>$/);
    expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'Score reviews' });

    for (const [answer, outcome] of [
      ['Enter', /cancelled/],
      ['y', /Forgot/],
    ]) {
      expect(fs.existsSync(box.sessionStore)).toBe(true);
      await terminal.enter(`clear; cr snapshots forget ${ID}`);
      await terminal.sees(/^◆ +Erase session/m);
      await terminal.keys(answer);
      await terminal.sees(outcome);
      await terminal.prompt();
    }
    expect(fs.existsSync(box.sessionStore)).toBe(false);
  });

  test('the list is coloured unless NO_COLOR is set', async ({ box, expect }) => {
    await box.saved({ 'scratchpad/a': 'a' });
    const terminal = await openTerminal(box);
    for (const [value, isColoured] of [
      ['1', false],
      ['', true],
    ]) {
      await terminal.enter(`NO_COLOR=${value} cr snapshots; echo "end${isColoured}"`);
      await terminal.sees(new RegExp(`^end${isColoured}`, 'm'));
      expect((await terminal.screen('-e')).includes('\x1b[32m')).toBe(isColoured);
    }
  });

  test('show breaks a title and a reply between words', async ({ box, expect }) => {
    const text = 'abcdefghi '.repeat(9).trim();
    box.transcript([{ customTitle: text }, { type: 'assistant', message: { content: [{ type: 'text', text }] } }]);
    await box.saved({ 'scratchpad/a': 'a' });
    const terminal = await openTerminal(box);
    await terminal.enter('cr snapshots show latest');
    const screen = await terminal.sees(/To resume it/);
    expect(screen).toMatch(/^Title {8}( abcdefghi){6}\n {13}( abcdefghi){3}$/m);
    expect(screen).toMatch(/^Last reply\n ( abcdefghi){7}\n ( abcdefghi){2}$/m);
  });

  const START = {
    bash: ['bash --norc', 'eval "$(cr setup shell bash)"'],
    zsh: ['zsh -f', 'eval "$(cr setup shell zsh)"'],
    fish: ['fish -N', 'cr setup shell fish | source'],
  };
  for (const [shell, [start, load]] of Object.entries(START)) {
    testWith('tmux', shell)(`${shell} gets the alias and completes session ids`, async ({ box, expect }) => {
      box.transcript([{ customTitle: '$(touch pwned): `touch pwned`' }]);
      await box.saved({ 'scratchpad/a': 'a' });
      const terminal = await openTerminal(box);
      await terminal.enter(start);
      await terminal.enter(load);
      await terminal.enter('claude --version; cr --version');
      await terminal.sees(/^0\.0\.0 \(stand-in\)\ncr \d/m);
      await terminal.type('claude --resume 11');
      await terminal.keys('Tab');
      await terminal.sees(new RegExp(`--resume ${ID}`));
      expect(fs.readdirSync(box.project)).toEqual([]);
    });
  }
});
