import { largest, sum } from '../base/lists.ts';
import { printable } from '../base/text.ts';
import { cutEnd, fitTitles, type WidthOf } from '../session/titles.ts';
import { asRows, clearProgress, columnsOf, isTerminal, STDOUT, write } from './output.ts';

export interface Column {
  title: string;
  alignRight?: true;
  /** How it may be cut to fit the terminal: at its end, as titles are, or to a path's last folders. Without it the column is always whole. */
  cut?: 'end' | 'title' | 'path';
  /** Left out unless the terminal is at least this wide. */
  needsColumns?: number;
  colour?: (cell: string) => keyof typeof COLOURS | undefined;
}

const COLOURS = { dim: 2, red: 31, green: 32, yellow: 33 };
const GAP = '  ';
const NARROWEST = 10;
/** Keeps a name with spaces on one row of the terminal. No printable text has this character. */
const UNBROKEN_SPACE = '\0';

/** A row's note, if it has one, goes on a line of its own beneath it. */
export async function printTable(
  allColumns: Column[],
  rows: string[][],
  notes: (string | undefined)[] = [],
): Promise<void> {
  const room = columnsOf(STDOUT);
  const columns = allColumns
    .map((column, i) => ({ ...column, cells: [column.title, ...rows.map((row) => printable(row[i] ?? ''))] }))
    .filter(({ needsColumns = 0 }) => needsColumns <= room);
  const widthOf = await measureFor(columns.flatMap(({ cells }) => cells));
  const natural = columns.map(({ cells }) => largest(cells, widthOf));
  const widths = narrowed(columns, natural, room);

  const hasColour = isTerminal(STDOUT) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const laidOut = columns.map(({ cells, alignRight, cut, colour }, i) => {
    const width = widths[i] ?? 0;
    return shortened(cells, width, cut, widthOf).map((text, line) => {
      const padding = ' '.repeat(Math.max(0, width - widthOf(text)));
      const name = line === 0 ? 'dim' : colour?.(text);
      const whole = widthOf(text) <= room ? text.replaceAll(' ', UNBROKEN_SPACE) : text;
      const shown = hasColour && name ? `\x1b[${COLOURS[name]}m${whole}\x1b[0m` : whole;
      return alignRight ? padding + shown : i === columns.length - 1 ? shown : shown + padding;
    });
  });
  const lines = [undefined, ...rows].flatMap((_, line) => {
    const note = notes[line - 1];
    return [laidOut.map((cells) => cells[line]).join(GAP), ...(note ? [`    ${printable(note)}`] : [])];
  });
  clearProgress();
  write(STDOUT, asRows(STDOUT, lines).replaceAll(UNBROKEN_SPACE, ' '));
}

export async function measureFor(texts: string[]): Promise<WidthOf> {
  const isAscii = (text: string): boolean => /^[ -~]*$/.test(text);
  const measure = texts.every(isAscii) ? undefined : (await import('string-width')).default;
  return (text) => (measure && !isAscii(text) ? measure(text) : text.length);
}

/** The widest column that may be cut gives way first. A path counts double, being the less telling. */
function narrowed(columns: Column[], natural: number[], room: number): number[] {
  const widths = [...natural];
  const weightOf = (i: number): number =>
    columns[i]?.cut && (widths[i] ?? 0) > NARROWEST ? (widths[i] ?? 0) * (columns[i].cut === 'path' ? 2 : 1) : 0;
  for (let excess = sum(widths, (width) => width + GAP.length) - GAP.length - room; excess > 0; excess--) {
    const widest = widths.reduce((best, _, i) => (weightOf(i) > weightOf(best) ? i : best), 0);
    if (weightOf(widest) > 0) widths[widest] = (widths[widest] ?? 0) - 1;
  }
  return widths;
}

function shortened(cells: string[], width: number, cut: Column['cut'], widthOf: WidthOf): string[] {
  if (!cut) return cells;
  if (cut === 'end') return cells.map((cell) => cutEnd(cell, width, widthOf));
  return fitTitles(cut === 'path' ? cells.map((cell) => lastFolders(cell, width, widthOf)) : cells, width, widthOf);
}

/** As many whole folders as fit, and at least the last one's name. A slug has dashes between them. */
function lastFolders(path: string, width: number, widthOf: WidthOf): string {
  const folders = path.split(path.startsWith('-') ? /(?=-)/ : /(?=[\\/])/);
  const endings = folders.map((_, i) => (i > 0 ? '…' : '') + folders.slice(i).join(''));
  return endings.find((ending) => widthOf(ending) <= width) ?? (folders.at(-1) ?? '').replace(/^[\\/-]/, '');
}
