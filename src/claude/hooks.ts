import fs from 'node:fs';
import path from 'node:path';
import { replaceFile } from '../base/durable.ts';
import { bestEffort } from '../base/errors.ts';
import { PRIVATE_DIR } from '../base/files.ts';
import { shellWord } from '../base/text.ts';
import { shortHash } from './paths.ts';

export const HOOK_WORDS = 'setup on-hook';
export const PLUGIN_DIRS = 'CLAUDE_CODE_PLUGIN_DIRS';

/** The wrapper tells its hooks of its run's folder through this variable. */
export const RUN_VARIABLE = 'CR_RUN';

export const inboxName = (claudePid: number | string): string => `inbox-${claudePid}`;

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
    SessionStart: group(`${HAND_OVER}; printf %s "$i" | { ${run}; }; exit 0`),
    UserPromptSubmit: group(`c=${word(runsDir)}/$CLAUDE_PID; { test -s ${INBOX} || ${IS_CALM}; } && exit 0; ${run}`),
  };
}

/** An upgrade of Node can remove its versioned path and leave cr installed. */
export const hookCall = (node: string, script: string): string =>
  `n=${word(node)}; test -x "$n" || n=node; test -f ${word(script)} && "$n" ${word(script)} ${HOOK_WORDS} 2>/dev/null; exit 0`;

// Starting Node costs more than all else that cr adds to a run, so the shell deals with the two usual cases.
// A new session has nothing to restore: its input is left for the wrapper, and until that is read, nothing can be amiss.
const INBOX = `"$${RUN_VARIABLE}/${inboxName('$CLAUDE_PID')}"`;
const HAND_OVER = `i=; while IFS= read -r l || test -n "$l"; do i=$i$l; l=; done; case $i in *'"source":"startup"'*) test -f ${INBOX} && printf %s "$i" >${INBOX} && exit 0; esac`;
const IS_CALM = '{ test -e "$c.calm" && { read p _ <"$c.host"; kill -0 "$p"; } 2>/dev/null; }';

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
