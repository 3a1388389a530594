import childProcess from 'node:child_process';
import { SECOND } from '../../base/units.ts';
import type { HookCall } from '../../claude/hooks.ts';
import { forbidsPlugins, userSettingsFile } from '../../claude/settings.ts';
import { HOOK_PROBE, installedHooks } from '../../run/hooks/command.ts';
import { type Context, ownScript } from '../../session/context.ts';
import { hooksObstacle } from '../install-hooks.ts';
import type { Finding } from './finding.ts';

const name = 'hooks';

export function hookFindings(context: Context): Finding[] {
  const obstacle = hooksObstacle(context);
  if (obstacle)
    return [
      { name, detail: `${obstacle}, so only runs through cr are protected, and the agent is not told of restores` },
    ];
  const calls = installedHooks(context);
  if (calls.length > 0) return [installedFinding(calls, userSettingsFile(context.configDir))];

  const noPlugin = forbidsPlugins(context.managed)
    ? "your organisation's policy forbids cr's plugin"
    : context.config.plugin === false && 'the plugin setting is false';
  return [
    { name, detail: 'not installed, so only runs through cr are protected; `cr setup hooks` covers the rest' },
    ...(noPlugin
      ? [{ name, detail: `${noPlugin}, so the agent is told of restores only after \`cr setup hooks\`` }]
      : []),
  ];
}

function installedFinding(calls: HookCall[], file: string): Finding {
  const distinct = new Map(calls.map((call) => [JSON.stringify([call.command, call.args]), call]));
  if (calls.length >= 2 && [...distinct.values()].every((call) => copyReachedBy(call) === ownScript()))
    return { name, detail: `installed in ${file}, and they work` };
  return {
    name,
    detail: `those in ${file} are incomplete, cannot find Node, or name another copy of cr`,
    fix: 'Run `cr setup hooks` again.',
  };
}

/** Runs a hook as a desktop app would, without the PATH of the user's shell. */
function copyReachedBy({ command, args }: HookCall): string {
  const { stdout } = childProcess.spawnSync(command, args ?? [], {
    shell: !args,
    input: HOOK_PROBE,
    env: { ...process.env, PATH: '/usr/bin:/bin' },
    encoding: 'utf8',
    timeout: 10 * SECOND,
    windowsHide: true,
  });
  return stdout ?? '';
}
