// If only the other side moved on, this store follows. If both did, ours stays current and theirs enters history.
// A pull ends either known to be current, or with the reasons why it may not be.
import fs from 'node:fs';
import { clock } from '../../base/clock.ts';
import { bestEffort, DamageError, isExpected, messageOf } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { DAY } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { wasForgotten } from '../../session/erase/notes.ts';
import { runningSessions } from '../../session/running.ts';
import { finishPublishing } from '../../store/publish.ts';
import { type SessionStore, storeOf } from '../../store/session-store.ts';
import { assertNotEmptied } from '../catalog.ts';
import {
  awaitedIn,
  type Copy,
  type CopyFolder,
  type Folders,
  type Holdings,
  holdingsOf,
  listFolders,
} from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { RemoteError, UndecryptableError } from '../rclone/run.ts';
import {
  dueErasures,
  isWrittenBy,
  readRecord,
  type SyncRecord,
  seenOn,
  setAsideIn,
  withRecord,
  writeRecord,
} from '../records.ts';
import { withStaging } from '../staging.ts';
import { accountsFor, byClocks, covers, distinctRulings, type Ruling, standingOf } from '../version.ts';
import type { Committed } from './commit.ts';
import { ArrivingError, fetchCopy } from './fetch.ts';
import { isTaken, type TakeOptions, take } from './take.ts';

export interface PullOptions extends TakeOptions {
  /** Claude has already loaded its conversation. */
  isOpen?: boolean;
  onProgress?: Progress;
}

/** A reason why what is current here may not be the newest work. */
export type Doubt =
  | { kind: 'diverged'; machine: string; snapshot: number }
  | { kind: 'running' | 'forgotten'; machine: string }
  | { kind: 'arriving'; machine: string | undefined }
  | { kind: 'open'; machine: string; changedAt: number }
  | { kind: 'lost' };

export interface PullResult {
  id: string;
  /** The remote has a copy that could be compared with ours. */
  wasFound: boolean;
  /** What became of each copy that was fetched. */
  fetched: (Committed & { machine: string })[];
  doubts: Doubt[];
  /** Copies that were refused, and files that could not be put in place. */
  problems: string[];
  foreign: string[];
}

export const nothingPulled = (id: string): PullResult => ({
  id,
  wasFound: false,
  fetched: [],
  doubts: [],
  problems: [],
  foreign: [],
});

/** The copy that this pull made current. */
export const takenIn = ({ fetched }: PullResult) => fetched.findLast(isTaken);

interface Pulling {
  context: Context;
  remote: Remote;
  sessionStore: SessionStore;
  staging: string;
  options: PullOptions;
}

const MAX_ATTEMPTS = 4;

export function pull(context: Context, remote: Remote, id: string, options: PullOptions = {}): Promise<PullResult> {
  return withStaging(context.store, async (staging) => {
    const pulling = { context, remote, sessionStore: storeOf(context, id), staging, options };
    let folders = await listFolders(remote, id);
    if (folders.copies.size === 0) await assertNotEmptied(context, remote);
    const result: PullResult = { ...nothingPulled(id), foreign: folders.foreign };
    for (let attempt = 1; ; attempt++) {
      await pullFrom(pulling, [...folders.copies.values()], result);
      const isIncomplete =
        result.problems.length > 0 || result.doubts.some(({ kind }) => kind === 'arriving' || kind === 'lost');
      if (!isIncomplete || attempt === MAX_ATTEMPTS) return result;
      // A push may have finished, or removed files, since they were listed.
      const before = listingOf(folders);
      folders = await listFolders(remote, id);
      if (listingOf(folders) === before) return result;
      Object.assign(result, { doubts: [], problems: [] });
    }
  });
}

const listingOf = ({ copies }: Folders): string =>
  [...copies.values()]
    .flatMap(({ dir, sizes }) => [...sizes].map((file) => `${dir}/${file}`))
    .sort()
    .join();

const isHere = (sessionStore: SessionStore): boolean => sessionStore.numbers().snapshots.length > 0;

async function pullFrom(pulling: Pulling, folders: CopyFolder[], result: PullResult): Promise<void> {
  const { context, remote, sessionStore, staging } = pulling;
  const record = readRecord(sessionStore);
  const erased = dueErasures(context.store, remote);
  const there = folders.filter((folder) => !erased.some((erasure) => isWrittenBy(erasure, folder)));
  const holdings = await holdingsOf(remote, there, staging, record.rulings);
  const wasHere = isHere(sessionStore);
  const isAnothers = (folder: CopyFolder): boolean => !wasHere || !isWrittenBy(record, folder);
  const copies = holdings.copies.filter(isAnothers);
  if (wasHere && there.length > 0) result.wasFound = true;

  for (const copy of copies) await consider(pulling, copy, holdings, result);
  if (isHere(sessionStore)) await noteRulings(pulling, holdings.rulings);
  finishPublishing(sessionStore, sessionStore.numbers().snapshots[0]);

  const after = readRecord(sessionStore);
  const ours = after.version?.clock;
  for (const { machine, fault } of awaitedIn(holdings, ours).filter(isAnothers)) {
    if (fault) result.problems.push(fault);
    else result.doubts.push({ kind: 'arriving', machine });
  }
  for (const { machine, version } of copies.filter((copy) => mayStillBeOpen(copy, after, holdings)))
    result.doubts.push({ kind: 'open', machine, changedAt: version.changedAt });
  const seen = seenOn(remote, after);
  if (seen && !holdings.copies.some(({ version }) => accountsFor(version.clock, seen, holdings.rulings)))
    result.doubts.push({ kind: 'lost' });
}

/** A machine that lost power never says that its run is over. Once the work has gone on without it, a day is enough. */
function mayStillBeOpen(copy: Copy, { version }: SyncRecord, { copies, rulings }: Holdings): boolean {
  if (!copy.isOpen) return false;
  if (copies.some(({ writer, snapshot }) => writer === copy.writer && snapshot > copy.snapshot)) return false;
  const hasGoneOn = byClocks(version?.clock ?? {}, copy.version.clock, rulings) === 'newer';
  return !hasGoneOn || clock.now() - copy.version.changedAt < DAY;
}

async function consider(pulling: Pulling, copy: Copy, holdings: Holdings, result: PullResult): Promise<void> {
  const { context, sessionStore, options } = pulling;
  const { machine, id } = copy;
  const record = isHere(sessionStore) ? readRecord(sessionStore) : undefined;
  const rulings = distinctRulings([...holdings.rulings, ...(record?.rulings ?? [])]);
  const standing = standingOf(record?.version, copy.version, rulings);
  const hasItsWork = record?.version && accountsFor(record.version.clock, copy.version.clock, rulings);
  if (hasItsWork && standing !== 'older') return;

  const force = options.force && !takenIn(result);
  const snapshot = setAsideIn(sessionStore, copy.version.clock);
  if (snapshot && !force && standing !== 'overruled') result.doubts.push({ kind: 'diverged', machine, snapshot });
  else if (!record && !options.isAsked && wasForgotten(context, id, 'session'))
    result.doubts.push({ kind: 'forgotten', machine });
  else if (!options.isOpen && !runningSessions(context).has(id))
    await tryToTake(pulling, copy, holdings, { force, rulings }, result);
  else if (!hasItsWork) result.doubts.push({ kind: 'running', machine });
}

async function tryToTake(
  pulling: Pulling,
  copy: Copy,
  { copies }: Holdings,
  terms: { force?: boolean; rulings: Ruling[] },
  result: PullResult,
): Promise<void> {
  const { context, remote, sessionStore, staging, options } = pulling;
  const { machine } = copy;
  try {
    const builtOn = copies.filter((other) => other !== copy && covers(copy.version.clock, other.version.clock));
    const fetched = await fetchCopy(context, remote, [copy, ...builtOn], staging, options.onProgress);
    const committed = await take(context, remote, fetched, { ...options, ...terms }, result.problems);
    const { move, snapshot } = committed;
    result.wasFound = true;
    result.fetched.push({ ...committed, machine });
    if (move === 'set aside' && snapshot) result.doubts.push({ kind: 'diverged', machine, snapshot });
  } catch (error) {
    if (error instanceof RemoteError || !isExpected(error)) throw error;
    if (error instanceof ArrivingError) result.doubts.push({ kind: 'arriving', machine });
    else result.problems.push(describeRefusal(remote, copy, error));
    if (!isHere(sessionStore)) bestEffort(() => fs.rmdirSync(sessionStore.dir)); // only if the refusal left it empty
  }
}

/** Keeps what others have settled, so that this store passes it on and warns of it no more. */
async function noteRulings({ context, remote, sessionStore }: Pulling, learnt: Ruling[]): Promise<void> {
  await withRecord(context, sessionStore.id, remote, async () => {
    const record = readRecord(sessionStore);
    const rulings = distinctRulings([...(record.rulings ?? []), ...learnt]);
    const setAside = record.setAside.filter(({ clock }) => !accountsFor(record.version?.clock ?? {}, clock, rulings));
    const isNews = rulings.length > (record.rulings?.length ?? 0) || setAside.length < record.setAside.length;
    if (isNews) writeRecord(sessionStore, { ...record, rulings, setAside });
  });
}

function describeRefusal(remote: Remote, { machine, dir }: Copy, error: unknown): string {
  const refusal = `the copy from ${machine} was not pulled: ${messageOf(error)}`;
  return error instanceof DamageError || error instanceof UndecryptableError
    ? `${refusal}. It lies in ${remote.shownPath(dir)}; on that machine, \`cr snapshots verify --remote\` and a push mend it`
    : refusal;
}
