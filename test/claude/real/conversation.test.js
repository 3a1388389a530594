import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { readTree } from '../../helpers/tree.js';
import { READ_A, run, test, write } from './lab.js';

/** The clean-up starts some seconds into a `-p` run, and has run once it has left its stamp. */
const AWAIT_CLEAN_UP = run('for i in $(seq 100); do [ -e ~/.claude/.last-cleanup ] && break; sleep 0.5; done; sleep 2');

/** Under load the clean-up may take longer than that, and it would end with the run. */
const awaitGone = (file) => run(`for i in $(seq 40); do [ -e ${file} ] || break; sleep 0.5; done`);

/** Writes a file and has a tool result that is too large for the transcript. */
async function work(lab) {
  await lab.launch('cr');
  const { results } = await lab.play(write('a.txt', 'one'), run('echo walrus; seq 30000'));
  const id = await lab.currentId();
  await lab.exit();
  return {
    id,
    toolResult: /\/\S+\/tool-results\/\S+\.txt/.exec(results[1])[0],
    file: `${lab.homeOf(id)}/scratchpad/a.txt`,
  };
}

const filesOf = (lab, id) => Object.keys(readTree(`${lab.home}/.claude`)).filter((name) => name.includes(id));

test("promise 9: after claude's own clean-up, a short id resumes from another directory, and a second clean-up takes nothing", async ({
  lab,
}) => {
  const { id, toolResult, file } = await work(lab);
  const stamp = `${lab.home}/.claude/.last-cleanup`;
  const longAgo = Date.now() / 1000 - 40 * 86400;
  for (const name of filesOf(lab, id)) fs.utimesSync(path.join(lab.home, '.claude', name), longAgo, longAgo);
  await lab.cr('save', id);
  fs.rmSync(stamp, { force: true });
  const doomed = [toolResult, file, toolResult.replace(/\/tool-results.*/, '.jsonl')];
  await lab.print([], [AWAIT_CLEAN_UP, ...doomed.map(awaitGone)], 'claude');
  expect(doomed.filter(fs.existsSync)).toEqual([]);

  fs.rmSync(stamp);
  lab.project = lab.other;
  const readBoth = run(`cat ${file}; echo; head -1 ${toolResult}`);
  const { told, results } = await lab.print(['--resume', id.slice(0, 8)], [AWAIT_CLEAN_UP, readBoth]);
  expect([told.includes('PLAY p1'), fs.existsSync(stamp), results[1]]).toEqual([true, true, 'one\nwalrus']);
  expect(filesOf(lab, id).filter((name) => name.endsWith(`${id}.jsonl`))).toHaveLength(1);
});

test('promise 9: a copy of the store alone, on a new HOME, is enough to resume', async ({ lab, newLab }) => {
  const { id } = await work(lab);
  const second = await newLab();
  second.prompts = lab.prompts;
  fs.cpSync(lab.store, second.store, { recursive: true });
  await lab.remove();
  await second.launch('cr --resume latest');
  const { told, results } = await second.play(READ_A);
  expect([await second.currentId(), told.includes('PLAY p1'), results]).toEqual([id, true, ['one']]);
});
