// Which of another machine's files become current here, and which of ours go. Pure. The files of a database or a
// repository go together, since a mix of two copies would be neither.
import type { Omission } from '../../base/errors.ts';
import { groupBy, largest } from '../../base/lists.ts';
import { isAtOrUnder, parentOf } from '../../base/names.ts';
import { isConversationPath } from '../../claude/conversation.ts';
import type { Deletion } from '../../snapshot/archive/index-file.ts';
import { changedAt } from '../../snapshot/save/commit/versions.ts';
import { hasRole, holdsWork, type Known, knownAmong, unitOf } from '../../snapshot/units.ts';
import { currentByPath, type Entry, obstacleFinder, sameContent } from '../../store/entry.ts';

/** All that another machine's snapshot says. */
export interface Offer {
  entries: Entry[];
  deleted: Deletion[];
  skipped: Omission[];
  pending: string[];
}

/**
 * - `newer`: it is not known which side builds on the other, so the newer of two versions wins.
 * - `follow`: theirs builds on ours, so it wins whatever the times say.
 * - `switch`: theirs wins, and what only we have goes too.
 */
export type Rule = 'newer' | 'follow' | 'switch';

export interface Decision {
  taken: Entry[];
  /** Our paths that are to be deleted. */
  gone: Set<string>;
  /** What was not taken, and differs from ours. */
  conflicts: Omission[];
  /** Our files that stay, though the offer says nothing of them. */
  unlisted: string[];
}

type PathTest = (path: string) => boolean;

interface Facts {
  known: Known;
  theirs: Map<string, Entry>;
  isLeftOut: PathTest;
  isOursNewer: PathTest;
}

/** `ours` and the offer's entries are current ones. */
export function decide(ours: Entry[], offer: Offer, rule: Rule): Decision {
  const known = knownAmong(ours, offer.entries);
  const isOursNewer = rule === 'newer' ? newerTest(ours, offer.entries, known) : () => false;
  const [theirs, isLeftOut] = [currentByPath(offer.entries), leftOutBy(offer)];
  const gone = new Set(leaving(ours, offer, rule, { known, theirs, isLeftOut, isOursNewer }).map(({ path }) => path));
  // A folder stays for as long as anything in it does.
  for (const { path } of ours.filter((entry) => !gone.has(entry.path))) {
    for (let above = parentOf(path); gone.has(above); above = parentOf(above)) gone.delete(above);
  }
  const unlisted = ours
    .filter(({ path, type }) => type !== 'dir' && !theirs.has(path) && !gone.has(path))
    .map(({ path }) => path)
    .filter((path) => !isLeftOut(path) && !isConversationPath(path) && !theirs.has(groupOf(path, known)));
  return { ...coming(ours, offer.entries, known, isOursNewer), gone, unlisted };
}

/** The unit that a path belongs to, or else the path itself. */
const groupOf = (path: string, known: Known): string => unitOf(path, known)?.name ?? path;

function coming(ours: Entry[], offered: Entry[], known: Known, isOursNewer: PathTest) {
  const rivals = currentByPath(ours);
  const obstacleTo = obstacleFinder(ours.filter(({ path }) => isOursNewer(path)));
  const taken: Entry[] = [];
  const refused = new Set<string>();
  for (const entry of offered) {
    const { path, type } = entry;
    const rival = rivals.get(path);
    const loses = obstacleTo(path) !== undefined || isOursNewer(path);
    const differs = rival ? !sameContent(rival, entry) : type !== 'dir';
    if (!loses) taken.push(entry);
    else if (differs) refused.add(groupOf(path, known));
  }
  return { taken, conflicts: [...refused].map((path) => ({ path, reason: 'the store has a newer version' })) };
}

function leaving(ours: Entry[], offer: Offer, rule: Rule, { known, theirs, isLeftOut, isOursNewer }: Facts): Entry[] {
  const byGroup = <T extends { path: string }>(items: T[]) => groupBy(items, ({ path }) => groupOf(path, known));
  const [theirGroups, deletions] = [byGroup(offer.entries), byGroup(offer.deleted)];
  const deleted = new Set(offer.deleted.map(({ path }) => path));
  // Git's objects do no harm beside another copy's, and may be all that is left of a commit.
  const mayStay = (path: string): boolean => {
    const unit = unitOf(path, known);
    if (!unit || !hasRole('shared', path, unit)) return false;
    return rule === 'newer' || (rule === 'follow' && !deleted.has(path));
  };

  return [...byGroup(ours)].flatMap(([group, members]) => {
    if (theirGroups.has(group))
      return isOursNewer(group) ? [] : members.filter(({ path }) => !theirs.has(path) && !mayStay(path));
    if (isLeftOut(group)) return [];
    if (rule === 'switch') return members;
    const ofGroup = deletions.get(group);
    if (!ofGroup) return [];
    return rule === 'newer' && hasChangedSince(ofGroup, members) ? [] : members;
  });
}

/** What the other machine could not save, or does not keep at all, it did not delete. */
function leftOutBy({ entries, skipped, pending }: Offer): PathTest {
  const unread = [...skipped.map(({ path }) => path), ...pending];
  const hasConversation = entries.some(({ path }) => isConversationPath(path));
  return (path) => (isConversationPath(path) && !hasConversation) || unread.some((top) => isAtOrUnder(path, top));
}

/** Only a ctime shows a file that `tar` or `mv` has put back. */
function hasChangedSince(deletions: Deletion[], members: Entry[]): boolean {
  const latest = (timeOf: (deletion: Deletion) => number): number => largest(deletions, timeOf);
  const deletedAt = latest(({ deletedAt }) => deletedAt * 1000);
  const mtime = latest(({ mtime }) => mtime);
  return members.some((entry) => entry.mtime > mtime || changedAt(entry) > deletedAt);
}

/** Work decides before any other change does, since even a look writes to a repository or a database. */
function newerTest(ours: Entry[], theirs: Entry[], known: Known): PathTest {
  const isWork = (entry: Entry): boolean => {
    const unit = unitOf(entry.path, known);
    return !unit || holdsWork(unit, entry);
  };
  const [ourWork, theirWork] = [timesOf(ours.filter(isWork), known), timesOf(theirs.filter(isWork), known)];
  const [ourChange, theirChange] = [timesOf(ours, known), timesOf(theirs, known)];
  return (path) =>
    ourWork(path) === theirWork(path) ? ourChange(path) > theirChange(path) : ourWork(path) > theirWork(path);
}

/** When a path last changed. A folder is as new as the newest file in it, and a unit as its newest member. */
function timesOf(tree: Entry[], known: Known): (path: string) => number {
  const times = new Map<string, number>();
  for (const { path, mtime } of tree) {
    for (let at = groupOf(path, known); at; at = parentOf(at)) times.set(at, Math.max(mtime, times.get(at) ?? mtime));
  }
  return (path) => times.get(groupOf(path, known)) ?? Number.NEGATIVE_INFINITY;
}
