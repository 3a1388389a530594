import fs from 'node:fs';
import path from 'node:path';
import { describe, expect } from 'vitest';
import { DAY } from '../../../src/base/units.ts';
import { readArgs } from '../../../src/claude/args.ts';
import { followRename } from '../../../src/session/return/renamed.ts';
import { wayBack } from '../../../src/session/return/ways-back.ts';
import { saveSession } from '../../../src/session/save.ts';
import { ID, OTHER_ID, test } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { prompt } from '../../helpers/rows.js';

/** Saves a conversation that was last used `days` ago. Unless it `stays`, claude's copy then goes. */
async function conversation(box, id, { days, entrypoint = 'cli', stays }) {
  const file = box.transcript([prompt('hello', { cwd: box.project, entrypoint })], id);
  const time = new Date(Date.now() - days * DAY);
  fs.utimesSync(file, time, time);
  await saveSession(contextOf(box), id, { intent: { kind: 'manual', isVouched: false } });
  if (!stays) fs.rmSync(file);
}

const naming = (text) => ({ notice: expect.stringContaining(text) });
const scripted = { entrypoint: 'sdk-cli' };

test.for([
  ['takes the newest that is kept', '-c', { days: 50 }, { days: 40 }, { id: OTHER_ID }],
  ['leaves it to claude if that has one', '-c', { days: 50, stays: true }, { days: 40 }, {}],
  ['passes over a scripted run', '-c', { days: 50 }, { days: 40, ...scripted }, { id: ID }],
  ['passes over a live scripted run', '-c', { days: 50 }, { days: 1, stays: true, ...scripted }, { id: ID }],
  ['takes a scripted run under -p', '-pc', { days: 50 }, { days: 40, ...scripted }, { id: OTHER_ID }],
  [
    'names a scripted run if there is no other',
    '-c',
    { days: 50, ...scripted },
    { days: 40, ...scripted },
    naming('1111aaaa'),
  ],
  ['only names one that went before its time', '-c', { days: 50 }, { days: 2 }, naming('cr --resume 1111aaaa')],
  ['counts what the picker lacks', '--resume', { days: 50 }, { days: 2, stays: true }, naming('1 more conversation ')],
  ['says nothing before a whole picker', '--resume', { days: 1, stays: true }, { days: 2, stays: true }, {}],
])('the way back %s', async ([, word, first, second, expected], { box }) => {
  await conversation(box, ID, first);
  await conversation(box, OTHER_ID, second);
  expect(await wayBack(contextOf(box), readArgs([word]))).toEqual(expected);
});

test('-c takes nothing from another project or profile, nor what the settings let go', async ({ box }) => {
  await conversation(box, ID, { days: 40 });
  for (const fields of [
    { slug: '-other', cwd: box.home },
    { configDir: box.home },
    { config: { keepConversations: false } },
  ])
    expect(await wayBack(contextOf(box, fields), readArgs(['-c']))).toEqual({});
});

test('a session leaves its project only while that is gone', ({ box }) => {
  const away = path.join(box.home, 'away');
  expect(followRename({ project: box.project }, box.home)).toEqual({ project: box.project });
  const moved = followRename({ project: away }, box.project);
  expect(moved.project).toBe(box.project);
  fs.mkdirSync(away);
  expect(followRename(moved, away).project).toBe(away);
});

describe.concurrent('through the wrapper', () => {
  test('-c goes on with a conversation that the clean-up took', async ({ box, expect }) => {
    await conversation(box, ID, { days: 40 });
    box.claudeIs('echo "$*"; cat ~/.claude/projects/*/*.jsonl');
    expect((await box.cr('-pc', 'go')).stdout).toMatch(new RegExp(`^--resume ${ID} -p go\n.*hello`));
  });

  test('a session that is resumed in a renamed project belongs to it', async ({ box, expect }) => {
    await box.agent('echo a > $SCRATCH/a').done;
    const cwd = `${box.project}-renamed`;
    fs.renameSync(box.project, cwd);
    await box.agent('', ['--resume', ID], { cwd }).done;
    const { stdout } = await box.cr('snapshots', '--project', '.', '--commands', { cwd });
    expect(stdout).toBe(`cd ${cwd} && cr --resume ${ID}\n`);
    // Claude goes on writing to the transcript in the old project's folder, where its -c does not look.
    expect(fs.readdirSync(path.join(box.home, '.claude/projects'))).toEqual([box.project.replace(/\W|_/g, '-')]);
    box.claudeIs('echo "$*"');
    expect((await box.cr('-c', { cwd })).stdout).toBe(`--resume ${ID}\n`);
  });
});
