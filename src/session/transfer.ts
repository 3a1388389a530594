// Moves a session between machines: its files through the store, and its conversation into claude's own folder.

import crypto from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { bestEffort, CrError, codeOf, type Omission } from '../base/errors.ts';
import { PRIVATE_DIR, PRIVATE_FILE, removeTree, uniqueSuffix } from '../base/files.ts';
import { isWritableName } from '../base/names.ts';
import { metadataOf } from '../claude/metadata.ts';
import { isSessionId, slugOf } from '../claude/paths.ts';
import { findTranscript, sideFolderOf, transcriptPath } from '../claude/transcripts.ts';
import { readIndex, readTree } from '../snapshot/archive/import.ts';
import type { Extra } from '../snapshot/archive/index-file.ts';
import { BadArchiveError, readMembers } from '../snapshot/archive/untar.ts';
import { supersede } from '../snapshot/save/reconcile.ts';
import { amend, withPin } from '../store/amend.ts';
import { type Entry, isCurrent, sameContent, sameVersion } from '../store/entry.ts';
import type { Manifest } from '../store/manifest.ts';
import { SessionStore } from '../store/session-store.ts';
import type { Context } from './context.ts';

/** The transcript and the files beside it, named as they lie in claude's project folder. */
export async function conversationOf(context: Context, id: string): Promise<(Extra & { file: string })[]> {
  const transcript = findTranscript(context.configDir, id);
  if (!transcript)
    throw new CrError(`session ${id} has no transcript any more`, ['Export it without --with-transcript.']);
  const beside =
    bestEffort(() => fs.readdirSync(sideFolderOf(transcript), { recursive: true, encoding: 'utf8' })) ?? [];
  const extras = [];
  for (const name of [`${id}.jsonl`, ...beside.map((inside) => `${id}/${inside.replaceAll(path.sep, '/')}`)]) {
    const file = path.join(path.dirname(transcript), name);
    if (!fs.lstatSync(file).isFile()) continue;
    const hash = crypto.createHash('sha256');
    const stream = fs.createReadStream(file);
    for await (const data of stream) hash.update(data);
    extras.push({ name, file, size: stream.bytesRead, sha256: hash.digest('hex') });
  }
  return extras;
}

export interface Imported {
  id: string;
  manifest: Manifest;
  /** Files for which the store already has a newer version. */
  conflicts: Omission[];
  transcript: 'imported' | 'kept' | 'absent';
}

/** Nothing changes unless the whole archive is sound. `project` is the real path of the session's folder here. */
export async function importSession(
  context: Context,
  source: AsyncIterable<Buffer>,
  project: string,
): Promise<Imported> {
  const members = readMembers(source);
  const index = await readIndex(members, context.config);
  const { id } = index;
  if (!isSessionId(id) || id !== id.toLowerCase()) throw new BadArchiveError('its session id is not a UUID');
  const stray = index.extras.find(
    ({ name }) => (name !== `${id}.jsonl` && !name.startsWith(`${id}/`)) || !isWritableName(name),
  );
  if (stray) throw new BadArchiveError(`${stray.name} is no part of the session's conversation`);

  const sessionStore = new SessionStore(context.store, id);
  const slug = slugOf(project);
  const projectDir = path.dirname(transcriptPath(context.configDir, slug, id));
  const transcript = index.extras.length === 0 ? 'absent' : findTranscript(context.configDir, id) ? 'kept' : 'imported';
  const staging = path.join(context.configDir, `.cr-import-${uniqueSuffix()}`);
  const conflicts: Omission[] = [];
  let isRead = false;
  try {
    const manifest = await amend(sessionStore, context.config, async ({ draft, manifest, entries }) => {
      if (isRead) throw new CrError(`session ${id} was saved while it was being imported`, ['Import it again.']);
      isRead = true;
      const tree = await readTree(members, index, draft, async ({ name }, body) => {
        const file = path.join(staging, name);
        fs.mkdirSync(path.dirname(file), PRIVATE_DIR);
        await pipeline(body, fs.createWriteStream(file, { ...PRIVATE_FILE, flags: 'wx' }));
      });
      const incoming = index.extras.length > 0 ? tree.map((entry) => retarget(entry, id, projectDir)) : tree;
      const about = { ...metadataOf(manifest), ...metadataOf(index), project, slug };
      return {
        entries: supersede(entries, newerThan(entries, incoming, conflicts)),
        fields: { cause: 'import', about, pinned: withPin(manifest) },
      };
    });
    // The transcript goes last: once it is there, claude offers the session.
    if (transcript === 'imported')
      for (const { name } of index.extras.toReversed()) placeNew(path.join(staging, name), path.join(projectDir, name));
    return { id, manifest: manifest as Manifest, conflicts, transcript };
  } finally {
    removeTree(staging);
    bestEffort(() => fs.rmdirSync(sessionStore.dir)); // only if a refusal left it empty
  }
}

function newerThan(entries: Entry[], incoming: Entry[], conflicts: Omission[]): Entry[] {
  const current = new Map(entries.filter(isCurrent).map((entry) => [entry.path, entry]));
  return incoming.filter((entry) => {
    const ours = current.get(entry.path);
    if (!ours || (ours.mtime <= entry.mtime && !sameVersion(ours, entry))) return true;
    if (!sameContent(ours, entry)) conflicts.push({ path: entry.path, reason: 'the store has a newer version' });
    return false;
  });
}

/** A subagent's output is a link to its transcript, which now lies somewhere else. */
function retarget(entry: Entry, id: string, projectDir: string): Entry {
  const inConversation =
    entry.path.startsWith('tasks/') && new RegExp(`/projects/[^/]+/(${id}/.+)$`).exec(entry.target ?? '');
  return inConversation ? { ...entry, target: path.join(projectDir, inConversation[1] as string) } : entry;
}

function placeNew(from: string, to: string): void {
  fs.mkdirSync(path.dirname(to), PRIVATE_DIR);
  try {
    fs.copyFileSync(from, to, fs.constants.COPYFILE_EXCL);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}
