// Lays text out for a terminal, so that no word or path is split between two rows.

// A word takes along what must stay with it: a stretch in the shell's quotes, or the rest of a path that has a space in it.
const QUOTED = String.raw`(?<!\w)'[^']*'(?:\\.'[^']*')*`;
const REST_OF_PATH = String.raw` (?<=[\\/][^ ]*[^ .,:;)] )(?=\w[^ :]*[\\/])`;
const WORD = new RegExp(` *(?:${QUOTED}|"[^"]*"|${REST_OF_PATH}|[^ ])+`, 'g');
const WORD_OR_COMMAND = new RegExp(` *(?:cr --resume [^ ]+|(?:\`[^\`]*\`|${QUOTED}|${REST_OF_PATH}|[^ ])+)`, 'g');
// East Asian scripts and emoji. The exact tables would slow every launch.
const WIDE = /[\u2e80-\ua4cf\uac00-\ud7a3\uff01-\uff60\u{1f300}-\u{1faff}]/gu;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a colour begins with one
const COLOUR = /\x1b\[\d+m/g;

const columnsIn = (text: string): number => [...text.replace(COLOUR, '')].length + (text.match(WIDE)?.length ?? 0);

/** For prose. It breaks between words, but never inside a command, which must stay fit to be copied. */
export function wrapWords(text: string, width: number): string[] {
  const indent = /^ */.exec(text)?.[0] ?? '';
  const lines: string[] = [];
  let line = '';
  for (const [word] of text.matchAll(WORD_OR_COMMAND)) {
    if (line && columnsIn(line + word) > width) {
      lines.push(line);
      line = indent + word.trimStart();
    } else line += word;
  }
  return [...lines, line];
}

/**
 * For a line that must stay one line, as a command must. Spaces push a word that would straddle the terminal's edge
 * onto the next row, unless it is too long for any row.
 */
export function padAtEdges(line: string, width: number): string {
  if (columnsIn(line) <= width) return line;
  let column = 0;
  return line.replace(WORD, (spaced) => {
    const columns = columnsIn(spaced.trimStart());
    const start = column + columnsIn(spaced) - columns;
    const left = width - (start % width);
    const padding = columns > left && columns <= width ? left : 0;
    column = start + padding + columns;
    return ' '.repeat(padding) + spaced;
  });
}
