// How a hook reaches cr, from the user's settings and from the wrapper's plugin alike.

import fs from 'node:fs';
import path from 'node:path';
import { clock } from '../../base/clock.ts';
import { replaceFile } from '../../base/durable.ts';
import { bestEffort } from '../../base/errors.ts';
import { lstatIfPresent, namesIn, PRIVATE_DIR, removeTree } from '../../base/files.ts';
import { shellWord } from '../../base/text.ts';
import { DAY } from '../../base/units.ts';
import { callsIn, type HookCall, pluginFiles } from '../../claude/hooks.ts';
import { shortHash } from '../../claude/paths.ts';
import { readSettings, userSettingsFile } from '../../claude/settings.ts';
import { type Context, ownScript } from '../../session/context.ts';
import { type HookTarget, nodeScript, shScript } from './script.ts';
import { SKILLS } from './skill.ts';

const HOOK_WORDS = ['setup', 'on-hook'];
const SCRIPT_NAME = 'cr-on-hook';
const PLUGIN_LIFE = 30 * DAY;

/** Given this input, a hook only prints the path of the cr that it reached. */
export const HOOK_PROBE = 'which cr';

/** `files` must be in `dir` for the call to work. */
export function hookCommand(
  target: HookTarget,
  dir: string,
  platform = process.platform,
): { call: HookCall; files: Record<string, string> } {
  const words = [...HOOK_WORDS, ...(target.store ? ['--store', target.store] : [])];
  const script = scriptIn(dir, platform);
  const name = path.basename(script);
  // No one shell is sure to be there.
  if (platform === 'win32')
    return { call: { command: target.node, args: [script] }, files: { [name]: nodeScript(target, words) } };
  // A hook that fails shows an error or blocks the prompt, which it must not do once cr is gone.
  const command = `/bin/sh ${shellWord(script)} 2>/dev/null || true`;
  return { call: { command }, files: { [name]: shScript(target, words) } };
}

/** Also true of the longer commands that earlier versions wrote. */
export const callsCr = ({ command, args }: Partial<HookCall>): boolean =>
  new RegExp(`[/\\\\]${SCRIPT_NAME}\\.(sh|cjs)| ${HOOK_WORDS.join(' ')} `).test(`${[command, args].flat().join(' ')} `);

export const installedHooks = ({ configDir }: Context): HookCall[] =>
  callsIn(readSettings(userSettingsFile(configDir))).filter(callsCr);

/** The script that the hooks in the user's settings run. */
export const scriptIn = (dir: string, platform = process.platform): string =>
  path.join(dir, `${SCRIPT_NAME}.${platform === 'win32' ? 'cjs' : 'sh'}`);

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
    const { call, files } = hookCommand({ node: process.execPath, cr: ownScript() }, dir);
    return { ...files, ...pluginFiles(call, SKILLS) };
  };
  const dir = path.join(stateDir, 'plugins', shortHash(JSON.stringify(filesFor(''))));
  writeFiles(dir, filesFor(dir));
  bestEffort(() => fs.utimesSync(dir, new Date(clock.now()), new Date(clock.now())));
  return dir;
}

/** Removes the plugins that no launch has used for a long time. */
export function clearOldPlugins(stateDir: string): void {
  bestEffort(() => {
    for (const name of namesIn(path.join(stateDir, 'plugins'))) {
      const dir = path.join(stateDir, 'plugins', name);
      if (clock.now() - (lstatIfPresent(dir)?.mtimeMs ?? 0) > PLUGIN_LIFE) removeTree(dir);
    }
  });
}
