// How hooks are declared, in settings and in a plugin.
import { isObject, type JsonObject } from '../base/jsonc.ts';

export const PLUGIN_DIRS = 'CLAUDE_CODE_PLUGIN_DIRS';

/** Claude runs `command` in a shell, unless `args` is there. */
export interface HookCall {
  command: string;
  args?: string[];
}

export interface HookGroup {
  matcher?: string;
  hooks: (HookCall & { type: 'command'; if?: string; timeout: number })[];
}

/** By event. Claude waits for each of them. */
export function hookGroups(call: HookCall): Record<string, HookGroup> {
  const handler = { type: 'command', ...call, timeout: 600 } as const;
  return {
    SessionStart: { hooks: [handler] },
    UserPromptSubmit: { hooks: [handler] },
    // Claude tests `if` itself, so no other read costs a process.
    PreToolUse: { matcher: 'Read', hooks: [{ ...handler, if: 'Read(//**/tasks/a*.output)' }] },
  };
}

/** The command hooks in a settings file, whoever wrote them. */
export const callsIn = ({ hooks }: JsonObject): HookCall[] =>
  Object.values(isObject(hooks) ? hooks : {})
    .flat()
    .flatMap((group) => (isObject(group) ? group.hooks : []))
    .filter((handler): handler is HookCall => isObject(handler) && typeof handler.command === 'string');

/** A plugin loads hooks and a skill without touching claude's arguments or the user's settings. By path in its folder. */
export function pluginFiles(call: HookCall, skills: Record<string, string>): Record<string, string> {
  const hooks = Object.fromEntries(Object.entries(hookGroups(call)).map(([event, group]) => [event, [group]]));
  return {
    '.claude-plugin/plugin.json': '{"name":"cr"}',
    'hooks/hooks.json': JSON.stringify({ hooks }),
    ...Object.fromEntries(Object.entries(skills).map(([name, text]) => [`skills/${name}/SKILL.md`, text])),
  };
}
