// Resumes in which the arguments and the hooks do not tell the whole story: a fork's true parent, and a late link.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { until } from '../../helpers/box.js';
import { background, outputIn, READ_A, run, subagent, test } from './lab.js';

const FORK_ID = 'ffffffff-2222-4333-8444-555555555555';
const configDirOf = (lab) => path.join(lab.home, '.claude');
const transcriptOf = (lab, id) =>
  `${configDirOf(lab)}/projects/${path.basename(path.dirname(lab.session))}/${id}.jsonl`;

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
  const id = await lab.currentId();
  await lab.endAndWipe();
  await lab.launch('cr');
  await lab.switchWith(`/resume ${id}`);
  expect((await lab.play(['Read', { file_path: link, limit: 1 }])).results[0]).toContain('PLAY helper');
  expect(fs.lstatSync(link).isSymbolicLink()).toBe(true);
});
