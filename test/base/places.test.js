import { expect, test } from 'vitest';
import { isInside, isSamePlace } from '../../src/base/places.ts';
import { actAs } from '../helpers/platform.js';

test.for([
  ['darwin', true],
  ['linux', false],
])('on %s, paths that differ in case or Unicode form are one place: %s', ([platform, isOne]) => {
  actAs(platform);
  expect(isSamePlace('/Users/caf\u00e9/', '/users/cafe\u0301')).toBe(isOne);
  expect(isInside('/Users/caf\u00e9/a', '/users/cafe\u0301')).toBe(isOne);
  expect(isInside('/Users/meg', '/Users/me')).toBe(false);
});
