import { expect, test } from 'vitest';
import { healNote, restoreNote } from '../../src/run/notes.ts';
import { RestoreReport } from '../../src/session/restore/report.ts';
import { ID } from '../helpers/box.js';

const noteFor = (facts) => restoreNote(Object.assign(new RestoreReport(), { files: 2, savedAt: 0 }, facts), ID, '/f');

test('promise 8: a restore and a healing name each file that is older or was being written, with its age', () => {
  const time = Date.now() - 3.5 * 3600_000;
  const dated = [
    { path: 'scratchpad/a.db', kind: 'older', time, spare: 'scratchpad/torn.a.db' },
    { path: 'scratchpad/<x>.csv', kind: 'writing', time },
  ];
  for (const { forAgent } of [noteFor({ dated }), healNote(ID, 2, 0, [], dated)]) {
    expect(forAgent).toMatch(/^Older than .*"scratchpad\/a.db" \(as of 2.*, 3h ago; .*"scratchpad\/torn.a.db"\)\.$/m);
    expect(forAgent).toMatch(/^Were being written .*"scratchpad\/\\u003cx\\u003e.csv" \(as of 2.*, 3h ago\)\.$/m);
  }
  expect(noteFor({ dated }).forUser).toContain('2 files older than that or unfinished');
});

test('a worktree that git has dropped is named, with the way to mend it', () => {
  const { forAgent } = noteFor({ prunedWorktrees: [{ path: '/f/wt', repository: '/r/.git', mend: 'git add BRANCH' }] });
  expect(forAgent).toMatch(/worktree "\/f\/wt" .*"git add BRANCH"/);
});

test('what the save left out is named, unless it is harmless', () => {
  const unsaved = [
    { path: 'huge', reason: 'too large' },
    { path: 'socket', reason: 'a socket', harmless: true },
  ];
  expect(noteFor({ unsaved }).forAgent).toMatch(/^Could not be restored: "huge"\.$/m);
});
