// Commits another machine's snapshot to this store, as one snapshot: either as the current version, or beside it.
import { clock } from '../../base/clock.ts';
import { isConversationPath } from '../../claude/conversation.ts';
import { metadataOf } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import { isExpired, transcriptIn } from '../../session/conversation/conversation.ts';
import { wasForgotten } from '../../session/erase/notes.ts';
import { adopt, asLocal, notYetIn } from '../../session/transfer/adopt.ts';
import type { Offer } from '../../session/transfer/decide.ts';
import { asOtherSide } from '../../snapshot/save/commit/versions.ts';
import { addUnchanged, amend, type Base, withPin } from '../../store/amend.ts';
import type { Fields } from '../../store/draft.ts';
import { currentByPath, type Entry, isCurrent } from '../../store/entry.ts';
import { readHead } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import { contentOf, isWork } from '../content.ts';
import { deletionTest, stillDeleted } from '../deletions.ts';
import { versionNow, withVersion } from '../local-version.ts';
import { readRecord, type SyncRecord, writeRecord } from '../records.ts';
import { covers, isOverruled, type Ruling, settle } from '../version.ts';
import { evidenceOf } from './evidence.ts';
import type { Fetched } from './fetch.ts';
import { type Move, moveFor } from './move.ts';

export interface Committed {
  move: Move;
  /** The snapshot here that holds their work. */
  snapshot?: number;
  /** After a switch, the pinned snapshot with our work. */
  overruled?: { snapshot: number; withConversation: boolean };
  /** Our files that they no longer list, and do not call deleted. */
  unlisted?: string[];
  /** Why their conversation was not taken. */
  leftOut?: 'has expired' | 'was forgotten' | 'is not kept';
}

export interface Terms {
  force?: boolean;
  isAsked?: boolean;
  rulings: Ruling[];
  /** Runs just before their snapshot becomes current, and may throw to keep it from that. */
  beforeTaking(base: Base, transcript: Entry | undefined): Promise<void>;
}

/** The next snapshot if there is to be one, and the record that goes with it. */
interface Plan extends Committed {
  edit?: { entries: Entry[]; fields: Fields };
  record: SyncRecord;
}

export async function commitCopy(context: Context, fetched: Fetched, terms: Terms): Promise<Committed> {
  const sessionStore = storeOf(context, fetched.copy.id);
  const before = readRecord(sessionStore);
  // A snapshot that holds work set aside shows that when it is asked for, so ours needs one of its own to be pinned in.
  const maySwitch = terms.force || isOverruled(before.version?.clock ?? {}, terms.rulings);
  const showsOtherSide = readHead(sessionStore).manifest?.parts.some(({ summary }) => summary?.displaced);
  if (maySwitch && showsOtherSide) await addUnchanged(sessionStore, context.config);

  const plans: Plan[] = [];
  await amend(sessionStore, context.config, async (base) => {
    const plan = await planFor(context, base, { ...before, rulings: terms.rulings }, fetched, terms);
    plans.push(plan);
    if (plan.edit && plan.move !== 'set aside') {
      await terms.beforeTaking(base, transcriptIn(plan.edit.entries));
      sessionStore.create();
      writeRecord(sessionStore, { ...before, arriving: plan.record.version, rulings: plan.record.rulings });
    }
    return plan.edit;
  });
  const { record, edit: _, ...committed } = plans.at(-1) as Plan;
  if (committed.snapshot !== undefined) writeRecord(sessionStore, record);
  return committed;
}

async function planFor(
  context: Context,
  base: Base,
  record: SyncRecord,
  fetched: Fetched,
  terms: Terms,
): Promise<Plan> {
  const { manifest } = base;
  const ours = manifest && (await versionNow(record, { ...base, manifest }));
  const move = moveFor(await evidenceOf(base, ours, fetched, terms.rulings), terms.force);
  if (manifest && ours && (move === 'keep' || move === 'agree')) {
    const agreed = { ...fetched.copy.version, content: ours.content };
    const snapshot = manifest.number;
    return { move, snapshot, record: move === 'agree' ? withVersion(record, agreed, snapshot) : record };
  }
  const offered = asLocal(context, fetched.entries);
  const leftOut = transcriptIn(fetched.entries) && reasonToLeaveOut(context, base, fetched, terms);
  const theirs = offered.filter(({ path }) => !leftOut || !isConversationPath(path));
  if (!manifest && leftOut && !theirs.some(isWork)) return { move: 'keep', leftOut, record };
  if (move === 'set aside') return { ...(await settingAside(base, record, theirs, fetched)), leftOut };
  return { ...(await taking(context, base, record, theirs, fetched, move === 'switch' ? move : 'follow')), leftOut };
}

function reasonToLeaveOut(context: Context, base: Base, fetched: Fetched, { isAsked }: Terms): Committed['leftOut'] {
  if (context.config.keepConversations === false) return 'is not kept';
  const { transcriptTime } = metadataOf(fetched.manifest);
  const about = { ...metadataOf(base.manifest), transcriptTime };
  if (isExpired(context, { ...fetched.manifest, about })) return 'has expired';
  if (isAsked || transcriptIn(base.entries)) return undefined;
  return wasForgotten(context, fetched.copy.id, 'conversation') ? 'was forgotten' : undefined;
}

/** A snapshot shows its displaced entries when it is asked for by number, and the next one drops them. */
async function settingAside(base: Base, record: SyncRecord, theirs: Entry[], fetched: Fetched): Promise<Plan> {
  const { number: snapshot } = base.draft;
  const { clock } = fetched.copy.version;
  const differing = await fetched.store(base.draft, notYetIn(base, theirs.filter(isCurrent)));
  const entries = base.entries.concat(asOtherSide(base.entries.filter(isCurrent), currentByPath(theirs), differing));
  const others = record.setAside.filter((other) => !covers(clock, other.clock));
  return {
    move: 'set aside',
    snapshot,
    edit: { entries, fields: { cause: 'pull', saved: 'nothing', pinned: withPin(base.manifest, snapshot) } },
    record: { ...record, setAside: [...others, { clock, snapshot }] },
  };
}

async function taking(
  context: Context,
  base: Base,
  record: SyncRecord,
  theirs: Entry[],
  fetched: Fetched,
  move: 'follow' | 'switch',
): Promise<Plan> {
  const { manifest, draft } = base;
  const { version } = fetched.copy;
  const store = (entries: Entry[]) => fetched.store(draft, entries);
  const { entries, omissions, unlisted } = await adopt(base, offerOf(base, theirs, fetched), move, store);
  const fields = { ...fieldsFor(context, base, fetched, theirs), ...omissions };

  const isSwitch = move === 'switch' && manifest !== undefined;
  const { rulings = [] } = record;
  const settled = isSwitch
    ? settle(version.clock, [record.version?.clock ?? {}], rulings, { [record.writer]: draft.number })
    : { clock: version.clock, rulings };
  const taken = { ...version, clock: settled.clock, content: await contentOf(entries, fetched.readChunk) };
  const withConversation = Boolean(transcriptIn(theirs) && transcriptIn(base.entries));
  return {
    move,
    snapshot: draft.number,
    unlisted,
    overruled: isSwitch ? { snapshot: manifest.number, withConversation } : undefined,
    edit: { entries, fields: isSwitch ? { ...fields, pinned: withPin(manifest) } : fields },
    record: {
      ...withVersion({ ...record, version: undefined }, taken, draft.number),
      rulings: settled.rulings,
      deletions: stillDeleted([...(record.deletions ?? []), ...fetched.deletions], entries),
      setAside: record.setAside.filter((other) => !covers(version.clock, other.clock)),
    },
  };
}

function offerOf(base: Base, entries: Entry[], { manifest, deletions }: Fetched): Offer {
  const [listed, isDeleted] = [currentByPath(entries), deletionTest(deletions)];
  const deleted = base.entries
    .filter((entry) => isCurrent(entry) && !listed.has(entry.path) && isDeleted(entry.path))
    .map(({ path, mtime }) => ({ path, mtime, deletedAt: manifest.time }));
  return { entries, deleted, skipped: manifest.skipped, pending: manifest.pending ?? [] };
}

/** Of the other machine's metadata, nothing that names a place is taken. */
function fieldsFor({ cwd, slug }: Context, { manifest }: Base, fetched: Fetched, theirs: Entry[]): Fields {
  const { title, titleRank, uses, lastRun, exit, launch } = metadataOf(fetched.manifest);
  const { plan, transcriptTime } = metadataOf(transcriptIn(theirs) ? fetched.manifest : manifest);
  // A run that is still going on there would look cut off here.
  const run = { lastRun: fetched.copy.isOpen ? undefined : lastRun, exit, launch };
  const about = { project: cwd, slug, ...metadataOf(manifest), title, titleRank, uses, ...run, plan, transcriptTime };
  return { cause: 'pull', about, savedAt: Math.min(fetched.manifest.savedAt, clock.now()) };
}
