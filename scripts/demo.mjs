// The save, wipe and resume cycle with the real cr and a stand-in claude, in a folder that is then thrown away.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { CR, makeSandbox, removeTree } from './sandbox.mjs';

const box = makeSandbox();
const id = randomUUID();

const say = (comment) => console.log(`\n# ${comment}`);

function cr(args, agent) {
  console.log(`$ cr ${args.map((word) => (word.includes(' ') ? `"${word}"` : word)).join(' ')}`);
  const script = `(${agent})(require('node:fs'), process.env)`;
  const env = { ...box.env, STAND_IN_ID: id, STAND_IN_NODE_SCRIPT: script };
  const { status } = spawnSync(process.execPath, [CR, ...args], { cwd: box.project, env, stdio: 'inherit' });
  if (status !== 0) throw new Error(`cr exited with ${status}`);
}

// The agents run in processes of their own.

function scoringAgent(files, { SCRATCH, TASKS }) {
  files.writeFileSync(`${SCRATCH}/verdicts.csv`, Array.from({ length: 50000 }, (_, i) => `${i},approved`).join('\n'));
  files.writeFileSync(`${TASKS}/b1.output`, 'scored 50000 reviews');
  console.log('agent: wrote verdicts.csv');
}

function readingAgent(files, { SCRATCH, TASKS }) {
  const [verdicts, task] = [`${SCRATCH}/verdicts.csv`, `${TASKS}/b1.output`].map((file) =>
    files.readFileSync(file, 'utf8'),
  );
  console.log(`agent: verdicts.csv has ${verdicts.split('\n').length} lines, and the task said: ${task}`);
}

try {
  say('An agent fills its scratchpad and runs a background task.');
  cr(['--name', 'Score the reviews'], scoringAgent);
  say('A reboot empties the temp folder, but the session is still saved.');
  removeTree(box.root);
  cr(['snapshots']);
  say('Resuming puts the files back before the agent looks.');
  cr(['--resume', id.slice(0, 8)], readingAgent);
  say('This is what the agent was told.');
  console.log(fs.readFileSync(path.join(box.home, '.claude/told-to-the-model'), 'utf8').trimEnd());
  say('Any file can be found without an id.');
  cr(['snapshots', 'find', 'verdicts']);
} finally {
  removeTree(box.dir);
}
