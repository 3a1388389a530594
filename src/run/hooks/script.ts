// The script that a hook runs. It finds cr again after a Node upgrade, and does nothing once cr is gone.
import os from 'node:os';
import { isInside } from '../../base/places.ts';
import { shellWord } from '../../base/text.ts';

export interface HookTarget {
  node: string;
  cr: string;
  /** For programs that start claude without the user's shell variables. */
  store?: string;
}

const HEADING = 'Hands a Claude Code hook to cr, which wrote this file.';

/** Homebrew, nvm, fnm, Volta and pnpm all keep each version in a folder that is named for it. */
export function aroundVersion(file: string): { before: string; after: string } | undefined {
  const [, before, after] = /^(.*[/\\@]v?)\d[\d._]*([/\\].*)$/s.exec(file) ?? [];
  return before && after ? { before, after } : undefined;
}

export function shScript({ node, cr }: HookTarget, words: string[]): string {
  const rest = words.map(shellWord).join(' ');
  return `# ${HEADING}
node=${shellWord(node)}
cr=${shellWord(cr)}
[ -x "$node" ] && [ -f "$cr" ] && exec "$node" "$cr" ${rest}

# An upgrade has removed one of those folders, so take another version's.
[ -f "$cr" ] || for other in ${anyVersionOf(cr)}; do [ -O "$other" ] && cr=$other; done
for other in ${anyVersionOf(node)}; do [ -O "$other" ] && set -- "$other" "$@"; done
for node in "$node" "$@" node; do
  case $("$node" --version) in v[2-9][0-9].*) exec "$node" "$cr" ${rest} ;; esac
done
`;
}

function anyVersionOf(file: string): string {
  const around = aroundVersion(file);
  return around ? `${shellWord(around.before)}*${shellWord(around.after)}` : shellWord(file);
}

/** Windows does not say who owns a file, so other versions are looked for only in the user's own profile. */
export function nodeScript({ cr }: HookTarget, words: string[]): string {
  const { before = '', after = '' } = aroundVersion(cr) ?? {};
  const versions = before && isInside(before, os.homedir()) ? before.replace(/[^/\\]*$/, '') : '';
  return `// ${HEADING}
const fs = require('node:fs');
const versions = ${JSON.stringify(versions)};
const others = fs.existsSync(versions) ? fs.readdirSync(versions) : [];
const cr = [...others.map((name) => versions + name + ${JSON.stringify(after)}), ${JSON.stringify(cr)}].findLast(fs.existsSync);
process.argv = [process.execPath, cr, ...${JSON.stringify(words)}];
if (cr) require(cr);
`;
}
