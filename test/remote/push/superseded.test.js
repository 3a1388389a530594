import { expect, test } from 'vitest';
import { supersededBy } from '../../../src/remote/push/superseded.ts';

const DAY = 86_400_000;
const NOW = 10 * DAY;
const version = (clock, { changedAt = NOW, conversation } = {}) => ({ clock, changedAt, content: { conversation } });
const ours = { writer: 'c', isDisposable: true, version: version({ a: 1, b: 1, c: 1 }) };
const latest = { writer: 'b', isDisposable: true, version: version({ a: 1, b: 1 }) };

test.for([
  ['is built on', {}, {}, true],
  ['was left open days ago', { isOpen: true, version: version({ a: 1 }, { changedAt: DAY }) }, {}, true],
  ['is open', { isOpen: true }, {}, false],
  ['is of a writer that came back, or holds a pin', { isDisposable: undefined }, {}, false],
  ['has work of its own', { version: version({ a: 2 }) }, {}, false],
  ['has the same work, and so might remove ours', { version: ours.version }, {}, false],
  ['has a conversation that ours lacks', { version: version({ a: 1 }, { conversation: 'c' }) }, {}, false],
  ['is being pushed', {}, { unfinished: [{ writer: 'a' }] }, false],
  ['was overruled', {}, { rulings: [{ writer: 'a', after: 0, upTo: 1 }] }, false],
])('promise 10: whether an older copy goes that %s', ([, changes, holdings, goes]) => {
  const older = { writer: 'a', isDisposable: true, version: version({ a: 1 }), ...changes };
  const second = { ...latest, version: version({ b: 1 }) };
  const copies = [ours, second, older];
  expect(supersededBy(ours, { copies, unfinished: [], rulings: [], ...holdings }, NOW)).toEqual(goes ? [older] : []);
});

test('the latest copy that is built on stays', () => {
  expect(supersededBy(ours, { copies: [ours, latest], unfinished: [], rulings: [] }, NOW)).toEqual([]);
});
