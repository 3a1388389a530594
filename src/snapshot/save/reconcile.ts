// Applies news from the homes to a listing. Pure. A path has at most one current version, plus the stale
// versions that other homes still hold, so that an untouched old copy is never mistaken for an edit.
import { type Entry, isCurrent, type Sighting, sameContent, sameVersion, sightingIn } from '../../store/entry.ts';

export type Observation =
  /** `entry` is what was just read. A `deliberate` one wins whatever its age. */
  | { kind: 'seen'; home: number; entry: Entry; deliberate?: boolean }
  | { kind: 'deleted' | 'lost'; home: number; entry: Entry };

export function reconcile(entries: Entry[], news: Observation[], now: number): Entry[] {
  const touched = new Map<string, { versions: Entry[]; news: Observation[] }>();
  for (const item of news) {
    const ofPath = touched.get(item.entry.path);
    if (!ofPath) touched.set(item.entry.path, { versions: [], news: [item] });
    // Deletions go first, so that an edit in one home outlives a deletion in another.
    else ofPath.news[item.kind === 'seen' ? 'push' : 'unshift'](item);
  }
  const result = entries.filter((entry) => !touched.get(entry.path)?.versions.push(entry));
  const formerFolders: string[] = [];
  for (const [path, { versions, news }] of touched) {
    const after = news.reduce(apply, versions);
    const [was, is] = [versions.find(isCurrent), after.find(isCurrent)];
    for (const entry of after) if (isWorthKeeping(entry)) result.push(entry);
    if (was && !is && was.type !== 'dir') result.push(asDeleted(was, now));
    if (was?.type === 'dir' && is && is.type !== 'dir') formerFolders.push(`${path}/`);
    for (const { kind, entry } of news) {
      const isOutvoted =
        kind === 'seen' && is && !sameContent(entry, is) && !versions.some((old) => sameContent(old, entry));
      if (isOutvoted && entry.type !== 'dir') result.push({ ...entry, seen: [], state: 'displaced' });
    }
  }
  if (formerFolders.length === 0) return result;
  // What a wipe took from a folder cannot come back once a file has that folder's name.
  const isHomeless = (entry: Entry): boolean =>
    isCurrent(entry) && formerFolders.some((folder) => entry.path.startsWith(folder));
  return result.flatMap((entry) => (!isHomeless(entry) ? entry : entry.type === 'dir' ? [] : asDeleted(entry, now)));
}

/** Drops all that the listing says about homes other than `kept`. */
export const keepHomes = (entries: Entry[], kept: Set<number>): Entry[] =>
  entries
    .map((entry) =>
      entry.seen.every(([home]) => kept.has(home))
        ? entry
        : { ...entry, seen: entry.seen.filter(([home]) => kept.has(home)) },
    )
    .filter(isWorthKeeping);

/** Makes versions that came from no home current. */
export function supersede(entries: Entry[], versions: Entry[]): Entry[] {
  const paths = new Set(versions.map((entry) => entry.path));
  return [
    ...entries.map((entry) => (paths.has(entry.path) ? stale(entry) : entry)).filter(isWorthKeeping),
    ...versions,
  ];
}

function apply(versions: Entry[], news: Observation): Entry[] {
  const { home, entry } = news;
  if (versions.length === 0) return news.kind === 'seen' ? [entry] : [];
  const held = versions.find((version) => sightingIn(version, home));
  if (news.kind === 'lost')
    return versions.map((version) => resight(version, home, version === held ? [home] : undefined));
  if (news.kind !== 'seen')
    return versions.map((version) => (version === held ? stale(resight(version, home)) : version));

  const current = versions.find(isCurrent);
  if (versions.length === 1 && current === held && held?.seen.length === 1 && !held.salvaged) return [entry];
  const same = [current, news.deliberate ? undefined : held].find((version) => version && sameVersion(version, entry));
  const others = versions.map((version) => resight(version, home, version === same ? entry.seen[0] : undefined));
  if (same) return others;
  const wins = !current || current === held || news.deliberate || entry.mtime >= current.mtime;
  return wins ? [...others.map(stale), entry] : [...others, stale(entry)];
}

const resight = (entry: Entry, home: number, sighting?: Sighting): Entry => ({
  ...entry,
  seen: [...entry.seen.filter(([other]) => other !== home), ...(sighting ? [sighting] : [])],
});

const stale = (entry: Entry): Entry => ({ ...entry, state: 'stale' });

const asDeleted = (entry: Entry, deletedAt: number): Entry => ({ ...entry, seen: [], state: 'deleted', deletedAt });

const isWorthKeeping = (entry: Entry): boolean =>
  entry.state !== 'stale' || entry.seen.some((sighting) => sighting.length > 1);

/** Records deletions that were made elsewhere. A live copy becomes stale, so that the next restore removes it. */
export const withdraw = (entries: Entry[], paths: Set<string>, now: number): Entry[] =>
  entries
    .flatMap((entry) => (paths.has(entry.path) && isCurrent(entry) ? [stale(entry), asDeleted(entry, now)] : entry))
    .filter(isWorthKeeping);
