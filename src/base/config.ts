import { CrError, isAbsence, messageOf } from './errors.ts';
import { brokenLinkTo, readRegularFile } from './files.ts';
import { type JsonObject, parseHandEdited } from './jsonc.ts';
import { decodeText } from './text.ts';
import { ERASING_AGE_FORM, GiB, parseErasingAge, parseSize } from './units.ts';

export interface Config {
  maxFileSize: number;
  maxSessionSize: number;
  maxEntries: number;
  /** Unset means 1 GiB or 5% of the volume, whichever is less. */
  minFreeSpace?: number;
  warnStoreSize: number;
  /** Unset means never. */
  forgetAfter?: number;
  exclude: string[];
  /** For each session. Unset means 256 MiB, or the size of its files if that is more. */
  maxHistorySize?: number;
  /** Unset means for as long as claude's own settings allow. While it is `unknown`, none is saved and none is erased. */
  keepConversations?: boolean | 'unknown';
  /** False leaves out the plugin that carries the hooks, for a policy against it that cr cannot see. */
  plugin?: boolean;
  /** A place that rclone can reach. */
  remote?: string;
}

export const DEFAULT_CONFIG: Config = {
  maxFileSize: 8 * GiB,
  maxSessionSize: 32 * GiB,
  maxEntries: 500_000,
  warnStoreSize: 10 * GiB,
  exclude: [],
};

/** Never fails: whatever is wrong is named in `problems`, and keeps its default unless that could erase or expose something. */
export async function loadConfig(file: string): Promise<{ config: Config; problems: string[] }> {
  const config = { ...DEFAULT_CONFIG };
  const problems: string[] = [];
  let written: JsonObject = {};
  let text = '';
  try {
    const link = brokenLinkTo(file);
    if (link) throw new CrError(`${link} is a link that leads nowhere`);
    text = decodeText(readRegularFile(file));
    written = await parseHandEdited(text, file);
  } catch (error) {
    if (!isAbsence(error)) problems.push(`${messageOf(error)}; all settings are ignored`);
  }
  for (const [key, value] of Object.entries(written)) {
    const known = Object.entries(SETTINGS).find(
      ([name]) => name.toLowerCase() === key.replace(/[\s_-]/g, '').toLowerCase(),
    );
    if (!known) {
      problems.push(`${file}: unknown setting "${key}"; the settings are ${Object.keys(SETTINGS).join(', ')}`);
    } else if (value !== null) {
      const [name, setting] = known;
      const parsed = setting.parse(value);
      if (parsed !== undefined) Object.assign(config, { [name]: parsed });
      else problems.push(`${file}: "${key}" is ${JSON.stringify(value)} but must be ${setting.form}; it is ignored`);
    }
  }
  // A file that was cut short or zeroed may have said anything.
  const isWhole = /\}[^\0]*$/.test(text);
  const mayMean = (word: RegExp): boolean => problems.length > 0 && (!isWhole || word.test(text));
  if (config.maxHistorySize === undefined && mayMean(/history/i)) {
    config.maxHistorySize = Number.POSITIVE_INFINITY;
    problems.push(`history has no size limit until ${file} is mended, since it may set maxHistorySize`);
  }
  if (config.keepConversations === undefined && mayMean(/conversation/i)) {
    config.keepConversations = 'unknown';
    problems.push(`no conversation is saved until ${file} is mended, since it may turn keepConversations off`);
  }
  return { config, problems };
}

interface Setting {
  form: string;
  parse(value: unknown): Config[keyof Config];
}

const scalar = (value: unknown): string => (typeof value === 'object' ? '' : String(value).trim());

const SIZE: Setting = { form: 'a size such as "2GB" or "500 MiB"', parse: (value) => parseSize(scalar(value)) };

const SWITCH: Setting = {
  form: 'true or false',
  parse: (value) => (/^(true|false)$/i.test(scalar(value)) ? /^t/i.test(scalar(value)) : undefined),
};

const SETTINGS: Record<keyof Config, Setting> = {
  maxFileSize: SIZE,
  maxSessionSize: SIZE,
  maxEntries: {
    form: 'a whole number such as 500000',
    parse: (value) =>
      /^[1-9]\d*([,_ ]\d{3})*$/.test(scalar(value)) ? Number(scalar(value).replace(/\D/g, '')) : undefined,
  },
  minFreeSpace: SIZE,
  warnStoreSize: SIZE,
  forgetAfter: { form: ERASING_AGE_FORM, parse: (value) => parseErasingAge(scalar(value)) || undefined },
  maxHistorySize: SIZE,
  keepConversations: SWITCH,
  plugin: SWITCH,
  remote: {
    form: 'an rclone remote such as "s3crypt:cr", or a folder',
    parse: (value) => (typeof value === 'string' && value.trim()) || undefined,
  },
  exclude: {
    form: 'a list of gitignore patterns such as ["node_modules/"]',
    parse(value) {
      const patterns = [value].flat();
      return patterns.every((item) => typeof item === 'string') ? patterns.map((item) => item.trim()) : undefined;
    },
  },
};
