// Runs in isolation: the real `claude -p` against the mock, with and without cr. It is given the rounds.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { script, startMock } from '../../test/claude/real/mock-api.js';
import { goOffline } from '../../test/claude/real/offline.js';
import { claudeProgram, PINNED } from '../real-claude.mjs';
import { inSandbox, median, printTable } from './measure.mjs';

const mock = await startMock();
await inSandbox(
  async (box) => {
    goOffline(box, mock);
    const prompt = script('bench', [['Bash', { command: 'echo output', run_in_background: true }]]);
    const commands = [
      ['node', '-e', '0'],
      ['claude', '-p', prompt],
      ['cr', '-p', prompt],
    ];
    const times = commands.map(() => []);
    for (let round = 0; round < Number(process.argv[2]); round++) {
      for (const [i, [program, ...args]] of commands.entries()) {
        const start = performance.now();
        const [code] = await once(spawn(program, args, { cwd: box.project, env: box.env, stdio: 'ignore' }), 'exit');
        if (code !== 0) throw new Error(`${program} exited with ${code}`);
        times[i].push(performance.now() - start);
      }
    }
    const [bare, plain, wrapped] = times.map(median);
    printTable(
      ['launch', 'node -e 0', 'claude -p', 'cr -p', 'Node starts added'],
      [
        [
          'with hooks and an exit save',
          ...[bare, plain, wrapped].map((ms) => `${ms.toFixed(0)} ms`),
          ((wrapped - plain) / bare).toFixed(1),
        ],
      ],
    );
  },
  { claude: claudeProgram(PINNED), parent: '/tmp' },
);
mock.close();
