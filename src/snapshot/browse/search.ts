import { messageOf } from '../../base/errors.ts';
import { type Entry, isCurrent, isSpare, spareName } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { type Manifest, readManifests } from '../../store/manifest.ts';
import { keyOf } from '../../store/part.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { firstMatch, type TextTest } from './grep.ts';

export interface Hit {
  entry: Entry;
  /** The newest snapshot that has this version. */
  snapshot: number;
  state: 'current' | 'older' | 'deleted';
  /** The folder above it whose name matched, if its own did not. */
  folder: string | undefined;
  /** The first line that has the text that was searched for. Unset in a file that is not text. */
  line?: string;
}

export interface Query {
  name: NameTest;
  text?: TextTest;
  /** Paths that are never hits. */
  isHidden(path: string): boolean;
}

export interface NameTest {
  /** `path` itself if its name matches, or else the nearest folder above it whose name does. */
  namedPart(path: string): string | undefined;
  /** ASCII word characters that, in some letter case, are part of every matching path. */
  clue: string;
}

/** Each distinct version of each matching file in a session's history, the newest of a path first. */
export async function search(
  sessionStore: SessionStore,
  { name: { namedPart, clue }, text, isHidden }: Query,
  problems: string[],
): Promise<Hit[]> {
  const history = new History(sessionStore);
  const manifests = await narrowed(history, readManifests(sessionStore, problems), clue);
  const versions = new Map<string, Hit>();
  const current = new Set<string>();
  for await (const { entries, manifest } of history.allEntries(manifests, problems, 'all')) {
    const named = new Map<Entry, string>();
    for (const listed of entries) {
      const entry = isSpare(listed) ? { ...listed, path: spareName(listed) } : listed;
      const part = entry.type !== 'dir' && entry.state !== 'stale' && !isHidden(entry.path) && namedPart(entry.path);
      if (!part) continue;
      named.set(entry, part);
      if (manifest === manifests[0] && isCurrent(entry)) current.add(entry.path);
    }
    for (const [entry, part] of named) {
      const key = [entry.path, entry.target, entry.chunks].join('\0');
      const state =
        !current.has(entry.path) && !isSpare(entry)
          ? 'deleted'
          : manifest === manifests[0] && isCurrent(entry)
            ? 'current'
            : 'older';
      const folder = part === entry.path ? undefined : part;
      if (!versions.has(key)) versions.set(key, { entry, snapshot: manifest.number, state, folder });
    }
  }
  const hits = [...versions.values()];
  if (text === undefined) return hits;
  const matching = new Set<Hit>();
  for (const hit of history.data.inStoredOrder(hits, ({ entry }) => entry.chunks[0])) {
    try {
      const match = await firstMatch(history.content(hit.entry), text);
      if (match) matching.add(Object.assign(hit, match));
    } catch (error) {
      problems.push(`${hit.entry.path} was not searched: ${messageOf(error)}`);
    }
  }
  return hits.filter((hit) => matching.has(hit));
}

/** Parsing is most of a search's cost, so parts whose text lacks the clue are left out. Unreadable ones stay, to be named. */
async function narrowed(history: History, manifests: Manifest[], clue: string): Promise<Manifest[]> {
  // A spare copy's prefix is part of its name, and not of its listed path.
  if (clue === '' || 'earlier torn'.includes(clue)) return manifests;
  // Two letters outside ASCII fold into it.
  const mention = new RegExp(`${clue}|[\\u0130\\u212a]`, 'i');
  const parts = new Map(manifests.flatMap(({ parts }) => parts).map((part) => [keyOf(part), part]));
  for (const [key, part] of parts) {
    if (!mention.test(await history.partText(part).catch(() => clue))) parts.delete(key);
  }
  return manifests.map((manifest) => ({
    ...manifest,
    parts: manifest.parts.filter((part) => parts.has(keyOf(part))),
  }));
}
