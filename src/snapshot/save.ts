import type { Config } from '../base/config.ts';
import type { Omission } from '../base/errors.ts';
import type { Progress } from '../base/pace.ts';
import { checkChunks } from '../store/check-chunks.ts';
import { retryIfOvertaken } from '../store/draft.ts';
import type { Entry } from '../store/entry.ts';
import { History } from '../store/history.ts';
import { type About, type Cause, type Manifest, readHead } from '../store/manifest.ts';
import type { Vault } from '../store/vault.ts';
import { Batches } from './batches.ts';
import { mergeHomes, nextHome } from './homes.ts';
import { judge } from './judge.ts';
import { type Change, readChanges } from './read-changes.ts';
import type { News } from './reconcile.ts';
import { fingerprintOf, type Survey, surveyHomes } from './survey.ts';

export interface SaveRequest {
  /** The live folders to look at and the facts to keep, given the snapshot that the save builds on. */
  locate(parent: Manifest | undefined): { dirs: string[]; about: About };
  cause: Cause;
  run?: string;
  config: Config;
  /** Told of all that looks deleted, it says whether that has stood long enough to be believed. */
  isQuiet(deleted: string[]): boolean;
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
  /** Damage to the store that the save worked around. */
  problems: string[];
  /** Whether a live folder with something in it was found. */
  isLive: boolean;
}

export const save = (vault: Vault, request: SaveRequest): Promise<SaveResult> =>
  retryIfOvertaken(() => attempt(vault, request));

async function attempt(vault: Vault, request: SaveRequest): Promise<SaveResult> {
  const { config } = request;
  const head = readHead(vault);
  const parent = head.manifest;
  const { dirs, about } = request.locate(parent);
  const surveys = await surveyHomes(parent?.homes ?? [], dirs, config);
  const isLive = surveys.some(({ found }) => found.length > 0);
  const unchanged = { manifest: parent, committed: 0, skipped: parent?.skipped ?? [], problems: head.problems, isLive };
  if (surveys.length === 0) return unchanged;
  const mustRepair = !request.lookOnly && vault.hasDamageFlag();
  const hasNewFacts = head.problems.length > 0 || facts(about) !== facts(parent?.about);
  const stamps = surveys.map(({ marker }) => marker?.stamp);
  if (
    parent?.fingerprint &&
    !mustRepair &&
    !hasNewFacts &&
    parent.fingerprint === fingerprintOf(surveys, stamps, config)
  ) {
    return unchanged;
  }

  const history = request.history?.vault.dir === vault.dir ? request.history : new History(vault);
  history.data.refresh();
  const listing = await history.listing(parent);
  const entries = listing.entries.filter((entry) => entry.state !== 'displaced');
  const damaged = mustRepair ? await damagedChunks(history, entries) : undefined;
  // An entry whose data is gone is treated as never seen, so that it is read again if it still exists.
  const isSound = (entry: Entry): boolean => entry.chunks.every((id) => history.data.locate(id) && !damaged?.has(id));
  const sound = request.lookOnly ? entries : entries.map((entry) => (isSound(entry) ? entry : distrust(entry)));

  const now = Date.now();
  const judged = surveys.map((survey) => ({ survey, ...judge(sound, survey, now) }));
  const surveyed = judged.map((verdicts) => nextHome(verdicts.survey, verdicts, now));
  const absences = (kind: 'lost' | 'deleted'): News[] =>
    judged.flatMap((verdicts) => verdicts[kind].map((entry) => ({ kind, home: verdicts.survey.home.id, entry })));
  const [lost, deleted] = [absences('lost'), absences('deleted')];
  const isQuiet = request.isQuiet(deleted.map(({ home, entry }) => `${home}/${entry.path}`));
  const changes = judged.flatMap(({ survey, changed }) =>
    changed.map((found): Change => ({ home: survey.home, found })),
  );

  const homes = mergeHomes(parent?.homes ?? [], surveyed);
  const batches = new Batches(history, head, entries, { ...request, about, homes, damaged });
  try {
    batches.add(lost);
    // Deletions wait for the last batch, so that no snapshot has neither name of a file that was moved.
    const dropped = new Set(isQuiet ? deleted.map(({ entry }) => entry) : []);
    const read = await readChanges(
      changes,
      sound.filter((entry) => !dropped.has(entry)),
      batches,
      request,
    );
    if (isQuiet) batches.add(deleted);
    const skipped = request.lookOnly
      ? unchanged.skipped
      : [...surveys.flatMap((survey) => survey.skipped), ...read.skipped];
    const markers = surveyed.map((home) => home.marker);
    const isSettled =
      read.isComplete &&
      (isQuiet || deleted.length === 0) &&
      surveys.every((survey, i) => isGuarded(survey, markers[i]));
    const hasNewMarker = surveys.some(({ home }, i) => home.marker !== markers[i]);
    await batches.finish(
      skipped,
      isSettled ? fingerprintOf(surveys, markers, config) : undefined,
      hasNewFacts || hasNewMarker || listing.problems.length > 0,
    );
    if (mustRepair && !request.signal?.aborted) vault.clearDamageFlag();
    const problems = [...head.problems, ...listing.problems];
    return { manifest: batches.manifest, committed: batches.committed, skipped, problems, isLive };
  } finally {
    batches.abandon();
  }
}

const facts = (about: About = {}): string => JSON.stringify([about.title, about.project, about.slug, about.uses]);

/** A folder that still waits for its marker must be looked at again. */
const isGuarded = (survey: Survey, marker: string | undefined): boolean =>
  marker !== undefined || survey.found.length === 0;

const distrust = (entry: Entry): Entry => ({ ...entry, mtime: Number.NaN });

async function damagedChunks(history: History, entries: Entry[]): Promise<Set<string>> {
  const { damaged } = await checkChunks(history.data, [...new Set(entries.flatMap((entry) => entry.chunks))]);
  return new Set(damaged.keys());
}
