// Resuming what claude alone no longer can: an expired conversation, another machine's, and a fork's true parent.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { until } from '../../helpers/box.js';
import { background, outputIn, READ_A, run, subagent, test, write } from './lab.js';

const FORK_ID = 'ffffffff-2222-4333-8444-555555555555';
const configDirOf = (lab) => path.join(lab.home, '.claude');
const transcriptOf = (lab, id) =>
  `${configDirOf(lab)}/projects/${path.basename(path.dirname(lab.session))}/${id}.jsonl`;

/** A conversation with one line of a tool's result that only a side file holds. */
async function conversation(lab) {
  await lab.launch('cr');
  const { results, scratchpad } = await lab.play(write('a.txt', 'one'), run('seq 40000; echo walrus'));
  const id = lab.currentId();
  await lab.exit();
  return { id, scratchpad, largeResult: /\/\S+\/tool-results\/\S+\.txt/.exec(results[1])[0] };
}

/** Makes claude's clean-up due, and gives a tool call that lasts until it has run. */
function cleanUp(lab) {
  const stamp = `${configDirOf(lab)}/.last-cleanup`;
  fs.rmSync(stamp, { force: true });
  return run(`for i in $(seq 90); do [ -e ${stamp} ] || sleep 1; done; sleep 3; ls ${stamp}`);
}

test("promise 9: after claude's own clean-up, the start of the id resumes from another directory", async ({ lab }) => {
  const { id, scratchpad, largeResult } = await conversation(lab);
  await lab.sh("find ~/.claude/projects -exec touch -h -d '40 days ago' {} +");
  await lab.print([], [cleanUp(lab)], 'claude');
  expect([transcriptOf(lab, id), largeResult, scratchpad].filter(fs.existsSync)).toEqual([]);

  lab.project = lab.other;
  const { results, told, stderr } = await lab.print(
    ['--resume', id.slice(0, 8)],
    [cleanUp(lab), run(`cat ${scratchpad}/a.txt; echo; tail -n 1 ${largeResult}`)],
  );
  expect([results, stderr]).toEqual([[`${configDirOf(lab)}/.last-cleanup`, 'one\nwalrus'], '']);
  expect([told.includes('PLAY p1'), fs.existsSync(transcriptOf(lab, id))]).toEqual([true, true]);
});

test('promise 9: a copy of the store alone, on a new HOME, is enough to resume', async ({ lab, newLab }) => {
  await conversation(lab);
  const second = await newLab();
  second.prompts = lab.prompts;
  fs.cpSync(lab.store, second.store, { recursive: true });
  await lab.remove();
  await second.launch('cr --resume latest');
  const { results, told } = await second.play(READ_A);
  expect([results, told.includes('PLAY p1')]).toEqual([['one'], true]);
});

test("-c --fork-session passes over a newer -p run, and what it writes at the parent's path is saved", async ({
  lab,
}) => {
  const { id, scratchpad } = await lab.firstRun();
  await lab.exit();
  await lab.print([], [background('echo other')]);
  await lab.launch('cr -c --fork-session');
  expect((await lab.play(READ_A, run(`echo two > ${scratchpad}/b.txt`))).results[0]).toBe('one');
  await lab.exit();
  expect(await lab.stored('b.txt', id)).toBe('two\n');
});

test.for(['cr', 'claude'])("under %s, a copied transcript finds its parent's files", async (program, { lab }) => {
  const { id, scratchpad } = await lab.firstRun();
  await lab.endAndWipe();
  if (program === 'claude') await lab.cr('setup', 'hooks');
  const rows = lab.read(transcriptOf(lab, id)).replaceAll(`"sessionId":"${id}"`, `"sessionId":"${FORK_ID}"`);
  fs.writeFileSync(transcriptOf(lab, FORK_ID), rows);
  await lab.launch(`${program} --resume ${FORK_ID}`);
  expect((await lab.play(READ_A, run(`cat ${scratchpad}/a.txt`))).results).toEqual(['one', 'one']);
});

test("Read takes a subagent's link that a hook restored", async ({ lab }) => {
  await lab.launch('cr');
  const link = outputIn((await lab.play(subagent(run('echo from the subagent')))).results[0]);
  await until(() => lab.mock.plays.helper?.results);
  const id = lab.currentId();
  await lab.endAndWipe();
  await lab.launch('cr');
  await lab.switchWith(`/resume ${id}`);
  expect((await lab.play(['Read', { file_path: link, limit: 1 }])).results[0]).toContain('PLAY helper');
  expect(fs.lstatSync(link).isSymbolicLink()).toBe(true);
});
