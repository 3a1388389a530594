// The script that a hook runs. It finds cr again after an upgrade, and does nothing once cr is gone.
import os from 'node:os';
import { isInside } from '../../base/places.ts';
import { shellWord } from '../../base/text.ts';

export interface HookTarget {
  node: string;
  cr: string;
  // These two are for programs that start claude without the user's shell variables.
  store?: string;
  /** The folder on PATH that has the `cr` command. */
  bin?: string;
}

const HEADING = 'Hands a Claude Code hook to cr, which wrote this file.';

/** Found in cr's own script, and in the shims that package managers write for it. */
const OWN_COMMAND = /cr-scratchpad|on-hook/;
const SCRIPT_IN_SHIM = /"(?:%~?dp0%?\\)?([^"]*cr\.cjs)"/;

/** Homebrew, nvm, fnm and Volta all keep each version in a folder that is named for it. */
export function aroundVersion(file: string): { before: string; after: string } | undefined {
  const [, before, after] = /^(.*[/\\@]v?)\d[\d._]*([/\\].*)$/s.exec(file) ?? [];
  return before && after ? { before, after } : undefined;
}

export function shScript({ node, cr, bin }: HookTarget, words: string[]): string {
  const rest = words.map(shellWord).join(' ');
  return `# ${HEADING}
node=${shellWord(node)}
cr=${shellWord(cr)}
[ -x "$node" ] && [ -f "$cr" ] && exec "$node" "$cr" ${rest}

# An upgrade has removed one of those folders, so take another version's.
[ -f "$cr" ] || for other in ${anyVersionOf(cr)}; do [ -O "$other" ] && cr=$other; done
for other in ${anyVersionOf(node)}; do [ -O "$other" ] && set -- "$other" "$@"; done
for node in "$node" "$@" node; do
  case $("$node" --version) in v[2-9][0-9].*) break ;; esac
done
[ -f "$cr" ] && exec "$node" "$cr" ${rest}

# Or else the command, unless it is another program of that name.
PATH=$PATH:/usr/bin:/bin${bin ? `:${shellWord(bin)}` : ''}
case $node in /*) PATH=\${node%/*}:$PATH ;; esac
cr=$(command -v cr) && grep -qE '${OWN_COMMAND.source}' "$cr" && exec "$cr" ${rest}
`;
}

function anyVersionOf(file: string): string {
  const around = aroundVersion(file);
  return around ? `${shellWord(around.before)}*${shellWord(around.after)}` : shellWord(file);
}

/** Windows does not say who owns a file, so other versions are looked for only in the user's own profile. */
export function nodeScript({ cr, bin = '' }: HookTarget, words: string[]): string {
  const { before = '', after = '' } = aroundVersion(cr) ?? {};
  const versions = before && isInside(before, os.homedir()) ? before.replace(/[^/\\]*$/, '') : '';
  return `// ${HEADING}
const fs = require('node:fs');
const path = require('node:path');
const [own, versions, after, bin] = ${JSON.stringify([cr, versions, after, bin])};

function inAnotherVersion() {
  const names = fs.existsSync(versions) ? fs.readdirSync(versions) : [];
  return names.map((name) => versions + name + after).findLast(fs.existsSync);
}

function behindCommand() {
  const dirs = [...(process.env.PATH ?? '').split(path.delimiter), bin].filter(path.isAbsolute);
  const shim = dirs.map((dir) => path.join(dir, 'cr.cmd')).find(fs.existsSync);
  const [, script] = (shim && ${SCRIPT_IN_SHIM}.exec(fs.readFileSync(shim, 'utf8'))) || [];
  return script && [path.resolve(shim, '..', script.replaceAll('\\\\', '/'))].find(fs.existsSync);
}

const cr = fs.existsSync(own) ? own : (inAnotherVersion() ?? behindCommand());
process.argv = [process.execPath, cr, ...${JSON.stringify(words)}];
if (cr) require(cr);
`;
}
