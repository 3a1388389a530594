import childProcess from 'node:child_process';
import fs from 'node:fs';
import { afterEach, expect, vi } from 'vitest';
import { folderUseAmong } from '../../../src/session/free/folder-use.ts';
import { freeSession } from '../../../src/session/free/free.ts';
import { ID, OTHER_ID, test, testWith } from '../../helpers/box.js';
import { contextOf } from '../../helpers/context.js';
import { actAs } from '../../helpers/platform.js';
import { readTree, writeTree } from '../../helpers/tree.js';

afterEach(() => {
  vi.restoreAllMocks();
});

const FOLDER = `/tmp/claude-1/-p/${ID}`;
const IDLE = { pid: 1, parent: 0, name: 'job', command: [], cwd: '/', files: '', mounts: '' };
const mount = (root, at) => `61 30 0:41 ${root} ${at} rw - tmpfs none rw\n`;

test.for([
  ['works in it', { cwd: `${FOLDER}/scratchpad` }, 'yes'],
  [
    'has a file open where a container mounts the temp root',
    { files: `/dev/null\n/host/-p/${ID}/scratchpad/a` },
    'yes',
  ],
  ['has a part of it mounted', { mounts: mount(`/claude-1/-p/${ID}/scratchpad/out`, '/data') }, 'yes'],
  ["has its project's folder mounted", { mounts: mount('/claude-1/-p', '/data') }, 'yes'],
  ['has something mounted in it', { mounts: mount('/home/me/data', `${FOLDER}/scratchpad/data`) }, 'yes'],
  ['was started by the session', { session: ID }, 'yes'],
  ['was given a path into it', { command: ['job', `--out=${FOLDER}/scratchpad`] }, 'yes'],
  ['is the shell that named it to cr', { pid: process.ppid, command: ['sh', FOLDER] }, 'no'],
  ['reads its transcript', { files: `/home/.claude/projects/-p/${ID}.jsonl` }, 'no'],
  ['belongs to another session', { session: OTHER_ID, cwd: `/tmp/claude-1/-p/${OTHER_ID}` }, 'no'],
])('a process that %s', ([, fields, isUsed]) => {
  const own = { ...IDLE, pid: process.pid, parent: process.ppid, cwd: FOLDER };
  expect(folderUseAmong([own, { ...IDLE, ...fields }]).of(FOLDER)).toMatchObject({ isUsed });
});

testWith('ps').for([
  ['is missing', undefined, /lsof is not on PATH/],
  ['fails', 'echo no access >&2; exit 1', /lsof failed: no access/],
  ['is killed half way', `printf 'p${process.pid}\\n'; kill -9 $$`, /lsof (failed|gave no answer)/],
  ['ends early without a word', 'printf "p1\\ncinit\\n"', /incomplete/],
])('promise 10: on a Mac where lsof %s, nothing is freed, and that is a failure', async ([, script, why], { box }) => {
  await box.saved({ 'scratchpad/a': 'a' });
  writeTree(box.home, { lsof: `#!/bin/sh\n${script}\n` });
  fs.chmodSync(`${box.home}/lsof`, 0o755);
  const run = childProcess.execFile;
  vi.spyOn(childProcess, 'execFile').mockImplementation((program, ...rest) =>
    run(program === 'lsof' ? `${box.home}/${script ? 'lsof' : 'none'}` : program, ...rest),
  );
  actAs('darwin');
  const { left } = await freeSession(contextOf(box), ID, {});
  expect(left).toEqual([{ path: box.session, reason: expect.stringMatching(why) }]);
  expect(readTree(box.session)).toEqual({ 'scratchpad/a': 'a' });
});

testWith('ps', 'lsof')('processes are listed once, and once more for each folder that goes', async ({ box }) => {
  for (const id of [ID, OTHER_ID]) await box.saved({ 'scratchpad/a': 'a' }, id);
  const spy = vi.spyOn(childProcess, 'execFile');
  const listings = () => spy.mock.calls.filter(([program]) => program === 'lsof').length;
  actAs('darwin');
  for (const [dryRun, total] of [
    [true, 1],
    [false, 4],
  ]) {
    const options = { dryRun, seen: {} };
    for (const id of [ID, OTHER_ID]) expect(await freeSession(contextOf(box), id, options)).toMatchObject({ files: 1 });
    expect(listings()).toBe(total);
  }
});
