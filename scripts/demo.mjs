// The save, wipe and resume cycle with the real cr and a stand-in claude, in a folder that is then thrown away.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { makeSandbox, removeTree } from './sandbox.mjs';

const box = makeSandbox();
const id = randomUUID();

function step(comment, command, agentScript) {
  console.log(`\n# ${comment}\n$ ${command}`);
  const env = { ...box.env, STAND_IN_ID: id, STAND_IN_SCRIPT: agentScript };
  const { status } = spawnSync('sh', ['-c', command], { cwd: box.project, env, stdio: 'inherit' });
  if (status !== 0) throw new Error(`\`${command}\` exited with ${status}`);
}

try {
  step(
    'An agent fills its scratchpad and runs a background task.',
    "cr --name 'Score the reviews'",
    `seq 50000 | sed 's/$/,approved/' > "$SCRATCH/verdicts.csv"; echo 'scored 50000 reviews' > "$TASKS/b1.output"
     echo 'agent: wrote verdicts.csv'`,
  );
  step('A reboot empties the temp folder.', 'rm -r "$TMPDIR"/claude-*');
  step('The session is still saved.', 'cr snapshots');
  step(
    'Resuming puts the files back before the agent looks.',
    `cr --resume ${id}`,
    `set -e; cd "$SCRATCH"; test -f verdicts.csv
     echo "agent: verdicts.csv has $(wc -l < verdicts.csv) lines, and the task said: $(cat "$TASKS/b1.output")"`,
  );
  step('This is what the agent was told.', 'cat ~/.claude/told-to-the-model');
  step('Any file can be found without an id.', 'cr snapshots find verdicts');
} finally {
  removeTree(box.dir);
}
