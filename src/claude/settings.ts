import os from 'node:os';
import path from 'node:path';
import { readRegularFile } from '../base/files.ts';
import { isObject, type JsonObject, parseHandEdited } from '../base/jsonc.ts';
import { decodeText } from '../base/text.ts';
import type { Env } from './paths.ts';

export const claudeConfigDir = (): string =>
  path.resolve(process.env.CLAUDE_CONFIG_DIR || path.join(os.homedir(), '.claude'));

export const userSettingsFile = (configDir: string): string => path.join(configDir, 'settings.json');

/** `source` is a file or, as `--settings` allows, JSON. What cannot be read counts as empty. */
export async function readSettings(source: string): Promise<JsonObject> {
  try {
    return await parseHandEdited(source.trim().startsWith('{') ? source : decodeText(readRegularFile(source)), source);
  } catch {
    return {};
  }
}

/** The variables that the user's settings and `--settings` set. Project and local settings do not move the folder. */
export async function settingsEnv(configDir: string, flagValue?: string): Promise<Env> {
  const merged: Env = {};
  for (const source of [userSettingsFile(configDir), ...(flagValue ? [flagValue] : [])]) {
    const { env } = await readSettings(source);
    for (const [name, value] of Object.entries(isObject(env) ? env : {}))
      if (typeof value === 'string') merged[name] = value;
  }
  return merged;
}
