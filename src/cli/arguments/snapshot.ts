import { CrError } from '../../base/errors.ts';
import { shortId } from '../../base/text.ts';
import { localTime } from '../../base/units.ts';
import { type Entry, isCurrent, spareName } from '../../store/entry.ts';
import { type Area, History, openNewest, treeAsTaken } from '../../store/history.ts';
import { type Manifest, manifestsUpTo, readManifest, readManifests } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { warn } from '../output.ts';
import { parseWhen } from './time.ts';

export interface Opened {
  history: History;
  manifest: Manifest;
  tree: Entry[];
  /** Set for a snapshot that `--at` picked: which entries of its listing count. */
  treeOf?: (listing: Entry[]) => Entry[];
  /** Damage that was worked around. It has been shown already. */
  problems: string[];
}

/** The newest snapshot, or the one that `at` names by number or by time. */
export async function openSnapshot(
  sessionStore: SessionStore,
  at?: string,
  history = new History(sessionStore),
): Promise<Opened> {
  const opened =
    at === undefined || at.trim().toLowerCase() === 'latest' ? await newest(sessionStore) : await earlier(history, at);
  for (const problem of opened.problems) warn(problem);
  return opened;
}

/** The last version of every path that the session had at or before a snapshot. A spare copy goes by its own name. */
export async function lastVersions({ history, manifest }: Opened, area: Area): Promise<Entry[]> {
  const last = new Map<string, Entry>();
  const upToIt = manifestsUpTo(history.sessionStore, manifest.number);
  for await (const { entries } of history.allEntries(upToIt, [], area)) {
    for (const entry of entries) {
      const path = spareName(entry);
      if (!last.has(path) && entry.state !== 'stale') last.set(path, { ...entry, path });
    }
  }
  return [...last.values()];
}

async function newest(sessionStore: SessionStore): Promise<Opened> {
  const problems: string[] = [];
  const { manifest, history, entries } = await openNewest(sessionStore, problems);
  if (manifest) return { history, manifest, tree: entries.filter(isCurrent), problems };
  throw new CrError(
    `session ${sessionStore.id} has no snapshot${problems.length > 0 ? ` that can be read: ${problems[0]}` : ''}`,
    [`If its folder still exists, \`cr save ${shortId(sessionStore.id)}\` saves it.`],
  );
}

const NUMBER = /^\s*#?(\d+)\s*$/;

async function earlier(history: History, at: string): Promise<Opened> {
  const manifest = manifestAt(history.sessionStore, at);
  const { entries, problems } = await history.listing(manifest);
  const treeOf = NUMBER.test(at) ? treeAsTaken : (listing: Entry[]) => listing.filter(isCurrent);
  return { history, manifest, tree: treeOf(entries), treeOf, problems };
}

function manifestAt(sessionStore: SessionStore, at: string): Manifest {
  const hint = `\`cr snapshots log ${shortId(sessionStore.id)}\` lists its snapshots. Old ones are thinned, so numbers have gaps.`;
  const number = NUMBER.exec(at)?.[1];
  if (number) {
    const manifest = readManifest(sessionStore, Number(number));
    if (!manifest) throw new CrError(`session ${shortId(sessionStore.id)} has no snapshot ${number}`, [hint]);
    return manifest;
  }
  const time = parseWhen(at);
  const manifests = readManifests(sessionStore);
  const manifest = manifests.find((candidate) => candidate.time <= time);
  if (manifest) return manifest;
  const oldest = manifests.slice(-1).map((first) => `The oldest is ${first.number}, from ${localTime(first.time)}.`);
  throw new CrError(`session ${shortId(sessionStore.id)} has no snapshot as old as ${localTime(time)}`, [
    ...oldest,
    hint,
  ]);
}
