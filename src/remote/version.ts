// Which of two copies of a session moved on. Snapshot numbers and times cannot say: each machine has its own, and a
// restore adds a snapshot that changes nothing. Pure.

import { isObject } from '../base/jsonc.ts';
import { isCount, isText, isTime, optional, shaped } from '../base/shape.ts';
import { isHash } from '../store/seal.ts';

/** A version vector: for each writer that worked on the session, the last of its snapshots that this builds on. */
export type Clock = Record<string, number>;

/** See content.ts. */
export interface Content {
  files: string;
  /** Modes, mtimes and empty folders. */
  details?: string;
  conversation?: string;
  turn?: string;
}

export interface Version {
  clock: Clock;
  /** Counts changes of details since the clock last moved. They travel, and never stand against work. */
  revision?: number;
  content: Content;
  changedAt: number;
}

/** A stretch of one writer's snapshots that lost when somebody settled a divergence. Every machine passes it on. */
export interface Ruling {
  writer: string;
  after: number;
  upTo: number;
}

/** How this store's copy stands against another. */
export type Standing = 'missing' | 'same' | 'older' | 'newer' | 'diverged' | 'overruled';

export const isClock = (value: unknown): boolean => isObject(value) && Object.values(value).every(isCount);

export const isContent = shaped<Content>({
  files: isHash,
  details: optional(isHash),
  conversation: optional(isHash),
  turn: optional(isHash),
});

export const isVersion = shaped<Version>({
  clock: isClock,
  revision: optional(isCount),
  content: isContent,
  changedAt: isTime,
});

export const isRuling = shaped<Ruling>({ writer: isText, after: isCount, upTo: isCount });

export const covers = (a: Clock, b: Clock): boolean =>
  Object.entries(b).every(([writer, number]) => (a[writer] ?? 0) >= number);

export const buildsOn = (a: Clock, b: Clock): boolean => covers(a, b) && !covers(b, a);

/** What is left of a clock without the work that was overruled. */
export function withoutOverruled(clock: Clock, rulings: Ruling[]): Clock {
  const left = { ...clock };
  for (const { writer, after, upTo } of rulings.toSorted((a, b) => b.after - a.after)) {
    const number = left[writer] ?? 0;
    if (number > after && number <= upTo) left[writer] = after;
  }
  return left;
}

export const isOverruled = (clock: Clock, rulings: Ruling[]): boolean =>
  !covers(withoutOverruled(clock, rulings), clock);

const overrules = (a: Clock, b: Clock, rulings: Ruling[]): boolean =>
  !isOverruled(a, rulings) && isOverruled(b, rulings) && buildsOn(a, withoutOverruled(b, rulings));

export function byClocks(ours: Clock, theirs: Clock, rulings: Ruling[]): Standing {
  if (overrules(theirs, ours, rulings)) return 'overruled';
  if (overrules(ours, theirs, rulings)) return 'newer';
  if (covers(ours, theirs)) return covers(theirs, ours) ? 'same' : 'newer';
  return covers(theirs, ours) ? 'older' : 'diverged';
}

/** Whether `theirs` has no work that `ours` lacks, or only work that lost to it. */
export const accountsFor = (ours: Clock, theirs: Clock, rulings: Ruling[]): boolean =>
  ['same', 'newer'].includes(byClocks(ours, theirs, rulings));

export function standingOf(ours: Version | undefined, theirs: Version, rulings: Ruling[]): Standing {
  if (!ours) return 'missing';
  const standing = byClocks(ours.clock, theirs.clock, rulings);
  if (standing === 'newer') return standing;
  if (standing === 'same') return isRevised(ours, theirs) ? 'older' : 'same';
  if (!isSameWork(ours.content, theirs.content)) return standing;
  return standing === 'older' && ours.content.details !== theirs.content.details ? 'older' : 'same';
}

const isRevised = (ours: Version, theirs: Version): boolean =>
  (theirs.revision ?? 0) > (ours.revision ?? 0) && ours.content.files === theirs.content.files;

const isSameWork = (a: Content, b: Content): boolean =>
  isUnchanged(a, b) && isUnchanged(b, a) && !a.conversation === !b.conversation;

/** A conversation that expired is no work, and neither is one that gained no turn. */
export function isUnchanged(now: Content, before: Content): boolean {
  if (now.files !== before.files) return false;
  if (now.conversation === before.conversation) return true;
  // Earlier releases kept no details and no turn, so that there the lack of one says nothing.
  if (now.conversation && !now.details) return false;
  return now.turn === undefined || now.turn === before.turn;
}

/** `version` as it is once its content has become `content` with no work. */
export function revised(version: Version, content: Content): Version {
  const { files, details = content.details } = version.content;
  const isRetouched = files === content.files && details !== content.details;
  return { ...version, content, revision: isRetouched ? (version.revision ?? 0) + 1 : version.revision };
}

/**
 * The clock and the rulings by which `winner` overrules `losers`. `next` is a snapshot of the deciding store that no
 * clock names yet, for a winner that had lost before or that a loser builds on.
 */
export function settle(winner: Clock, losers: Clock[], known: Ruling[], next: Clock) {
  const needsNewClock = isOverruled(winner, known) || losers.some((loser) => covers(loser, winner));
  const clock = needsNewClock ? { ...withoutOverruled(winner, known), ...next } : winner;
  const added = losers
    .flatMap((loser) => Object.entries(loser))
    .map(([writer, upTo]) => ({ writer, after: clock[writer] ?? 0, upTo }))
    .filter(({ after, upTo }) => upTo > after);
  return { clock, rulings: distinctRulings([...known, ...added]) };
}

export const distinctRulings = (rulings: Ruling[]): Ruling[] => [
  ...new Map(rulings.map((ruling) => [`${ruling.writer} ${ruling.after} ${ruling.upTo}`, ruling])).values(),
];
