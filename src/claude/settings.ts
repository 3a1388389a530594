import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { readableNamesIn, readRegularFile } from '../base/files.ts';
import { isObject, type JsonObject, tryParseObject } from '../base/jsonc.ts';
import { outputOf } from '../base/processes.ts';
import { isCount } from '../base/shape.ts';
import { decodeText } from '../base/text.ts';
import type { Env } from './paths.ts';

const MANAGED_FOLDERS: Partial<Record<NodeJS.Platform, string>> = {
  darwin: '/Library/Application Support/ClaudeCode',
  win32: 'C:\\Program Files\\ClaudeCode',
};
const MANAGED_PROFILES = '/Library/Managed Preferences';
const PROFILE_NAME = 'com.anthropic.claudecode.plist';

export const claudeConfigDir = (): string =>
  path.resolve(process.env.CLAUDE_CONFIG_DIR || path.join(os.homedir(), '.claude'));

export const userSettingsFile = (configDir: string): string => path.join(configDir, 'settings.json');

/** The later one wins. */
export const projectSettingsFiles = (project: string): string[] =>
  ['settings.json', 'settings.local.json'].map((name) => path.join(project, '.claude', name));

/** `source` is a file or, as `--settings` allows, JSON. Undefined if it is there, and is unreadable or not strict JSON. */
function parseSettings(source: string): JsonObject | undefined {
  const isInline = source.trim().startsWith('{');
  if (!isInline && !fs.existsSync(source)) return {};
  return bestEffort(() => tryParseObject(isInline ? source : decodeAsClaude(readRegularFile(source)).trim() || '{}'));
}

/** Claude knows the byte order marks of UTF-8 and UTF-16LE, and not that of UTF-16BE. */
const decodeAsClaude = (bytes: Buffer): string => (bytes[0] === 0xfe ? bytes.toString() : decodeText(bytes));

/** What is written there, whether or not claude accepts it. */
export const readSettings = (source: string): JsonObject => parseSettings(source) ?? {};

/** Like claude, this ignores all of a file for one bad value. */
export function acceptedSettings(source: string): JsonObject {
  const settings = readSettings(source);
  return rejectedValueIn(settings) ? {} : settings;
}

const isDays = (value: unknown): value is number => isCount(value) && value !== 0;
const isSwitch = (value: unknown): boolean => typeof value === 'boolean';

/** The values that claude has been seen to reject. Its schema has many more. */
const FORMS: [key: string, form: string, fits: (value: unknown) => boolean][] = [
  ['cleanupPeriodDays', 'a whole number from 1, without quotes', isDays],
  ['model', 'a name in quotes', (value) => typeof value === 'string'],
  ['disableAllHooks', 'true or false, without quotes', isSwitch],
  ['includeCoAuthoredBy', 'true or false, without quotes', isSwitch],
  ['statusLine', 'an object', isObject],
  ['permissions.allow', 'a list', Array.isArray],
];

/** A known reason for claude to ignore a whole settings file. */
export function whyIgnored(file: string): string | undefined {
  const settings = parseSettings(file);
  return settings ? rejectedValueIn(settings) : 'it cannot be read as strict JSON, with no comment or trailing comma';
}

/** Such as `"model" is 5 but must be …`. */
export function rejectedValueIn(settings: JsonObject): string | undefined {
  for (const [key, form, fits] of FORMS) {
    const value = key
      .split('.')
      .reduce<unknown>((outer, name) => (isObject(outer) ? outer[name] : undefined), settings);
    if (value !== undefined && !fits(value)) return `"${key}" is ${JSON.stringify(value)} but must be ${form}`;
  }
  return undefined;
}

/** Undefined if no clean-up period is set, and `unknown` if there is one that claude would not use. */
export function cleanupDaysIn({ cleanupPeriodDays: days }: JsonObject): number | 'unknown' | undefined {
  return days === undefined || isDays(days) ? days : 'unknown';
}

/** A policy that cannot be read may hold any period, so no other may be used in its place. */
const UNREADABLE_POLICY = { cleanupPeriodDays: 'unknown' };

/** An organisation's policy, as far as it lies in files. The Windows registry is not read. */
export function managedSettings(configDir: string): JsonObject {
  const folders = [
    MANAGED_FOLDERS[process.platform] ?? '/etc/claude-code',
    process.env.CLAUDE_CODE_MANAGED_SETTINGS_PATH ?? '',
  ];
  const files = folders.filter(fs.existsSync).flatMap(managedFilesIn).map(parseSettings);
  const sources = [
    // Claude's copy of what the organisation's server last sent.
    [parseSettings(path.join(configDir, 'remote-settings.json'))],
    managedProfiles().slice(0, 1).map(parseProfile),
    files,
  ];
  const policies = sources.map((parts) => merged(parts.map((part) => part ?? {})));
  const first = policies.findIndex((policy) => Object.keys(policy).length > 0);
  const isFirstAlone = first >= 0 && policies[first]?.managedSourcesBehavior !== 'merge';
  const end = isFirstAlone ? first + 1 : sources.length;
  return {
    ...merged(policies.slice(0, end).reverse()),
    ...(sources.slice(0, end).flat().includes(undefined) && UNREADABLE_POLICY),
    // Claude may not use its copy of the server's, and a wrong guess about this one would stop the launch.
    ...(policies.some(forbidsPlugins) && { disableSideloadFlags: true }),
  };
}

/** The later one wins, for each key and for each variable. */
function merged(layers: JsonObject[]): JsonObject {
  const env = Object.assign({}, ...layers.map(envOf));
  return Object.assign({}, ...layers, Object.keys(env).length > 0 && { env });
}

/** What a Mac's device management has installed: the user's profile comes before the device's. */
function managedProfiles(): string[] {
  if (process.platform !== 'darwin' || !fs.existsSync(MANAGED_PROFILES)) return [];
  const user = os.userInfo().username;
  return [user, ''].map((folder) => path.join(MANAGED_PROFILES, folder, PROFILE_NAME)).filter(fs.existsSync);
}

const parseProfile = (file: string): JsonObject | undefined =>
  tryParseObject(outputOf('plutil', ['-convert', 'json', '-o', '-', file]));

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
    ...(readsUsers && envOf(acceptedSettings(userSettingsFile(configDir)))),
    ...(flagValue && envOf(acceptedSettings(flagValue))),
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
  const layers = [...[userSettingsFile(configDir), ...projectSettingsFiles(project)].map(acceptedSettings), managed];
  return (
    layers
      .map(({ sandbox }) => (isObject(sandbox) ? sandbox.enabled : undefined))
      .findLast((on) => on !== undefined) === true
  );
}
