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

/** The remembered folders that can be filled. A temp folder that is itself gone, such as an ended job's, is not made again. */
export const refillableFolders = (id: string, manifest: Manifest): string[] =>
  manifest.homes
    .map(({ dir }) => dir)
    .filter((dir) => looksLikeLiveFolder(dir, id) && fs.existsSync(path.dirname(tempRootOf(dir))));

/** Under the session's own project, in today's temp root. */
export const defaultFolder = (context: Context, id: string, manifest: Manifest | undefined): string =>
  liveFolderIn(context.root, metadataOf(manifest).slug ?? context.slug, id);
