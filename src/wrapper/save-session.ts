import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.ts';
import { NO_ROOM } from '../base/space.ts';
import { readAbout } from '../claude/about.ts';
import { assertTrusted, findHomes, isTrustedHome, looksLikeHome } from '../claude/folders.ts';
import { rootOfHome, SCRATCHPAD, slugOfHome } from '../claude/paths.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { type SaveRequest, type SaveResult, save } from '../snapshot/save.ts';
import type { About, Manifest } from '../store/manifest.ts';
import { Vault } from '../store/vault.ts';
import type { Context } from './context.ts';
import { clearFailure, recordFailure } from './failures.ts';
import { thin } from './housekeeping.ts';

export interface SessionSave extends Partial<Omit<SaveRequest, 'locate' | 'config'>> {
  cause: SaveRequest['cause'];
  /** Folders that claude itself named, or that the caller has already found. */
  homes?: string[];
  cwd?: string;
  /** Keeps what was read from the transcript between saves, also those that commit nothing. */
  memory?: { about?: About };
}

const SNAPSHOTS_BETWEEN_PRUNES = 10;

/** Saves every live folder of a session under its id. No deletion is recorded unless `believe` says so. */
export async function saveSession(context: Context, id: string, options: SessionSave): Promise<SaveResult> {
  if (context.savesNothing) return { manifest: undefined, committed: 0, skipped: [], problems: [], isLive: false };
  const vault = new Vault(context.store, id);
  const { homes = [], memory = {} } = options;
  const locate = (parent: Manifest | undefined) => {
    for (const home of homes) assertTrusted(rootOfHome(home));
    const dirs = [...new Set([...homes, ...knownHomes(context, id, parent)])].filter(isTrustedHome);
    const about = readAbout(findTranscript(context.configDir, id), id, { ...parent?.about, ...memory.about });
    memory.about = about;
    const own = dirs.find((dir) => fs.existsSync(path.join(dir, SCRATCHPAD))) ?? dirs.find((dir) => fs.existsSync(dir));
    const slug = parent?.about.slug ?? (own && slugOfHome(own).replace(/[^a-zA-Z0-9]/g, '-'));
    return {
      dirs,
      about: { ...about, slug: slug || undefined, project: parent?.about.project ?? about.project ?? options.cwd },
    };
  };
  try {
    const result = await save(vault, { believe: () => [], ...options, config: context.config, locate });
    if (!options.lookOnly) clearFailure(context, id);
    const { number = 0 } = result.manifest ?? {};
    const isShortOfRoom = result.committed > 0 && result.skipped.some(({ reason }) => reason === NO_ROOM);
    if (isShortOfRoom || number % SNAPSHOTS_BETWEEN_PRUNES < result.committed) {
      result.problems.push(...(await thin(context, vault, options.signal)));
    }
    return result;
  } catch (error) {
    if (!options.lookOnly) recordFailure(context, id, messageOf(error));
    throw error;
  }
}

/** The folders that a snapshot remembers and those on disk. A manifest can name only this session's own folders. */
export const knownHomes = (context: Context, id: string, manifest: Manifest | undefined): string[] => [
  ...new Set([
    ...(manifest?.homes ?? []).map(({ dir }) => dir).filter((dir) => looksLikeHome(dir, id)),
    ...findHomes(context.roots, id),
  ]),
];

/** The remembered folders that can be filled. A temp folder that is itself gone, such as an ended job's, is not made again. */
export const formerHomes = (id: string, manifest: Manifest): string[] =>
  manifest.homes
    .map(({ dir }) => dir)
    .filter((dir) => looksLikeHome(dir, id) && fs.existsSync(path.dirname(rootOfHome(dir))));

/** Under the session's own project, in today's temp root. */
export const ownHome = (context: Context, id: string, manifest: Manifest | undefined): string =>
  path.join(context.root, manifest?.about.slug ?? context.slug, id);
