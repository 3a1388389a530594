import path from 'node:path';
import type { Omission } from '../base/errors.ts';
import { lstatIfPresent } from '../base/files.ts';
import { metadataOf, readMetadata, slugFromTranscript } from '../claude/metadata.ts';
import { replay } from '../claude/replay.ts';
import { findLiveFolders } from '../claude/temp-folders.ts';
import { findTranscript } from '../claude/transcripts.ts';
import { supersede } from '../snapshot/save/commit/reconcile.ts';
import { amend } from '../store/amend.ts';
import type { Entry } from '../store/entry.ts';
import { History } from '../store/history.ts';
import { readManifests } from '../store/manifest.ts';
import { storeOf } from '../store/session-store.ts';
import type { Context } from './context.ts';

export interface Salvage {
  transcript: string;
  files: { path: string; content: Buffer; time: number }[];
  skipped: Omission[];
  skippedLines: number;
}

/** The scratchpad files that only the transcript has. Undefined without a transcript. */
export async function findSalvage(context: Context, id: string): Promise<Salvage | undefined> {
  const transcript = findTranscript(context.configDir, id);
  if (!transcript) return undefined;
  const sessionStore = storeOf(context, id);
  const stored = new Set<string>();
  for await (const { entries } of new History(sessionStore).allEntries(readManifests(sessionStore)))
    for (const entry of entries) stored.add(entry.path);
  const folders = findLiveFolders(context.roots, id);
  const isLost = (file: string): boolean =>
    !stored.has(file) && !folders.some((folder) => lstatIfPresent(path.join(folder, file)));
  const { files, unrebuilt, skippedLines } = replay(transcript, id, isLost);
  return {
    transcript,
    files: [...files].map(([file, { content, time }]) => ({ path: file, content: Buffer.from(content), time })),
    skipped: [...unrebuilt].map(([file, reason]) => ({ path: file, reason })),
    skippedLines,
  };
}

/** Returns the number of the new snapshot. */
export async function storeSalvage(
  context: Context,
  id: string,
  { transcript, files }: Salvage,
): Promise<number | undefined> {
  const saved = await amend(storeOf(context, id), context.config, async ({ draft, manifest, entries }) => {
    const salvaged: Entry[] = [];
    for (const { path, content, time } of files.filter((file) => !entries.some((entry) => entry.path === file.path))) {
      const chunks = await draft.addContent([content]);
      salvaged.push({
        path,
        type: 'file',
        mode: 0o644,
        mtime: time * 1000,
        size: content.length,
        chunks,
        salvaged: true,
        seen: [],
      });
    }
    const metadata = readMetadata(transcript, id, metadataOf(manifest));
    metadata.slug ??= slugFromTranscript(metadata, transcript);
    return salvaged.length > 0
      ? { entries: supersede(entries, salvaged), fields: { cause: 'salvage', about: metadata } }
      : undefined;
  });
  return saved?.number;
}
