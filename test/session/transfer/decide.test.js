import { describe, expect, test } from 'vitest';
import { decide } from '../../../src/session/transfer/decide.ts';

/** `db@2` is a file that was written at time 2, and `d/` a folder. All lie in the scratchpad. */
function entries(text = '') {
  return (text.match(/\S+/g) ?? []).map((word) => {
    const [name, time = 0] = word.split('@');
    const path = `scratchpad/${name.replace(/\/$/, '')}`;
    const isFolder = name.endsWith('/');
    const file = { type: 'file', size: 1, chunks: [time] };
    return { path, mtime: time * 1000, seen: [], ...(isFolder ? { type: 'dir', size: 0, chunks: [] } : file) };
  });
}

const names = (paths) =>
  [...paths]
    .map((path) => path.replace('scratchpad/', ''))
    .sort()
    .join(' ');

function outcome(rule, { ours, theirs, deleted, skipped, pending }) {
  const offer = {
    entries: entries(theirs),
    deleted: entries(deleted).map(({ path, mtime }) => ({ path, mtime, deletedAt: 5 })),
    skipped: entries(skipped),
    pending: entries(pending).map(({ path }) => path),
  };
  const { taken, gone, conflicts } = decide(entries(ours), offer, rule);
  const pathsOf = (items) => names(items.map(({ path }) => path));
  return { taken: pathsOf(taken), gone: names(gone), conflicts: pathsOf(conflicts) };
}

const holds =
  (rule) =>
  ([, sides, expected]) =>
    expect(outcome(rule, sides)).toEqual({ taken: '', gone: '', conflicts: '', ...expected });

const GIT = 'r/.git';
const LEVEL = 'l/CURRENT@1 l/MANIFEST-1@1';

describe('promise 8: where the newer wins', () => {
  test.for([
    ['a newer file comes', { ours: 'a@1', theirs: 'a@2 b@1' }, { taken: 'a b' }],
    ['an older one is named', { ours: 'a@2', theirs: 'a@1' }, { conflicts: 'a' }],
    ['what only we have stays', { ours: 'a@1' }, {}],
    ['what they deleted goes', { ours: 'a@1', deleted: 'a@1' }, { gone: 'a' }],
    ['unless we changed it since', { ours: 'a@2', deleted: 'a@1' }, {}],
    ['a deleted folder stays for a file of ours', { ours: 'd/ d/a@1 d/b@1', deleted: 'd/ d/a@1' }, { gone: 'd/a' }],
    ['a newer file keeps a folder out', { ours: 'd@2', theirs: 'd/ d/a@1' }, { conflicts: 'd d/a' }],
    ['our log goes with our database', { ours: 'db@1 db-wal@1', theirs: 'db@2' }, { taken: 'db', gone: 'db-wal' }],
    ['their log is not put beside ours', { ours: 'db@3', theirs: 'db@1 db.wal@2' }, { conflicts: 'db' }],
    ['a newer log wins for its database', { ours: 'db@2', theirs: 'db@1 db-wal@3' }, { taken: 'db db-wal' }],
    ['a database that has moved on is not half deleted', { ours: 'db@1 db-wal@2', deleted: 'db@1' }, {}],
    [
      'a LevelDB comes whole',
      { ours: `${LEVEL} l/4.log@2`, theirs: 'l/CURRENT@0 l/MANIFEST-2@3' },
      { taken: 'l/CURRENT l/MANIFEST-2', gone: 'l/4.log l/MANIFEST-1' },
    ],
    ['or not at all', { ours: `${LEVEL} l/4.log@9`, theirs: `${LEVEL} l/3.ldb@2` }, { conflicts: 'l' }],
    [
      'a look at a repository does not beat a commit, and its objects stay',
      {
        ours: `${GIT}/index@9 ${GIT}/refs/heads/old@1 ${GIT}/objects/aa/1@1`,
        theirs: `${GIT}/index@2 ${GIT}/refs/heads/new@2`,
      },
      { taken: `${GIT}/index ${GIT}/refs/heads/new`, gone: `${GIT}/refs/heads/old` },
    ],
  ])('%s', holds('newer'));
});

describe('promise 4: where theirs builds on ours', () => {
  test.for([
    ['it wins whatever the times say', { ours: 'a@9', theirs: 'a@1 empty/' }, { taken: 'a empty' }],
    ['what they deleted goes', { ours: 'a@9', deleted: 'a@1' }, { gone: 'a' }],
    ['what they only lack stays', { ours: 'a@1' }, {}],
    [
      'but not as part of a database that they have',
      { ours: 'db@1 db-wal@1', theirs: 'db@1' },
      { taken: 'db', gone: 'db-wal' },
    ],
  ])('%s', holds('follow'));
});

describe('in a switch', () => {
  test.for([
    ['what only we have goes', { ours: 'a@9 b@9', theirs: 'a@1' }, { taken: 'a', gone: 'b' }],
    ['unless they could not save it', { ours: 'd/ d/a@1 b@1', skipped: 'd/a', pending: 'b' }, {}],
  ])('%s', holds('switch'));
});
