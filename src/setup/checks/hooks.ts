import childProcess from 'node:child_process';
import { SECOND } from '../../base/units.ts';
import type { HookCall } from '../../claude/hooks.ts';
import { forbidsPlugins, userSettingsFile, whyIgnored } from '../../claude/settings.ts';
import { listTranscripts } from '../../claude/transcripts.ts';
import { HOOK_PROBE, installedHooks } from '../../run/hooks/command.ts';
import { type Context, ownScript } from '../../session/context.ts';
import { hooksObstacle } from '../hooks-obstacle.ts';
import { describeMissed, missedSessions } from '../missed-sessions.ts';
import type { Finding } from './finding.ts';

const name = 'hooks';

const WHY_MISSED =
  '`claude doctor` names a value that makes claude ignore its settings file. No hooks run under --bare, or in a program that leaves your settings out. `cr save --all` saves those sessions, and `cr setup hooks` starts this count again.';

export function hookFindings(context: Context): Finding[] {
  const obstacle = hooksObstacle(context);
  const file = userSettingsFile(context.configDir);
  if (whyIgnored(file))
    return [{ name, detail: `${obstacle}, so no hook there runs`, fix: `Correct that in ${file}.` }];
  if (obstacle)
    return [
      { name, detail: `${obstacle}, so only runs through cr are protected, and the agent is not told of restores` },
    ];
  const calls = installedHooks(context);
  if (calls.length > 0) return [installedFinding(context, calls, file)];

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

function installedFinding(context: Context, calls: HookCall[], file: string): Finding {
  if (!reachThisCopy(calls)) {
    const detail = `those in ${file} are incomplete, cannot find Node, or name another copy of cr`;
    return { name, detail, fix: 'Run `cr setup hooks` again.' };
  }
  const missed = missedSessions(context, listTranscripts(context.configDir));
  if (missed.length > 0) return { name, detail: describeMissed(missed), fix: WHY_MISSED };
  return { name, detail: `installed in ${file}, and they work` };
}

function reachThisCopy(calls: HookCall[]): boolean {
  const distinct = new Map(calls.map((call) => [JSON.stringify([call.command, call.args]), call]));
  return calls.length >= 2 && [...distinct.values()].every((call) => copyReachedBy(call) === ownScript());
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
