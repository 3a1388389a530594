import fs from 'node:fs';
import { expect } from 'vitest';
import { resolveTarget, sessionFilter } from '../../../src/cli/arguments/session.ts';
import { ID, OTHER_ID, test } from '../../helpers/box.js';

const FOLDER = `/tmp/claude-1/-p/${ID}`;

function pathsOf(box, [typed, ...paths], reading) {
  fs.mkdirSync(box.sessionStore, { recursive: true });
  return resolveTarget({ store: box.store }, typed, paths, reading).paths;
}

test.for([
  [[ID], []],
  [[`${FOLDER}/`], []],
  [[`${ID}/scratchpad/token`], ['scratchpad/token']],
  [[`./-p/${ID.toUpperCase()}//scratchpad/x/../token `], ['scratchpad/token']],
  [[`C:\\Temp\\claude\\C--p\\${ID}\\scratchpad\\token`], ['scratchpad/token']],
  [
    [`${FOLDER}/scratchpad/a`, `${FOLDER}/scratchpad/b`],
    ['scratchpad/a', 'scratchpad/b'],
  ],
  [[`${FOLDER}/scratchpad`, 'token'], ['token']],
  [
    [ID, `${ID}/tasks/`, './a/'],
    ['tasks', 'a'],
  ],
  [[ID, `scratchpad/${OTHER_ID}/a`], [`scratchpad/${OTHER_ID}/a`]],
])('%j names the paths %j, whatever the command', ([words, paths], { box }) => {
  expect([pathsOf(box, words), pathsOf(box, words, { isErasing: true })]).toEqual([paths, paths]);
});

test('the scratchpad, and a file beside the folder, mean the session only where nothing is erased', ({ box }) => {
  const [scratchpad, transcript] = [`${FOLDER}/scratchpad/`, `/home/.claude/projects/-p/${ID}.jsonl`];
  expect([pathsOf(box, [scratchpad]), pathsOf(box, [transcript])]).toEqual([[], []]);
  expect(pathsOf(box, [scratchpad], { isErasing: true })).toEqual(['scratchpad']);
  for (const words of [[transcript], [ID, `/tmp/claude-1/-p/${OTHER_ID}/scratchpad/a`]])
    expect(() => pathsOf(box, words, { isErasing: true })).toThrow('is not in the temp folder of session 11111111');
});

test('where a command erases, a path that might only name the session is refused', ({ box }) => {
  for (const [other, path] of [
    ['token', 'token'],
    [`${FOLDER}/tasks/a`, 'tasks/a'],
  ]) {
    expect(pathsOf(box, [`${FOLDER}/tasks`, other])).toEqual([path]);
    expect(() => pathsOf(box, [`${FOLDER}/tasks`, other], { isErasing: true })).toThrow('could name the session');
  }
});

test.for(['/home/.claude/file-history', '/home/.config/claude/tasks', '/home/.claude/projects/-p', 'file-history'])(
  'a folder in %s is not the session, where a command erases',
  (above, { box }) => {
    expect(pathsOf(box, [`${above}/${ID}`])).toEqual([]);
    expect(() => pathsOf(box, [`${above}/${ID}`], { isErasing: true })).toThrow('is not in the temp folder');
  },
);

test('since a day means from its start', () => {
  expect(sessionFilter({ since: '2026-09-19' }).since).toBe(new Date(2026, 8, 19).getTime());
  expect(sessionFilter({ since: '2026-09-19 20:00' }).since).toBe(new Date(2026, 8, 19, 20).getTime());
  expect(() => sessionFilter({ since: '7' })).toThrow('"7" is not a time');
});
