import { expect, test } from 'vitest';
import { healNotices, restoreNotices } from '../../src/run/notes.ts';
import { RestoreReport } from '../../src/session/restore/report.ts';
import { ID } from '../helpers/box.js';

const noticesFor = (facts) =>
  restoreNotices(Object.assign(new RestoreReport(), { files: 2, savedAt: 0 }, facts), ID, '/f');
const noteFor = (facts) => noticesFor(facts)[0];

test('promise 8: a restore and a healing name each file that is older or was being written, with its age', () => {
  const time = Date.now() - 3.5 * 3600_000;
  const dated = [
    { path: 'scratchpad/a.db', kind: 'older', time, spare: 'scratchpad/torn.a.db' },
    { path: 'scratchpad/<x>.csv', kind: 'writing', time },
  ];
  for (const [{ forAgent }, ...warnings] of [noticesFor({ dated }), healNotices(ID, 2, 0, [], dated)]) {
    expect(warnings).toEqual([
      { level: 'warning', forUser: expect.stringMatching(/^scratchpad.a.db is as it was .*3h ago/) },
    ]);
    expect(forAgent).toMatch(/^Older than .*"scratchpad\/a.db" \(as of 2.*, 3h ago; .*"scratchpad\/torn.a.db"\)\.$/m);
    expect(forAgent).toMatch(/^Were being written .*"scratchpad\/\\u003cx\\u003e.csv" \(as of 2.*, 3h ago\)\.$/m);
  }
  expect(noteFor({ dated }).forUser).toContain('1 file may be unfinished');
});

test('a sound restore gives no warning, and a long list of trouble is cut short', () => {
  expect(noticesFor({}).map(({ level }) => level)).toEqual(['news']);
  const failed = Array.from({ length: 100 }, (_, i) => ({ path: `base/${i}`, reason: 'damaged' }));
  const lines = noticesFor({ failed }).map(({ forUser }) => forUser);
  expect(lines.slice(5)).toEqual([
    'not restored: base/4: damaged',
    expect.stringMatching(/^and 95 more .*`cr restore 11111111`/),
  ]);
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
