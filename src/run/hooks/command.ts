// How a hook reaches cr, from the user's settings and from the wrapper's plugin alike.
import fs from 'node:fs';
import path from 'node:path';
import { replaceFile } from '../../base/durable.ts';
import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent, namesIn, PRIVATE_DIR, removeTree } from '../../base/files.ts';
import { shellWord } from '../../base/text.ts';
import { DAY } from '../../base/units.ts';
import { callsIn, type HookCall, pluginFiles } from '../../claude/hooks.ts';
import { shortHash } from '../../claude/paths.ts';
import { readSettings, userSettingsFile } from '../../claude/settings.ts';
import { type Context, ownScript } from '../../session/context.ts';

const HOOK_WORDS = ['setup', 'on-hook'];
const SCRIPT_NAME = 'cr-on-hook.sh';
const PLUGIN_LIFE = 30 * DAY;

/** Given this input, a hook only prints the path of the cr that it reached. */
export const HOOK_PROBE = 'which cr';

export interface HookTarget {
  node: string;
  cr: string;
  /** For programs that start claude without the user's shell variables. */
  store?: string;
}

export const thisCopy = (): HookTarget => ({ node: process.execPath, cr: ownScript() });

/** `files` must be in `dir` for the call to work. */
export function hookCommand(
  target: HookTarget,
  dir: string,
  platform = process.platform,
): { call: HookCall; files: Record<string, string> } {
  const words = [...HOOK_WORDS, ...(target.store ? ['--store', target.store] : [])];
  // No one shell is sure to be there.
  if (platform === 'win32') return { call: { command: target.node, args: [target.cr, ...words] }, files: {} };
  // A hook that fails shows an error or blocks the prompt, which it must not do once cr is gone.
  const command = `/bin/sh ${shellWord(path.join(dir, SCRIPT_NAME))} 2>/dev/null || true`;
  return { call: { command }, files: { [SCRIPT_NAME]: hookScript(target, words.map(shellWord).join(' ')) } };
}

/** Also true of the longer commands that earlier versions wrote. */
export const callsCr = ({ command, args }: Partial<HookCall>): boolean =>
  new RegExp(`/${SCRIPT_NAME}| ${HOOK_WORDS.join(' ')} `).test(`${[command, args].flat().join(' ')} `);

export const installedHooks = ({ configDir }: Context): HookCall[] =>
  callsIn(readSettings(userSettingsFile(configDir))).filter(callsCr);

const hookScript = (
  { node, cr }: HookTarget,
  words: string,
): string => `# Hands a Claude Code hook to cr, which wrote this file.
node=${shellWord(node)}
cr=${shellWord(cr)}
[ -x "$node" ] && [ -f "$cr" ] && exec "$node" "$cr" ${words}

# An upgrade has removed one of those folders, so take another version's.
[ -f "$cr" ] || for other in ${anyVersionOf(cr)}; do [ -O "$other" ] && cr=$other; done
for other in ${anyVersionOf(node)}; do [ -O "$other" ] && set -- "$other" "$@"; done
for node in "$node" "$@" node; do
  case $("$node" --version) in v[2-9][0-9].*) exec "$node" "$cr" ${words} ;; esac
done
`;

/** A pattern for sh. Homebrew, nvm, fnm, Volta and pnpm all keep each version in a folder that is named for it. */
function anyVersionOf(file: string): string {
  const [, before, after] = /^(.*[/@]v?)\d[\d._]*(\/.*)$/s.exec(file) ?? [];
  return before && after ? `${shellWord(before)}*${shellWord(after)}` : shellWord(file);
}

/** Returns whether any was missing or different. */
export function writeFiles(dir: string, files: Record<string, string>): boolean {
  const outdated = Object.entries(files).filter(
    ([name, text]) => bestEffort(() => fs.readFileSync(path.join(dir, name), 'utf8')) !== text,
  );
  for (const [name, text] of outdated) {
    fs.mkdirSync(path.dirname(path.join(dir, name)), PRIVATE_DIR);
    replaceFile(path.join(dir, name), text);
  }
  return outdated.length > 0;
}

/** Each copy of cr has a plugin of its own, since several may be running. Returns its folder. */
export function ensurePlugin(stateDir: string): string {
  const filesFor = (dir: string): Record<string, string> => {
    const { call, files } = hookCommand(thisCopy(), dir);
    return { ...files, ...pluginFiles(call) };
  };
  const dir = path.join(stateDir, 'plugins', shortHash(JSON.stringify(filesFor(''))));
  writeFiles(dir, filesFor(dir));
  bestEffort(() => fs.utimesSync(dir, new Date(), new Date()));
  return dir;
}

/** Removes the plugins that no launch has used for a long time. */
export function clearOldPlugins(stateDir: string): void {
  bestEffort(() => {
    for (const name of namesIn(path.join(stateDir, 'plugins'))) {
      const dir = path.join(stateDir, 'plugins', name);
      if (Date.now() - (lstatIfPresent(dir)?.mtimeMs ?? 0) > PLUGIN_LIFE) removeTree(dir);
    }
  });
}
