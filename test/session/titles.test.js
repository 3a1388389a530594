import { expect, test } from 'vitest';
import { fitTitles } from '../../src/session/titles.ts';

const NIGHTLY = 'You are the nightly agent for the';

test('titles that would look the same once cut are shown from where they differ', () => {
  const titles = [
    `${NIGHTLY} billing service. Fix it.`,
    'Short',
    `${NIGHTLY} search index. Fix it.`,
    'Another title that is too long',
  ];
  expect(fitTitles(titles, 20)).toEqual([
    '…the billing servic…',
    'Short',
    '…the search index. …',
    'Another title that …',
  ]);
});

test.for([12, 20, 33])('at %i characters, different titles stay different and equal ones equal', (width) => {
  const endings = ['a', 'a b', 'api of the billing team, part 1', 'api of the billing team, part 2', '😀', '😁', ''];
  const titles = [...endings, 'a'].map((ending) => `${NIGHTLY} ${ending}`);
  const shown = fitTitles(titles, width);
  expect([new Set(shown).size, shown.at(-1)]).toEqual([endings.length, shown[0]]);
  expect(shown.filter((text) => [...text].length > width || !text.isWellFormed())).toEqual([]);
});
