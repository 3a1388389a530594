import fs from 'node:fs';
import path from 'node:path';
import { replaceFile } from '../base/durable.ts';
import { bestEffort } from '../base/errors.ts';
import { PRIVATE_DIR } from '../base/files.ts';
import { shellWord } from '../base/text.ts';
import { shortHash } from './paths.ts';

export const HOOK_WORDS = 'setup on-hook';
export const PLUGIN_DIRS = 'CLAUDE_CODE_PLUGIN_DIRS';

export interface HookTarget {
  node: string;
  script: string;
  /** The prompt hook starts Node only when the links in this folder say that it has something to do. */
  runsDir: string;
  /** For programs that start claude without the user's shell variables. */
  store?: string;
}

export type HookGroup = { hooks: { type: 'command'; command: string; timeout: number }[] };

/** Absolute paths make the commands work with a bare PATH, and they succeed in silence once cr is gone. */
export function hookGroups({ node, script, runsDir, store }: HookTarget): Record<string, HookGroup> {
  const variables = store ? `test -n "$CR_STORE" || export CR_STORE=${word(store)}; ` : '';
  const run = variables + hookCall(node, script);
  const group = (command: string): HookGroup => ({ hooks: [{ type: 'command', command, timeout: 600 }] });
  return {
    SessionStart: group(run),
    UserPromptSubmit: group(`c=${word(runsDir)}/$CLAUDE_PID; ${IS_CALM} && exit 0; ${run}`),
  };
}

/** An upgrade of Node can remove its versioned path and leave cr installed. */
export const hookCall = (node: string, script: string): string =>
  `n=${word(node)}; test -x "$n" || n=node; test -f ${word(script)} && "$n" ${word(script)} ${HOOK_WORDS} 2>/dev/null; exit 0`;

const IS_CALM = 'test -e "$c.calm" && { read p _ <"$c.host"; kill -0 "$p"; } 2>/dev/null';

/** On Windows, hooks run in Git Bash. */
const word = (file: string): string => shellWord(file.replaceAll(path.sep, '/'));

/** A plugin loads hooks without touching claude's arguments or the user's settings. Returns its folder. */
export function ensurePlugin(stateDir: string, target: HookTarget): string {
  const hooks = Object.fromEntries(Object.entries(hookGroups(target)).map(([event, group]) => [event, [group]]));
  const text = JSON.stringify({ hooks });
  const dir = path.join(stateDir, 'plugins', shortHash(text));
  const files = { '.claude-plugin/plugin.json': '{"name":"cr-scratchpad"}', 'hooks/hooks.json': text };
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(dir, name);
    if (bestEffort(() => fs.readFileSync(file, 'utf8')) === content) continue;
    fs.mkdirSync(path.dirname(file), PRIVATE_DIR);
    replaceFile(file, content);
  }
  return dir;
}
