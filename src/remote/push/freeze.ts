// Saves and thinning go on during an upload, so a push works from a copy of the session's folder, made of hard links.
import fs from 'node:fs';
import path from 'node:path';
import { CrError, isAbsence, isExpected, reasonOf } from '../../base/errors.ts';
import { lacksHardLinks, PRIVATE_DIR, removeFile } from '../../base/files.ts';
import { shortId } from '../../base/text.ts';
import type { Entry } from '../../store/entry.ts';
import { History, openNewest } from '../../store/history.ts';
import { type Manifest, manifestFile, readHead, readManifests } from '../../store/manifest.ts';
import { checkChunks } from '../../store/packs/check-chunks.ts';
import { finishPublishing } from '../../store/publish.ts';
import { SessionStore } from '../../store/session-store.ts';
import { committedFiles } from '../records.ts';

export interface Frozen {
  sessionStore: SessionStore;
  history: History;
  manifest: Manifest;
  entries: Entry[];
  /** As `committedFiles` gives it. */
  hash: string;
}

const MAX_ATTEMPTS = 20;

export async function freeze(source: SessionStore, staging: string): Promise<Frozen> {
  const sessionStore = new SessionStore(staging, source.id);
  fs.mkdirSync(sessionStore.dir, PRIVATE_DIR);
  const problems = readHead(source).problems;
  const hash = linkAll(source, sessionStore);
  const { manifest, history, entries } = await openNewest(sessionStore, problems, 'all');
  if (!manifest || problems.length > 0) throw damagedHere(source, problems[0] ?? 'it has no snapshot');
  finishPublishing(source, manifest.number);
  return { sessionStore, history, manifest, entries, hash };
}

/** A damaged store must not replace a sound remote copy. Of the newest snapshot, all must be there and what is sent, intact. */
export async function assertSound(
  source: SessionStore,
  { history, entries }: Frozen,
  sent: Set<string>,
): Promise<void> {
  const reason = await damageAmong(history, entries, sent);
  if (!reason) return;
  source.flagDamage();
  throw damagedHere(source, reason);
}

/** The same check for every snapshot. Returns what is wrong with one of them. */
export async function damageInHistory({ sessionStore }: Frozen, sent: Set<string>): Promise<string | undefined> {
  const history = new History(sessionStore, { keepsParts: false });
  const problems: string[] = [];
  try {
    for await (const { entries } of history.allEntries(readManifests(sessionStore, problems), problems, 'all')) {
      const reason = await damageAmong(history, entries, sent);
      if (reason) return reason;
    }
  } catch (error) {
    if (!isExpected(error)) throw error;
    return reasonOf(error);
  }
  return problems[0];
}

async function damageAmong({ data }: History, entries: Entry[], sent: Set<string>): Promise<string | undefined> {
  const doubtful = [...new Set(entries.flatMap((entry) => entry.chunks))].filter((id) => {
    const location = data.locate(id);
    return !location || sent.has(path.basename(location.frame.file));
  });
  if (doubtful.length === 0) return undefined;
  const [reason] = (await checkChunks(data, doubtful)).damaged.values();
  return reason;
}

const damagedHere = ({ id }: SessionStore, reason: string): CrError =>
  new CrError(`it is damaged in this store (${reason}); see \`cr snapshots verify ${shortId(id)}\``);

function linkAll(source: SessionStore, target: SessionStore): string {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const { files, hash } = committedFiles(source);
    const wanted = new Map(files.map((stored) => [path.join(target.dir, path.basename(stored.file)), stored]));
    for (const { file, kind } of target.files()) if (kind === 'snapshot' || !wanted.has(file)) removeFile(file);
    try {
      for (const [to, { file }] of wanted) if (!fs.existsSync(to)) linkOrCopy(manifestFile(file), to);
    } catch (error) {
      if (isAbsence(error)) continue;
      throw error;
    }
    if (committedFiles(source).hash === hash) return hash;
  }
  throw new CrError('it keeps changing faster than it can be read');
}

function linkOrCopy(from: string, to: string): void {
  try {
    fs.linkSync(from, to);
  } catch (error) {
    if (!lacksHardLinks(error)) throw error;
    fs.copyFileSync(from, to, fs.constants.COPYFILE_FICLONE);
  }
}
