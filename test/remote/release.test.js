import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { ID } from '../helpers/box.js';
import { describeTree } from '../helpers/tree.js';
import { copiesIn, test } from './machines.js';

const FIXTURE = new URL('../fixtures/remote-v2', import.meta.url);

test('a remote that the release of format 2 wrote is pulled whole, deletions included', async ({ machine, shared }) => {
  const a = machine();
  fs.cpSync(FIXTURE, shared, { recursive: true });
  const mini = copiesIn(shared).find((dir) => fs.existsSync(path.join(dir, '000004.snapshot')));
  fs.renameSync(mini, path.join(a.home, 'later'));
  expect(await a.pull()).toMatchObject({ outcome: 'pulled', machine: 'laptop', notices: [] });

  fs.renameSync(path.join(a.home, 'later'), mini);
  await a.must('restore', ID);
  expect(describeTree(a.scratchpad)).toEqual({
    'a.txt': expect.objectContaining({ mode: 0o644 }),
    'run.sh': expect.objectContaining({ mode: 0o755 }),
    link: expect.objectContaining({ target: 'a.txt' }),
    empty: { mode: 0o755 },
  });
  expect(a.read(a.scratchpad, 'a.txt')).toBe('two\n');
  expect(a.read(a.transcriptFile)).toMatch(/first.*second/s);
});
