import { expect, test } from 'vitest';
import { firstMatch, textTest } from '../../../src/snapshot/browse/grep.ts';

async function* inPieces(text, size) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

test.for([1, 7, 1000])('the first matching line is found in pieces of %i bytes', async (size) => {
  const text = `${'padding\n'.repeat(80)}  Größe: ÉTÉ (1+1)\r\nlater été (1+1)\n`;
  const lineWith = async (...query) => (await firstMatch(inPieces(text, size), textTest(...query)))?.line;
  expect(await lineWith('été (1+1)')).toBe('later été (1+1)');
  expect(await lineWith('été (1+1)', true)).toBe('Größe: ÉTÉ (1+1)');
  expect(await lineWith('PADDING')).toBe(undefined);
});

test('a long line is cut around the match, and a binary file matches with no line', async () => {
  const match = (text) => firstMatch(inPieces(text, 64), textTest('needle'));
  expect((await match(`${'x'.repeat(5000)}needle${'y'.repeat(5000)}`)).line).toMatch(/^…x{100}needley{100}…$/);
  expect(await match('\0\0needle')).toEqual({ line: undefined });
});
