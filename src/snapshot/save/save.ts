import type { Config } from '../../base/config.ts';
import type { Omission } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { retryIfOvertaken } from '../../store/draft.ts';
import { type Entry, sightingIn } from '../../store/entry.ts';
import { History } from '../../store/history.ts';
import { type Cause, type Manifest, readHead } from '../../store/manifest.ts';
import { checkChunks } from '../../store/packs/check-chunks.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { Batches } from './batches.ts';
import { classifyChanges } from './classify-changes.ts';
import { mergeHomes, nextHome } from './folder-state.ts';
import { type Change, readChanges } from './read-changes.ts';
import type { Observation } from './reconcile.ts';
import { fingerprintOf, type Survey, surveyFolders } from './survey.ts';

export interface SaveRequest {
  /** The live folders to look at and the facts to keep, given the snapshot that the save builds on. */
  locate(parent: Manifest | undefined): { dirs: string[]; about: object };
  cause: Cause;
  run?: string;
  config: Config;
  /** Of all that looks deleted, it returns what has stood long enough to be believed. */
  believe(deleted: string[]): string[];
  /** Read no files: only record what has vanished, and what a restore has just `placed`. */
  lookOnly?: boolean;
  placed?: { dir: string; entries: Map<string, Entry> };
  /** Lends what it has already read. */
  history?: History;
  /** Stops the reading. What is done by then is committed. */
  signal?: AbortSignal;
  onProgress?: Progress;
}

export interface SaveResult {
  /** The newest snapshot. Unset for a session that has nothing to save. */
  manifest: Manifest | undefined;
  committed: number;
  skipped: Omission[];
  /** Damage and conflicts that the save worked around. */
  problems: string[];
  /** Whether a live folder with something in it was found. */
  isLive: boolean;
}

export const save = (sessionStore: SessionStore, request: SaveRequest): Promise<SaveResult> =>
  retryIfOvertaken(() => attempt(sessionStore, request));

async function attempt(sessionStore: SessionStore, request: SaveRequest): Promise<SaveResult> {
  const { config } = request;
  const head = readHead(sessionStore);
  const parent = head.manifest;
  const { dirs, about } = request.locate(parent);
  const surveys = await surveyFolders(parent?.homes ?? [], dirs, config);
  const isLive = surveys.some(({ found }) => found.length > 0);
  const damage = sessionStore.damage();
  const mustRepair = !request.lookOnly && damage === 'unchecked';
  const hasNewFacts = head.problems.length > 0 || facts(about) !== facts(parent?.about);
  const fingerprint = fingerprintOf(surveys, config);
  if (surveys.length === 0) {
    return { manifest: parent, committed: 0, skipped: parent?.skipped ?? [], problems: head.problems, isLive };
  }

  const history = request.history?.sessionStore.dir === sessionStore.dir ? request.history : new History(sessionStore);
  history.data.refresh();
  const listing = await history.listing(parent, 'all');
  const entries = listing.entries.filter((entry) => entry.state !== 'displaced');
  const damaged = damage === 'unchecked' ? await damagedChunks(history, mustRepair ? entries : []) : damage;
  const isSound = (entry: Entry): boolean => entry.chunks.every((id) => history.data.locate(id) && !damaged?.has(id));
  const found = assess(surveys, entries, request.lookOnly ? () => true : isSound, request.placed);
  const keyOf = ({ home, entry }: Observation): string => `${home}/${entry.path}`;
  const believed = new Set(request.believe(found.deleted.map(keyOf)));
  let deleted = found.deleted.filter((item) => believed.has(keyOf(item)));

  const homes = mergeHomes(parent?.homes ?? [], found.homes);
  const batches = new Batches(history, head, entries, { ...request, about, homes, damaged, followsWipe: found.isWipe });
  try {
    batches.add(found.lost);
    const dropped = new Set(deleted.map(({ entry }) => entry));
    const remaining = entries.filter((entry) => !dropped.has(entry));
    const read = await readChanges(found.changes, remaining, batches, request);
    // A file that was moved keeps its old name until it is saved under the new one.
    const unread = new Set(read.skipped.map(({ path }) => path));
    const inodes = new Set(
      found.changes.filter((change) => unread.has(change.found.path)).map((change) => change.found.inode),
    );
    deleted = deleted.filter(({ home, entry }) => !inodes.has(sightingIn(entry, home)?.[2] ?? Number.NaN));
    batches.add(deleted);

    const skipped = request.lookOnly
      ? (parent?.skipped ?? [])
      : [...surveys.flatMap((survey) => survey.skipped), ...read.skipped];
    const markers = found.homes.map((home) => home.marker);
    const awaitsMarker = surveys.some((survey, i) => survey.found.length > 0 && !markers[i]);
    const isSettled = read.isComplete && deleted.length === found.deleted.length && !awaitsMarker;
    const hasNewMarker = surveys.some(({ home }, i) => home.marker !== markers[i]);
    const isNeededAnyway = hasNewFacts || hasNewMarker || listing.problems.length > 0;
    await batches.finish(skipped, isSettled ? fingerprint(markers) : undefined, isNeededAnyway);
    if (damaged && !request.lookOnly) sessionStore.recordDamage(damaged);
    const problems = [...head.problems, ...listing.problems, ...batches.conflicts];
    return { manifest: batches.manifest, committed: batches.committed, skipped, problems, isLive };
  } finally {
    batches.abandon();
  }
}

/** The verdicts on all homes together. */
function assess(
  surveys: Survey[],
  entries: Entry[],
  isSound: (entry: Entry) => boolean,
  placed: SaveRequest['placed'],
) {
  const now = Date.now();
  const judged = surveys.map((survey) => ({
    survey,
    home: survey.home,
    ...classifyChanges(entries, survey, now, isSound),
  }));
  const absences = (kind: 'lost' | 'deleted'): Observation[] =>
    judged.flatMap(({ home, [kind]: absent }) => absent.map((entry) => ({ kind, home: home.id, entry })));
  return {
    homes: judged.map((verdicts) => nextHome(verdicts.survey, verdicts, now)),
    changes: judged.flatMap(({ home, changed }) => changed.map((found): Change => ({ home, found }))),
    lost: absences('lost'),
    deleted: absences('deleted'),
    isWipe: judged.some(
      ({ home, lost, rewritten }) =>
        lost.length > 0 || rewritten.some((path) => home.dir !== placed?.dir || !placed.entries.has(path)),
    ),
  };
}

const facts = (about: { title?: string; project?: string; slug?: string; uses?: string[] } = {}): string =>
  JSON.stringify([about.title, about.project, about.slug, about.uses]);

async function damagedChunks(history: History, entries: Entry[]): Promise<Set<string>> {
  const { damaged } = await checkChunks(history.data, [...new Set(entries.flatMap((entry) => entry.chunks))]);
  return new Set(damaged.keys());
}
