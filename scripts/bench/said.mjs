// Searching 1 GB of conversations for a word that only the end of one has.
import fs from 'node:fs';
import path from 'node:path';
import { removeTree } from '../sandbox.mjs';
import { inSandbox, printTable, scaled, timed } from './measure.mjs';

const SESSIONS = 40;
const BYTES = scaled(1e9);
const WORDS = 'the a file test fails because value is "missing" so we retry with \\ another café path\n'.split(' ');

const words = (count) => Array.from({ length: count }, () => WORDS[Math.floor(Math.random() * WORDS.length)]).join(' ');

const row = (type, content) =>
  `${JSON.stringify({ type, message: { role: type, content }, uuid: crypto.randomUUID(), cwd: '/project' })}\n`;

/** Most of a real transcript is the output of tools, and some of that is coloured. */
const turn = (n) =>
  row('user', words(30)) +
  row('assistant', [{ type: 'tool_use', name: 'Bash', input: { command: words(10) } }]) +
  row('user', [{ type: 'tool_result', content: (n % 10 ? '' : '\x1b[32m') + words(800) }]) +
  row('assistant', [{ type: 'text', text: words(150) }]);

export async function said() {
  await inSandbox((box) => {
    const projects = path.join(box.home, '.claude/projects');
    fs.mkdirSync(`${projects}/-project`, { recursive: true });
    let file;
    for (let i = 0; i < SESSIONS; i++) {
      file = `${projects}/-project/${crypto.randomUUID()}.jsonl`;
      const turns = [];
      for (let bytes = 0; bytes < BYTES / SESSIONS; bytes += turns.at(-1).length) turns.push(turn(turns.length));
      fs.writeFileSync(file, turns.join(''));
    }
    fs.appendFileSync(file, row('user', 'we chose Zanzibar'));
    const searches = () =>
      [[], ['-i']]
        .map((flags) => timed(box, ['cr', 'snapshots', 'find', '--conversations', '--grep', 'Zanzibar', ...flags]))
        .map(({ ms, mib }) => `${(ms / 1000).toFixed(1)} s, ${mib.toFixed(0)} MiB`);
    const live = searches();
    timed(box, ['cr', 'save', '--all']);
    removeTree(projects);
    printTable(
      [`1 GB of conversations in ${SESSIONS} sessions`, 'find --conversations', 'with -i'],
      [
        ['that claude has', ...live],
        ['that only cr has', ...searches()],
      ],
    );
  });
}
