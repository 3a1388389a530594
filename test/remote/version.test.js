import { describe, expect, test } from 'vitest';
import { byClocks, isUnchanged, revised, settle, standingOf } from '../../src/remote/version.ts';

/** `a2 b4` is `{ a: 2, b: 4 }`. */
const clock = (text) => Object.fromEntries(text.split(' ').map((word) => [word[0], Number(word.slice(1))]));
const content = (changes) => ({ files: 'f', details: 'd', conversation: 'c', turn: 't', ...changes });
const version = (text, changes, revision) => ({ clock: clock(text), content: content(changes), revision });

describe('clocks', () => {
  test.for([
    ['a1', 'a1', 'same'],
    ['a1', 'a2', 'older'],
    ['a1', 'a1 b1', 'older'],
    ['a2 b1', 'a1 b1', 'newer'],
    ['a2', 'a1 b1', 'diverged'],
    ['a1', 'b1', 'diverged'],
  ])('%s against %s is %s', ([ours, theirs, standing]) => {
    expect(byClocks(clock(ours), clock(theirs), [])).toBe(standing);
  });

  const { rulings } = settle(clock('a2 b4'), [clock('a5')], [], { b: 9 });
  test.for([
    ['the loser', 'a5', 'a2 b4', 'overruled'],
    ['the winner', 'a2 b4', 'a5', 'newer'],
    ['a machine that had some of the losing work', 'a3', 'a2 b4', 'overruled'],
    ['one that had none of it', 'a2', 'a2 b4', 'older'],
    ['the loser, once the winner has gone on', 'a5', 'a2 b8', 'overruled'],
    ['one that missed the loser switching and going on', 'a5', 'a9 b4', 'overruled'],
    ['the loser, if it went on unawares', 'a7', 'a2 b4', 'diverged'],
    ['one that built on the losing work', 'a5 c1', 'a2 b4', 'diverged'],
  ])('after b has overruled a: %s', ([, ours, theirs, standing]) => {
    expect(byClocks(clock(ours), clock(theirs), rulings)).toBe(standing);
  });

  test('two sides that overrule each other at once have still diverged, and either can then win', () => {
    const [a, b] = [clock('a5'), clock('a2 b4')];
    const both = [...settle(a, [b], [], { a: 6 }).rulings, ...rulings];
    expect([byClocks(a, b, both), byClocks(b, a, both)]).toEqual(['diverged', 'diverged']);
    const again = settle(a, [b], both, { a: 7 });
    expect(byClocks(b, again.clock, again.rulings)).toBe('overruled');
  });

  test('a side can overrule one whose clock builds on its own, as after a rewritten transcript', () => {
    const settled = settle(clock('a2'), [clock('a2 b4')], [], { a: 3 });
    expect(byClocks(clock('a2 b4'), settled.clock, settled.rulings)).toBe('overruled');
  });
});

test.for([
  ['other files, made apart', version('a2'), version('b2', { files: 'g' }), 'diverged'],
  ['another turn, made apart', version('a2'), version('b2', { conversation: 'x', turn: 'u' }), 'diverged'],
  ['the same work, made apart', version('a2'), version('b2', { conversation: 'x' }), 'same'],
  [
    'a conversation that only they have',
    version('a1', { conversation: undefined, turn: undefined }),
    version('a1 b1'),
    'older',
  ],
  ['an erasure', version('a2'), version('a2', { files: 'g' }), 'same'],
  ['a new mtime', version('a2'), version('a2', { details: 'e' }, 1), 'older'],
  ['a new mtime here', version('a2', { details: 'e' }, 1), version('a2'), 'same'],
  ['a new mtime beside what we erased', version('a2', { files: 'g' }), version('a2', { details: 'e' }, 1), 'same'],
  [
    'a new mtime on a copy that is behind',
    version('a2 b1', { files: 'g' }),
    version('a2', { details: 'e' }, 5),
    'newer',
  ],
])('versions: %s', ([, ours, theirs, standing]) => {
  expect(standingOf(ours, theirs, [])).toBe(standing);
});

test.for([
  ['a changed file', { files: 'g' }, true],
  ['a prompt', { conversation: 'x', turn: 'u' }, true],
  ['a look', { conversation: 'x' }, false],
  ['an expiry', { conversation: undefined, turn: undefined }, false],
  ['a new mtime', { details: 'e' }, false],
  [
    'a longer transcript, by a release that knew no turns',
    { conversation: 'x', turn: undefined, details: undefined },
    true,
  ],
])('whether %s is work', ([, changes, isWork]) => {
  expect(!isUnchanged(content(changes), content())).toBe(isWork);
});

test('only a change of details counts as a revision', () => {
  const revisionAfter = (changes) => revised(version('a1', {}, 3), content(changes)).revision;
  expect([{ details: 'e' }, { conversation: 'x' }, { files: 'g', details: 'e' }].map(revisionAfter)).toEqual([4, 3, 3]);
});
