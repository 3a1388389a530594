// The one way by which another machine's files enter a listing, whether they came by a pull or in an archive.
import { clock } from '../../base/clock.ts';
import type { Omission } from '../../base/errors.ts';
import { isAtOrUnder } from '../../base/names.ts';
import { isConversationPath, JOB } from '../../claude/conversation.ts';
import { withUsableModes } from '../../snapshot/restore/modes.ts';
import { supersede, withdraw } from '../../snapshot/save/commit/reconcile.ts';
import type { Base } from '../../store/amend.ts';
import {
  currentByPath,
  type Entry,
  isAttached,
  isCurrent,
  isSpare,
  sameContent,
  sameVersion,
} from '../../store/entry.ts';
import { type Manifest, MOST_OMISSIONS } from '../../store/manifest.ts';
import type { Context } from '../context.ts';
import { decide, type Offer, type Rule } from './decide.ts';

export interface Adopted {
  entries: Entry[];
  /** What the new snapshot lacks, so that a restore names it. */
  omissions: Pick<Manifest, 'skipped' | 'pending'>;
  conflicts: Omission[];
  /** Our files that gave way to theirs, or to their deletion. */
  replaced: string[];
  /** Our files that stay, though the offer says nothing of them. */
  unlisted: string[];
}

/** Stores the content of entries in the draft, and returns them as it has them. */
export type StoreContent = (entries: Entry[]) => Promise<Entry[]>;

/** Entries from another machine, as this one may store them. Like tar for an ordinary user, it grants no set-id bits. */
export function asLocal({ config }: Context, entries: Entry[]): Entry[] {
  const mayEnter = ({ path }: Entry): boolean =>
    isConversationPath(path) ? config.keepConversations !== false : !isAttached(path) || isAtOrUnder(path, JOB);
  return withUsableModes(entries.filter(mayEnter)).map((entry) => ({
    ...entry,
    mode: entry.type === 'dir' ? entry.mode : entry.mode & 0o1777,
    seen: [],
    doubt: undefined,
  }));
}

/** Without `store`, the draft has all their content already. */
export async function adopt(base: Base, offer: Offer, rule: Rule, store?: StoreContent): Promise<Adopted> {
  const ours = currentByPath(base.entries);
  const theirs = offer.entries.filter(isCurrent);
  const { taken, gone, conflicts, unlisted } = decide([...ours.values()], { ...offer, entries: theirs }, rule);
  const changed = notYetIn(base, taken);
  const wanted = [...changed, ...offer.entries.filter(isSpare)];
  const stored = store ? await store(wanted) : wanted;

  const touched = new Set([...gone, ...wanted.map(({ path }) => path)]);
  const isOutdated = (entry: Entry): boolean => isSpare(entry) && (rule !== 'newer' || touched.has(entry.path));
  const rest = withdraw(
    base.entries.filter((entry) => !isOutdated(entry)),
    gone,
    clock.now(),
  );
  const rewritten = changed.filter((entry) => !sameContent(ours.get(entry.path) ?? entry, entry));
  return {
    entries: [...supersede(rest, stored.filter(isCurrent)), ...stored.filter(isSpare)],
    omissions: omissionsOf(rule === 'newer' ? [stillLacking(base.manifest, taken), offer] : [offer]),
    conflicts,
    unlisted,
    replaced: [...gone, ...rewritten.map(({ path }) => path)].filter((path) => ours.get(path)?.type !== 'dir').sort(),
  };
}

/** Those of `theirs` that are not current and intact here already. */
export function notYetIn({ draft, entries }: Base, theirs: Entry[]): Entry[] {
  const current = currentByPath(entries);
  return theirs.filter((entry) => {
    const ours = current.get(entry.path);
    if (!ours) return true;
    // Each machine gives attached files a time of its own as it puts them back.
    const isSame = sameVersion(isAttached(entry.path) ? { ...ours, mtime: entry.mtime } : ours, entry);
    return !isSame || !entry.chunks.every((id) => draft.has(id));
  });
}

type Lacking = Pick<Offer, 'skipped' | 'pending'>;

function stillLacking(manifest: Manifest | undefined, taken: Entry[]): Lacking {
  const supplied = new Set(taken.filter(({ type }) => type !== 'dir').map(({ path }) => path));
  const { skipped = [], pending = [] } = manifest ?? {};
  return {
    skipped: skipped.filter(({ path }) => !supplied.has(path)),
    pending: pending.filter((path) => !supplied.has(path)),
  };
}

function omissionsOf(sides: Lacking[]): Adopted['omissions'] {
  const skipped = new Map(sides.flatMap((side) => side.skipped).map((skip) => [skip.path, skip]));
  const pending = [...new Set(sides.flatMap((side) => side.pending))].slice(0, MOST_OMISSIONS);
  return { skipped: [...skipped.values()].slice(0, MOST_OMISSIONS), pending: pending.length > 0 ? pending : undefined };
}
