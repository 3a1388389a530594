import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { readRegularFile } from '../base/files.ts';
import { isObject, type JsonObject, tryParseObject } from '../base/jsonc.ts';
import { decodeText } from '../base/text.ts';
import type { Env } from './paths.ts';

export const claudeConfigDir = (): string =>
  path.resolve(process.env.CLAUDE_CONFIG_DIR || path.join(os.homedir(), '.claude'));

export const userSettingsFile = (configDir: string): string => path.join(configDir, 'settings.json');

/** `source` is a file or, as `--settings` allows, JSON. Like claude, this ignores all of one that is not strict JSON. */
export function readSettings(source: string): JsonObject {
  const isInline = source.trim().startsWith('{');
  if (!isInline && !fs.existsSync(source)) return {};
  return bestEffort(() => tryParseObject(isInline ? source : decodeText(readRegularFile(source)))) ?? {};
}

/** The variables that the user's settings and `--settings` set. Project and local settings do not move the folder. */
export function settingsEnv(configDir: string, flagValue?: string): Env {
  const merged: Env = {};
  for (const source of [userSettingsFile(configDir), ...(flagValue ? [flagValue] : [])]) {
    const { env } = readSettings(source);
    for (const [name, value] of Object.entries(isObject(env) ? env : {}))
      if (typeof value === 'string') merged[name] = value;
  }
  return merged;
}
