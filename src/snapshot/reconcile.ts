// Applies news from the homes to a listing. Pure. A path has at most one current version, plus the stale
// versions that other homes still hold, so that an untouched old copy is never mistaken for an edit.
import { type Entry, isCurrent, type Sighting, sameVersion, sightingIn } from '../store/entry.ts';

export type News =
  /** `entry` is what was just read. A `deliberate` one wins whatever its age. */
  | { kind: 'seen'; home: number; entry: Entry; deliberate?: boolean }
  | { kind: 'deleted' | 'lost'; home: number; entry: Entry };

export function reconcile(entries: Entry[], news: News[]): Entry[] {
  const touched = new Map<string, Entry[]>(news.map(({ entry }) => [entry.path, []]));
  const result = entries.filter((entry) => !touched.get(entry.path)?.push(entry));
  // Deletions go first, so that an edit in one home outlives a deletion in another.
  for (const isSeen of [false, true]) {
    for (const item of news) {
      if ((item.kind === 'seen') !== isSeen) continue;
      touched.set(item.entry.path, apply(touched.get(item.entry.path) ?? [], item));
    }
  }
  for (const versions of touched.values()) for (const entry of versions) if (isWorthKeeping(entry)) result.push(entry);
  return result;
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

function apply(versions: Entry[], news: News): Entry[] {
  const { home, entry } = news;
  if (versions.length === 0) return news.kind === 'seen' ? [entry] : [];
  const held = versions.find((version) => sightingIn(version, home));
  if (news.kind === 'lost')
    return versions.map((version) => resight(version, home, version === held ? [home] : undefined));
  if (news.kind !== 'seen')
    return versions.map((version) => (version === held ? stale(resight(version, home)) : version));

  const current = versions.find(isCurrent);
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

const isWorthKeeping = (entry: Entry): boolean =>
  isCurrent(entry) || entry.seen.some((sighting) => sighting.length > 1);
