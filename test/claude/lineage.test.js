import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { readArgs } from '../../src/claude/args.ts';
import { foldersLastNamed, lineageOf, resumeTarget } from '../../src/claude/lineage.ts';
import { ID, OTHER_ID, test } from '../helpers/box.js';

const THIRD_ID = ID.replace(/^./, '3');
const configDirOf = (box) => path.join(box.home, '.claude');
const announces = (id) => ({ attachment: { snapshot: { scratchpadDirectory: `/t/claude-0/-p/${id}/scratchpad` } } });

test.for([{ entrypoint: 'sdk-cli' }, { entrypoint: 'sdk-ts' }, { entrypoint: 'cli', sessionKind: 'bg' }])(
  'interactive -c passes over a newer session of %j, and -p -c takes it',
  (row, { box }) => {
    const older = box.transcript([{ type: 'mode' }, { entrypoint: 'cli' }]);
    fs.utimesSync(older, 1000, 1000);
    box.transcript([{ type: 'mode' }, row], OTHER_ID);
    const targetOf = (flags) => resumeTarget(readArgs([flags]), configDirOf(box), path.basename(path.dirname(older)));
    expect(['-c', '-pc'].map(targetOf)).toEqual([ID, OTHER_ID]);
  },
);

test.for([
  ['a plain session', [announces(ID), { forkedFrom: { sessionId: OTHER_ID } }], [], true],
  ['a fork of a fork', [announces(THIRD_ID), announces(OTHER_ID), announces(ID)], [THIRD_ID, OTHER_ID], true],
  ['a copied transcript', ['{"torn', announces(OTHER_ID)], [OTHER_ID], false],
  ["the SDK's fork", [{ forkedFrom: { sessionId: OTHER_ID } }], [OTHER_ID], false],
  ['rows that name no session', [{ forkedFrom: { sessionId: '../x' } }, announces('x')], [], false],
])('the ancestors of %s', ([, rows, ancestors, hasOwnScratchpad], { box }) => {
  box.transcript(rows);
  expect(lineageOf(configDirOf(box), ID)).toEqual({ ancestors, hasOwnScratchpad });
});

test("a conversation gives away its session's folders, and no other's", ({ box }) => {
  const task = (folder) => ({ content: `Output is being written to: ${folder}/tasks/b1.output` });
  box.transcript([announces(ID), announces(OTHER_ID), task(`/my temp/x/${ID}`), task(`C:\\Temp\\x\\${ID}`)]);
  expect(foldersLastNamed(configDirOf(box), ID)).toEqual([
    `/t/claude-0/-p/${ID}`,
    `/my temp/x/${ID}`,
    `C:\\Temp\\x\\${ID}`,
  ]);
});
