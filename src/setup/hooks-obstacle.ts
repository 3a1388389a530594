import {
  acceptedSettings,
  disablesHooks,
  policyAgainstHooks,
  projectSettingsFiles,
  readSettings,
  userSettingsFile,
  whyIgnored,
} from '../claude/settings.ts';
import type { Context } from '../session/context.ts';

/** What keeps the hooks in the user's settings from running, if anything does. */
export function hooksObstacle({ managed, configDir, cwd }: Context): string | undefined {
  const policy = policyAgainstHooks(managed);
  if (policy) return `your organisation's policy sets ${policy}`;
  const file = userSettingsFile(configDir);
  const fault = whyIgnored(file);
  if (fault) return `claude ignores all of its settings.json while ${fault}`;
  if (disablesHooks(readSettings(file))) return 'disableAllHooks is set';
  const inProject = Object.assign({}, ...projectSettingsFiles(cwd).map(acceptedSettings));
  return disablesHooks(inProject) ? "disableAllHooks is set in this project's settings" : undefined;
}
