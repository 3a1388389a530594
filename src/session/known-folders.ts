import fs from 'node:fs';
import path from 'node:path';
import { metadataOf } from '../claude/metadata.ts';
import { tempRootOf } from '../claude/paths.ts';
import { findLiveFolders, liveFolderIn, looksLikeLiveFolder } from '../claude/temp-folders.ts';
import type { Manifest } from '../store/manifest.ts';
import type { Context } from './context.ts';

/** The folders that a snapshot remembers and those on disk. A manifest can name only this session's own folders. */
export const knownFolders = (context: Context, id: string, manifest: Manifest | undefined): string[] => [
  ...new Set([
    ...(manifest?.homes ?? []).map(({ dir }) => dir).filter((dir) => looksLikeLiveFolder(dir, id)),
    ...findLiveFolders(context.roots, id),
  ]),
];

const LATEST_REFILLED = 3;

/**
 * The remembered folders that the conversation is likely to name: the first and the latest few. A temp folder that is
 * itself gone, such as an ended job's, is not made again.
 */
export function refillableFolders(id: string, manifest: Manifest): string[] {
  const dirs = manifest.homes
    .map(({ dir }) => dir)
    .filter((dir) => looksLikeLiveFolder(dir, id) && fs.existsSync(path.dirname(tempRootOf(dir))));
  return [...dirs.slice(0, 1), ...dirs.slice(1).slice(-LATEST_REFILLED)];
}

/** Under the session's own project, in today's temp root. */
export const defaultFolder = (context: Context, id: string, manifest: Manifest | undefined): string =>
  liveFolderIn(context.root, metadataOf(manifest).slug ?? context.slug, id);
