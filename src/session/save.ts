import fs from 'node:fs';
import path from 'node:path';
import { messageOf } from '../base/errors.ts';
import { NO_ROOM } from '../base/space.ts';
import { assertTrusted, isTrustedFolder } from '../claude/folders.ts';
import { metadataOf, readMetadata, type SessionMetadata } from '../claude/metadata.ts';
import { SCRATCHPAD, slugOfFolder, tempRootOf } from '../claude/paths.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { type SaveRequest, type SaveResult, save } from '../snapshot/save/save.ts';
import type { Manifest } from '../store/manifest.ts';
import { SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';
import { clearFailure, recordFailure } from './failures.ts';
import { knownFolders } from './folders.ts';
import { thin } from './retention.ts';

export interface SessionSave extends Partial<Omit<SaveRequest, 'locate' | 'config'>> {
  cause: SaveRequest['cause'];
  /** Folders that claude itself named, or that the caller has already found. */
  homes?: string[];
  cwd?: string;
  /** Keeps what was read from the transcript between saves, also those that commit nothing. */
  memory?: { about?: SessionMetadata };
}

const SNAPSHOTS_BETWEEN_PRUNES = 10;

/** Saves every live folder of a session under its id. No deletion is recorded unless `believe` says so. */
export async function saveSession(context: Context, id: string, options: SessionSave): Promise<SaveResult> {
  if (context.savesNothing) return { manifest: undefined, committed: 0, skipped: [], problems: [], isLive: false };
  const sessionStore = new SessionStore(context.store, id);
  const { homes = [], memory = {} } = options;
  const locate = (parent: Manifest | undefined) => {
    for (const home of homes) assertTrusted(tempRootOf(home));
    const dirs = [...new Set([...homes, ...knownFolders(context, id, parent)])].filter(isTrustedFolder);
    const about = readMetadata(findTranscript(context.configDir, id), id, { ...metadataOf(parent), ...memory.about });
    memory.about = about;
    const own = dirs.find((dir) => fs.existsSync(path.join(dir, SCRATCHPAD))) ?? dirs.find((dir) => fs.existsSync(dir));
    const slug = metadataOf(parent).slug ?? (own && slugOfFolder(own).replace(/[^a-zA-Z0-9]/g, '-'));
    return {
      dirs,
      about: { ...about, slug: slug || undefined, project: metadataOf(parent).project ?? about.project ?? options.cwd },
    };
  };
  try {
    const result = await save(sessionStore, { believe: () => [], ...options, config: context.config, locate });
    if (!options.lookOnly) clearFailure(context, id);
    const { number = 0 } = result.manifest ?? {};
    const isShortOfRoom = result.committed > 0 && result.skipped.some(({ reason }) => reason === NO_ROOM);
    if (isShortOfRoom || number % SNAPSHOTS_BETWEEN_PRUNES < result.committed) {
      result.problems.push(...(await thin(context, sessionStore, options.signal)));
    }
    return result;
  } catch (error) {
    if (!options.lookOnly) recordFailure(context, id, messageOf(error));
    throw error;
  }
}
