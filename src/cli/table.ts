import { printable } from '../base/text.ts';
import { sum } from '../base/units.ts';
import { clearProgress, columnsOf, isTerminal, STDOUT, write } from './output.ts';

export interface Column {
  title: string;
  alignRight?: true;
  /** Which end may be cut off to fit the terminal. Without it the column is always whole. */
  cut?: 'end' | 'start';
  colour?: (cell: string) => keyof typeof COLOURS | undefined;
}

const COLOURS = { dim: 2, red: 31, green: 32, yellow: 33 };
const GAP = '  ';
const NARROWEST = 10;

export async function printTable(columns: Column[], rawRows: string[][]): Promise<void> {
  const rows = [columns.map(({ title }) => title), ...rawRows.map((row) => row.map(printable))];
  const isAscii = (text: string): boolean => /^[ -~]*$/.test(text);
  const measure = rows.flat().every(isAscii) ? undefined : (await import('string-width')).default;
  const widthOf = (text: string): number => (measure && !isAscii(text) ? measure(text) : text.length);

  const widths = columns.map((_, i) => rows.reduce((widest, row) => Math.max(widest, widthOf(row[i] ?? '')), 0));
  // The widest column that may be cut gives way first. One cut at its start counts double, being the less telling.
  const weightOf = (i: number): number =>
    columns[i]?.cut && (widths[i] ?? 0) > NARROWEST ? (widths[i] ?? 0) * (columns[i].cut === 'start' ? 2 : 1) : 0;
  for (let excess = sum(widths, (width) => width + GAP.length) - GAP.length - columnsOf(STDOUT); excess > 0; excess--) {
    const widest = widths.reduce((best, _, i) => (weightOf(i) > weightOf(best) ? i : best), 0);
    if (weightOf(widest) > 0) widths[widest] = (widths[widest] ?? 0) - 1;
  }

  const hasColour = isTerminal(STDOUT) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const lines = rows.map((row, line) =>
    columns.map(({ alignRight, cut, colour }, i) => {
      const width = widths[i] ?? 0;
      const text = shorten(row[i] ?? '', width, cut, widthOf);
      const padding = ' '.repeat(Math.max(0, width - widthOf(text)));
      const name = line === 0 ? 'dim' : colour?.(text);
      const shown = hasColour && name ? `\x1b[${COLOURS[name]}m${text}\x1b[0m` : text;
      return alignRight ? padding + shown : i === columns.length - 1 ? shown : shown + padding;
    }),
  );
  clearProgress();
  write(STDOUT, lines.map((cells) => `${cells.join(GAP)}\n`).join(''));
}

export function shorten(text: string, width: number, cut: Column['cut'], widthOf: (text: string) => number): string {
  if (widthOf(text) <= width) return text;
  const kept = cut === 'start' ? [...text].slice(-width) : [...text].slice(0, width);
  while (widthOf(kept.join('')) >= width) kept.splice(cut === 'start' ? 0 : -1, 1);
  return cut === 'start' ? `…${kept.join('')}` : `${kept.join('')}…`;
}
