import { expect, test } from 'vitest';
import { moveFor } from '../../../src/remote/pull/move.ts';

test.for([
  ['missing', {}, 'follow', 'follow'],
  ['same', {}, 'agree', 'agree'],
  ['newer', {}, 'keep', 'keep'],
  ['older', {}, 'follow', 'follow'],
  ['older', { hasOwnTurn: true }, 'set aside', 'switch'],
  ['overruled', { hasOwnTurn: true }, 'switch', 'switch'],
  ['diverged', {}, 'set aside', 'switch'],
  ['diverged', { hasAllOfOurs: true }, 'set aside', 'switch'],
  ['diverged', { haveMet: false }, 'set aside', 'switch'],
  ['diverged', { haveMet: false, hasAllOfOurs: true }, 'follow', 'follow'],
  ['diverged', { haveMet: false, hasAllOfOurs: true, hasOwnTurn: true }, 'set aside', 'switch'],
])('promise 4: a side that is %s, with %j, does %s, and with --force %s', ([standing, facts, ...moves]) => {
  const evidence = { standing, haveMet: true, hasAllOfOurs: false, hasOwnTurn: false, ...facts };
  expect([moveFor(evidence), moveFor(evidence, true)]).toEqual(moves);
});
