import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeName, encodeName, isContainedPath, isWritableName } from '../../src/base/names.ts';
import { actAs } from '../helpers/platform.js';

test('any bytes survive as a name, also through JSON', () => {
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 12 }), fc.string({ unit: 'binary' }), (raw, text) => {
      const bytes = Buffer.concat([raw, Buffer.from(text)]);
      expect(encodeName(JSON.parse(JSON.stringify(decodeName(bytes))))).toEqual(bytes);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('a path is contained only if it is plainly relative', () => {
  const paths = [
    'a/b',
    'a..b/...',
    '',
    '/a',
    'a/',
    'a//b',
    '../a',
    'a/../b',
    'a/.',
    'a\0',
    '.cr-marker',
    'a/\udc2e\udc2e',
  ];
  expect(paths.filter(isContainedPath)).toEqual(['a/b', 'a..b/...', 'a/\udc2e\udc2e']);
  expect(encodeName('\udc2e').toString()).not.toBe('.');
});

test('Windows alone forbids some names', () => {
  const forbidden = ['a\\b', 'a:b', 'what?', 'a*', '<a>', 'a|b', '"a"', 'a\nb', 'dot./a', 'a ', 'a/NUL', 'com1/a'];
  const allowed = ['a b/.c', 'null', 'my-con', 'aux.c', "it's 100%", '日本語'];
  actAs('linux');
  expect(forbidden.filter(isWritableName)).toEqual(forbidden);
  actAs('win32');
  expect([...forbidden, ...allowed].filter(isWritableName)).toEqual(allowed);
});
