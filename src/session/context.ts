import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { type Config, loadConfig } from '../base/config.ts';
import { bestEffort, reasonOf } from '../base/errors.ts';
import { nearestExisting, realPath } from '../base/files.ts';
import type { JsonObject } from '../base/jsonc.ts';
import { type Folders, isInside, ownFolders } from '../base/places.ts';
import type { Args } from '../claude/args.ts';
import { type Env, type Host, slugOf, tempBases, tempRoots } from '../claude/paths.ts';
import { claudeConfigDir, envOf, managedSettings, settingsEnv } from '../claude/settings.ts';
import { liveFolderIn } from '../claude/temp-folders.ts';

/** Where things are today, for this user in this directory. */
export interface Context extends Folders {
  config: Config;
  configDir: string;
  /** The environment as claude sees it, with the `env` of its settings laid over it. */
  env: Env;
  /** What an organisation's managed settings say. */
  managed: JsonObject;
  cwd: string;
  slug: string;
  /** The temp root that claude writes to, and all that are looked in. */
  root: string;
  roots: string[];
  /** What is wrong with the user's set-up. None of it stops a command. */
  warnings: string[];
  /** Set under `--no-session-persistence`. */
  savesNothing?: boolean;
}

/** `args` are claude's, for a context in which it is about to run. */
export async function loadContext(args: Partial<Args> = {}): Promise<Context> {
  const folders = ownFolders();
  const configDir = claudeConfigDir();
  const { config, problems: warnings } = await loadConfig(folders.configFile);
  config.remote = process.env.CR_REMOTE?.trim() || config.remote;
  // rclone would take it for a folder in whatever project is open.
  if (config.remote && !/[:/\\]/.test(config.remote)) {
    warnings.push(`the remote "${config.remote}" is not used; end an rclone remote with ":", or give a folder's path`);
    config.remote = undefined;
  }
  const cwd = realPath(bestEffort(() => process.cwd()) ?? os.homedir());
  const managed = managedSettings(configDir);
  const env = { ...process.env, ...settingsEnv(configDir, args.settings, args.settingSources), ...envOf(managed) };
  const host: Host = { platform: process.platform, env, cwd, uid: process.getuid?.() ?? 0, realPath };
  const roots = tempRoots(host);

  // CLAUDE_CODE_TMPDIR is usually set to somewhere durable, so only claude's own root in it is at risk.
  const systemTemp = tempBases({ ...host, env: { ...env, CLAUDE_CODE_TMPDIR: '' } });
  const store = realPath(folders.store);
  const risky = [...roots, ...systemTemp, ...tempBases(host).filter((base) => !isInside(os.homedir(), base))].find(
    (dir) => isInside(store, dir),
  );
  if (risky)
    warnings.push(
      `the store ${folders.store} is inside the temp folder ${risky} and will be erased with it; set CR_STORE to a durable folder`,
    );
  const root = roots[0] as string;
  return { ...folders, config, configDir, env, managed, cwd, slug: slugOf(cwd), root, roots, warnings };
}

export function storeObstacle(store: string): string | undefined {
  try {
    fs.accessSync(`${nearestExisting(store)}${path.sep}.`, fs.constants.W_OK);
    return undefined;
  } catch (error) {
    return `the store ${store} cannot be written (${reasonOf(error)})`;
  }
}

export const liveFolderFor = (context: Context, id: string, cwd = context.cwd): string =>
  liveFolderIn(context.root, slugOf(realPath(cwd)), id);

export const runsDirOf = (context: Folders): string => path.join(context.state, 'runs');

export const ownScript = (): string => realPath(process.argv[1] ?? '');
