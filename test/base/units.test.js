import { expect, test } from 'vitest';
import { formatSize, parseDuration, parseErasingAge, parseSize } from '../../src/base/units.ts';

test.each([
  ['2GB', 2e9],
  ['2 gib', 2 ** 31],
  ['2G', 2 ** 31],
  [' 1.5 MiB ', 1.5 * 2 ** 20],
  ['100', 100],
  ['0', 0],
  ['7 bytes', 7],
  ['2 GX', undefined],
  ['-1', undefined],
  ['1,5GB', undefined],
])('the size %j is %s', (text, bytes) => expect(parseSize(text)).toBe(bytes));

test.each([
  ['10m', 6e5],
  ['2 Hours', 72e5],
  ['1h30m', 54e5],
  ['1mo', 2592e6],
  ['30', undefined],
  ['3 fortnights', undefined],
])('the duration %j is %s', (text, ms) => expect(parseDuration(text)).toBe(ms));

test('sizes are shown in at most three digits', () => {
  expect([0, 999, 1000, 10_200, 2 ** 30].map(formatSize)).toEqual(['0 B', '999 B', '1.0 KiB', '10 KiB', '1.0 GiB']);
});

test('an age that erases has no bare m', () => {
  for (const text of ['1M', '1m', '6 M', '1h30m', '1m 2d']) expect(parseErasingAge(text), text).toBeUndefined();
  expect(['1mo', '2 Months', '30min', '90d'].map(parseErasingAge)).toEqual([2592e6, 5184e6, 18e5, 7776e6]);
});
