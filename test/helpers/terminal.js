import path from 'node:path';
import { until } from './box.js';

/** An interactive bash on a real pseudo-terminal. */
export async function openTerminal(box, { columns = 80, rows = 50 } = {}) {
  const socket = path.join(box.dir, `tmux-${box.children.length}`);
  const tmux = async (...args) =>
    (await box.start('tmux', ['-u', '-S', socket, ...args], { env: { SHELL: '/bin/sh' } }).done).stdout;
  await tmux(
    '-f',
    '/dev/null',
    'new-session',
    '-d',
    '-x',
    columns,
    '-y',
    rows,
    "PS1='sh> ' exec bash --norc --noprofile",
  );
  const terminal = {
    tmux,
    screen: async (...flags) => (await tmux('capture-pane', '-p', '-J', ...flags)).replace(/ +$/gm, '').trimEnd(),
    keys: (...keys) => tmux('send-keys', ...keys),
    type: (text) => tmux('send-keys', '-l', '--', text.replace(/;$/, '\\;')),
    async enter(line) {
      await terminal.type(line);
      await terminal.keys('Enter');
    },
    sees: (pattern) =>
      until(
        async () => [await terminal.screen()].find((screen) => pattern.test(screen)),
        async () => `${pattern} on:\n${await terminal.screen()}`,
      ),
    prompt: () => terminal.sees(/sh>$/),
    close: () => tmux('kill-server'),
  };
  await terminal.prompt();
  return terminal;
}
