// Agents that start from one template have titles that begin alike, and cutting off their ends would hide the rest.

import { groupBy } from '../base/lists.ts';

export type WidthOf = (text: string) => number;

const inCharacters: WidthOf = (text) => [...text].length;

/** Cuts each title to `width`. Those that would then look the same are shown from the word at which they differ. */
export function fitTitles(titles: string[], width: number, widthOf = inCharacters): string[] {
  const shown = new Map<string, string>();
  const fit = (group: string[], from: number): void => {
    const cut = (title: string): string => cutEnd((from > 0 ? '…' : '') + title.slice(from), width, widthOf);
    for (const [text, same] of groupBy(group, cut)) {
      for (const title of same) shown.set(title, text);
      const next = same.length > 1 ? startOfDifference(same, width) : from;
      if (next > from) fit(same, next);
    }
  };
  fit([...new Set(titles)], 0);
  return titles.map((title) => shown.get(title) ?? title);
}

export function titlesOf(sessions: { title?: string }[], width: number, widthOf?: WidthOf): string[] {
  const titles = sessions.map(({ title = '(untitled)' }) => title);
  return fitTitles(titles, width, widthOf);
}

export function cutEnd(text: string, width: number, widthOf = inCharacters): string {
  if (widthOf(text) <= width) return text;
  const kept = [...text].slice(0, width);
  while (kept.length > 0 && widthOf(kept.join('')) >= width) kept.pop();
  return `${kept.join('')}…`;
}

/** Goes back to the start of a word, by no more than a third of the width, so that the difference stays in sight. */
function startOfDifference(titles: string[], width: number): number {
  const sorted = titles.toSorted();
  const [first, last] = [[...(sorted[0] ?? '')], [...(sorted.at(-1) ?? '')]];
  const difference = first.findIndex((char, i) => char !== last[i]);
  const shared = difference < 0 ? first.length : difference;
  const earliest = Math.max(0, shared - Math.floor(width / 3));
  const gap = first.findIndex((char, i) => i >= earliest - 1 && ' -_'.includes(char));
  return first.slice(0, gap >= 0 && gap < shared ? gap + 1 : earliest).join('').length;
}
