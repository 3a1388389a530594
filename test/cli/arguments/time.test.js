import { expect, test } from 'vitest';
import { parseWhen } from '../../../src/cli/arguments/time.ts';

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
