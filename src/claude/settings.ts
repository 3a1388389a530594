import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { readableNamesIn, readRegularFile } from '../base/files.ts';
import { isObject, type JsonObject, tryParseObject } from '../base/jsonc.ts';
import { outputOf } from '../base/processes.ts';
import { decodeText } from '../base/text.ts';
import type { Env } from './paths.ts';

const MANAGED_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/Library/Application Support/ClaudeCode',
  win32: 'C:\\Program Files\\ClaudeCode',
};
const MANAGED_PROFILE = '/Library/Managed Preferences/com.anthropic.claudecode.plist';

export const claudeConfigDir = (): string =>
  path.resolve(process.env.CLAUDE_CONFIG_DIR || path.join(os.homedir(), '.claude'));

export const userSettingsFile = (configDir: string): string => path.join(configDir, 'settings.json');

/** The later one wins. */
export const projectSettingsFiles = (project: string): string[] =>
  ['settings.json', 'settings.local.json'].map((name) => path.join(project, '.claude', name));

/** `source` is a file or, as `--settings` allows, JSON. Like claude, this ignores all of one that is not strict JSON. */
export function readSettings(source: string): JsonObject {
  const isInline = source.trim().startsWith('{');
  if (!isInline && !fs.existsSync(source)) return {};
  return bestEffort(() => tryParseObject(isInline ? source : decodeText(readRegularFile(source)))) ?? {};
}

/** An organisation's policy, as far as it lies in files. The Windows registry is not read. */
export function managedSettings(configDir: string): JsonObject {
  const folders = [
    MANAGED_FOLDERS[process.platform] ?? '/etc/claude-code',
    process.env.CLAUDE_CODE_MANAGED_SETTINGS_PATH ?? '',
  ];
  const layers = [
    ...folders.filter(fs.existsSync).flatMap(managedFilesIn).map(readSettings),
    fs.existsSync(MANAGED_PROFILE)
      ? (tryParseObject(outputOf('plutil', ['-convert', 'json', '-o', '-', MANAGED_PROFILE])) ?? {})
      : {},
    // Claude's copy of what the organisation's server last sent.
    readSettings(path.join(configDir, 'remote-settings.json')),
  ];
  // Which layer wins is claude's affair, and a wrong guess about this one would stop the launch.
  const ban = layers.some(forbidsPlugins) && { disableSideloadFlags: true };
  return Object.assign({}, ...layers, ban, { env: Object.assign({}, ...layers.map(envOf)) });
}

function managedFilesIn(folder: string): string[] {
  const dropIns = path.join(folder, 'managed-settings.d');
  const names = readableNamesIn(dropIns).filter((name) => /^[^.].*\.json$/.test(name));
  return [path.join(folder, 'managed-settings.json'), ...names.sort().map((name) => path.join(dropIns, name))];
}

export const envOf = ({ env }: JsonObject): Env =>
  Object.fromEntries(Object.entries(isObject(env) ? env : {}).filter(([, value]) => typeof value === 'string')) as Env;

/**
 * The variables that the user's settings and `--settings` set. Project and local settings do not move the folder.
 * `sources` is the value of `--setting-sources`.
 */
export function settingsEnv(configDir: string, flagValue?: string, sources = 'user'): Env {
  const readsUsers = sources.split(',').some((source) => source.trim() === 'user');
  return {
    ...(readsUsers && envOf(readSettings(userSettingsFile(configDir)))),
    ...(flagValue && envOf(readSettings(flagValue))),
  };
}

/** Claude refuses to start if it is handed a plugin under this policy. */
export const forbidsPlugins = (managed: JsonObject): boolean => Boolean(managed.disableSideloadFlags);

export const disablesHooks = (settings: JsonObject): boolean => Boolean(settings.disableAllHooks);

/** The managed setting that keeps the hooks in the user's settings from running, if there is one. */
export function policyAgainstHooks(managed: JsonObject): string | undefined {
  const onlyPlugins = managed.strictPluginOnlyCustomization;
  if (onlyPlugins === true || (Array.isArray(onlyPlugins) && onlyPlugins.includes('hooks')))
    return 'strictPluginOnlyCustomization';
  return ['allowManagedHooksOnly', 'disableAllHooks'].find((name) => managed[name]);
}

/** In sandbox mode the model is told to use `$TMPDIR`, which is the temp root itself and so no session's folder. */
export function usesSandbox(configDir: string, project: string, managed: JsonObject): boolean {
  const layers = [...[userSettingsFile(configDir), ...projectSettingsFiles(project)].map(readSettings), managed];
  return (
    layers
      .map(({ sandbox }) => (isObject(sandbox) ? sandbox.enabled : undefined))
      .findLast((on) => on !== undefined) === true
  );
}
