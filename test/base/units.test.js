import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeName, encodeName, isContainedPath } from '../../src/base/names.ts';
import { printable } from '../../src/base/text.ts';
import { formatSize, parseDuration, parseSize } from '../../src/base/units.ts';
import { parseWhen } from '../../src/cli/arguments/time.ts';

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

const NOW = new Date('2026-09-20T12:00:00Z');

test.each([
  ['10m', '2026-09-20T11:50:00.000Z'],
  ['2h ago', '2026-09-20T10:00:00.000Z'],
  ['an hour ago', '2026-09-20T11:00:00.000Z'],
  [' Yesterday ', '2026-09-19T23:59:59.999Z'],
  ['yesterday 6:30pm', '2026-09-19T18:30:59.999Z'],
  ['2026-09-19 20:00', '2026-09-19T20:00:59.999Z'],
  ['2026-09-19T20:00:05+02:00', '2026-09-19T18:00:05.999Z'],
  ['2026-09-19T20:00:05.250Z', '2026-09-19T20:00:05.250Z'],
  ['20:00', '2026-09-19T20:00:59.999Z'],
])('%j means %s', (text, iso) => expect(new Date(parseWhen(text, NOW)).toISOString()).toBe(iso));

test.each([
  ['01/02/2026', /ambiguous/],
  ['1.2.26', /ambiguous/],
  ['2026-02-30', /not a/],
  ['25:00', /not a/],
  ['soon', /not a/],
  ['', /not a/],
])('the time %j is refused', (text, message) => expect(() => parseWhen(text, NOW)).toThrow(message));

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

test('controls and raw bytes are shown escaped', () => {
  expect(printable('a\n\x1b[2J\u009b\u202e\udcff😀')).toBe('a\\n\\x1b[2J\\u009b\\u202e\\xff😀');
});
