// Apart from jsonc.ts, which every command loads and which must not bring the parser with it.
import { createScanner, type Node } from 'jsonc-parser';

/** The offset of the comma that follows `node`, past any blanks and comments. */
export function commaAfter(text: string, node: Node | undefined): number | undefined {
  if (!node) return undefined;
  const scanner = createScanner(text, true);
  scanner.setPosition(node.offset + node.length);
  scanner.scan();
  return text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
}
