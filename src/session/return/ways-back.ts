// `-c` and the picker know only the transcripts in this project's folder. These are the ones that they miss.

import path from 'node:path';
import { ifExpected } from '../../base/errors.ts';
import { lstatIfPresent } from '../../base/files.ts';
import { count, shortId } from '../../base/text.ts';
import type { Args } from '../../claude/args.ts';
import { readLines } from '../../claude/lines.ts';
import { metadataOf, parseRow } from '../../claude/metadata.ts';
import { sameSlug, transcriptFolderName } from '../../claude/paths.ts';
import { beganInteractive } from '../../claude/said.ts';
import { findTranscript, listTranscripts } from '../../claude/transcripts.ts';
import type { Manifest } from '../../store/manifest.ts';
import type { Context } from '../context.ts';
import { hasSavedConversation, isOfThisProfile, vanishedEarly } from '../conversation/conversation.ts';
import { savedSessions } from '../lookup.ts';
import { hasMovedTo } from './renamed.ts';
import { firstIn, firstInSaved, savedTranscript } from './transcript.ts';

interface Candidate {
  id: string;
  time: number;
  /** Its transcript, if claude still has that. */
  file?: string;
  /** Unset for one that claude finds by itself. */
  manifest?: Manifest;
}

/** `id` is the session to resume in place of `-c`. With none, `-c` is left to claude. */
export interface WayBack {
  id?: string;
  notice?: string;
}

/** What to do, and what to say, before claude gets `-c` or opens its picker. */
export async function wayBack(context: Context, args: Args): Promise<WayBack> {
  if (args.continue) return continueWith(context, args);
  const missed = args.picks ? missedByClaude(context).length : 0;
  if (missed === 0) return {};
  const kept = count(missed, 'more conversation');
  return { notice: `has kept ${kept} here: \`cr snapshots --project .\`` };
}

async function continueWith(context: Context, { print }: Args): Promise<WayBack> {
  const missed = missedByClaude(context);
  if (missed.length === 0) return {};
  const listed = listTranscripts(context.configDir, [transcriptFolderName(context.env, context.slug)]);
  const candidates: Candidate[] = [...listed.map(({ id, file, mtime }) => ({ id, file, time: mtime })), ...missed];
  // What claude still has comes before what only cr has.
  candidates.sort((a, b) => Number(!a.file) - Number(!b.file) || b.time - a.time);
  for (const candidate of candidates) {
    if (print || (await wasInteractive(context, candidate))) return choose(context, candidate);
  }
  const { id } = candidates.find(({ manifest }) => manifest) as Candidate;
  return { notice: `-c passes over scripted runs; \`cr --resume ${shortId(id)}\` opens the newest that is kept here` };
}

function choose(context: Context, { id, file, manifest }: Candidate): WayBack {
  if (!manifest) return {};
  if (file || !vanishedEarly(context, manifest)) return { id };
  // Somebody removed it, perhaps on purpose.
  const what = 'the last conversation here was removed before its time, but is still saved';
  return { notice: `${what}; \`cr --resume ${shortId(id)}\` brings it back` };
}

/** This project's conversations that only cr has, and those that still lie under the name that it had before. */
function missedByClaude(context: Context): Candidate[] {
  const folder = transcriptFolderName(context.env, context.slug);
  const isInFolder = (transcript: string): boolean => sameSlug(path.basename(path.dirname(transcript)), folder);
  return savedSessions(context).flatMap(({ id, manifest }): Candidate[] => {
    if (!manifest) return [];
    const metadata = metadataOf(manifest);
    const { transcript, transcriptTime = manifest.time, slug = '' } = metadata;
    const hasMovedHere = hasMovedTo(metadata, context.cwd);
    const wasHere = transcript ? isInFolder(transcript) : sameSlug(slug, context.slug);
    if (!(hasMovedHere || wasHere) || !isOfThisProfile(context, manifest)) return [];
    const file = findTranscript(context.configDir, id);
    if (!file) return hasSavedConversation(context, manifest) ? [{ id, manifest, time: transcriptTime }] : [];
    return hasMovedHere && !isInFolder(file) ? [{ id, manifest, file, time: lstatIfPresent(file)?.mtimeMs ?? 0 }] : [];
  });
}

/** One that cannot be read counts, so that its resume says what is wrong. */
async function wasInteractive(context: Context, { id, file }: Candidate): Promise<boolean> {
  const pick = (line: Buffer): boolean | undefined => {
    const row = line.includes('"entrypoint"') ? parseRow(line) : undefined;
    return row && beganInteractive(row);
  };
  const read = async (): Promise<boolean | undefined> => {
    if (file) return firstIn(readLines(file), pick);
    const saved = await savedTranscript(context, id);
    return saved && firstInSaved(saved, pick);
  };
  return (await read().catch(ifExpected(true))) ?? true;
}
