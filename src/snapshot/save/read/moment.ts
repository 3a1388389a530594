// Takes a unit as it was at one moment, with no lock, as a virtual machine is migrated: list it, copy what differs from
// the copy in hand, and list it again. If the two listings agree, the copy is a moment. Otherwise, go round again.
//
// One log may be written meanwhile, if it is copied last and is not begun again. Its program can start from any length
// of it, and so a writer that never pauses only has to leave the other files alone for the length of a round.
import fs from 'node:fs';
import { clock } from '../../../base/clock.ts';
import { ifExpected, isSerious } from '../../../base/errors.ts';
import { sleep } from '../../../base/event-loop.ts';
import { readAt } from '../../../base/files.ts';
import { MINUTE, SECOND } from '../../../base/units.ts';
import type { Entry } from '../../../store/entry.ts';
import {
  type Change,
  changedWithin,
  DISTRUSTED,
  entryOf,
  isFresh,
  type LiveEntry,
  sameStamp,
} from '../../live-entry.ts';
import { onLive, openLive, readBlocks, readEntry, STOPPED, statLive, UnreadError } from '../../read-entry.ts';
import { Scope } from '../../scope.ts';
import { hasRole, isUnfinished, type Unit } from '../../units.ts';
import { type Survey, survey } from '../survey.ts';
import { rootsOf } from '../tasks.ts';
import { assertWithinLimit, type Reading } from './file.ts';
import { RawCopies } from './raw-copies.ts';

/** A unit that has not been written for this long is read straight into the store, as is any file that is far older. */
const QUIET_FOR = { unit: 2 * SECOND, file: MINUTE };
const HEAD_BYTES = 100;

export interface Moment {
  survey: Survey;
  /** For each of its changes. */
  entries: Entry[];
}

interface Copy {
  live: LiveEntry;
  /** It had been written within a tick, so that another write may have left its stamp as it was. */
  wasFresh: boolean;
  head: Buffer;
  round: number;
  /** Unset while it is only a raw copy. */
  entry?: Entry;
}

/** Undefined if the unit did not stand still in the first round, nor for `patience` milliseconds after it. */
export async function takeMoment(reading: Reading, place: Survey, unit: Unit, patience: number) {
  const raw = new RawCopies(reading);
  try {
    const rounds = new Rounds(reading, place, unit, raw);
    let moment = await rounds.next();
    for (const end = clock.steady() + patience; !moment && clock.steady() < end; ) {
      await sleep(2 + Math.random() * 10); // at random, so as not to keep step with a writer
      moment = await rounds.next();
    }
    return moment;
  } finally {
    raw.close();
  }
}

class Rounds {
  private readonly reading: Reading;
  private readonly place: Survey;
  private readonly unit: Unit;
  private readonly raw: RawCopies;
  private readonly copies = new Map<string, Copy>();
  private round = 0;

  constructor(reading: Reading, place: Survey, unit: Unit, raw: RawCopies) {
    this.reading = reading;
    this.place = place;
    this.unit = unit;
    this.raw = raw;
  }

  async next(): Promise<Moment | undefined> {
    this.round++;
    try {
      const before = await this.list();
      if (!(await this.copyWhatDiffers(before))) return undefined;
      const after = await this.list();
      if (!(await this.agree(before, after))) return undefined;
      const unfinished = this.unfinishedFile(after);
      if (unfinished && (await this.hasFinishedVersion(unfinished))) return undefined;
      const entries = await this.store(after);
      return { survey: after, entries: unfinished ? entries.map((entry) => ({ ...entry, writing: true })) : entries };
    } catch (error) {
      if (error instanceof UnreadError && error.isGone) return undefined;
      throw error;
    }
  }

  private async list(): Promise<Survey> {
    const { batches, saving, signal } = this.reading;
    const { known, source } = this.place;
    const isMember = (path: string): boolean =>
      source.mountOf(path) !== undefined && (this.unit.make !== 'file' || !onLive(() => source.hasFolder(path)));
    const scope = new Scope(rootsOf(this.unit).filter(isMember));
    const listed = await survey(batches, this.place, { config: saving.config, scope, signal, known });
    if (signal?.aborted) throw new UnreadError(STOPPED);
    const unseen = listed.skipped.find(isSerious);
    if (unseen) throw new UnreadError(`it is of no use without ${unseen.path}: ${unseen.reason}`);
    return listed;
  }

  private isLog({ path }: LiveEntry): boolean {
    return hasRole('log', path, this.unit);
  }

  private async copyWhatDiffers({ changes }: Survey): Promise<boolean> {
    const isBusy = this.round > 1 || changes.some((change) => changedWithin(change, QUIET_FOR.unit));
    const differing = changes.filter((change) => {
      const copy = this.copies.get(change.path);
      return !copy || copy.wasFresh || !sameStamp(change, copy.live);
    });
    for (const change of differing.sort((a, b) => Number(this.isLog(a)) - Number(this.isLog(b)))) {
      this.copies.delete(change.path);
      const copy = await this.copy(change, isBusy && changedWithin(change, QUIET_FOR.file));
      if (!copy) return false;
      this.copies.set(change.path, copy);
    }
    return true;
  }

  private async copy(change: Change, isRaw: boolean): Promise<Copy | undefined> {
    const { reading, raw, round } = this;
    const { source, folder } = this.place;
    const { draft } = reading.batches;
    if (change.type !== 'file') {
      const entry = await readEntry(source, change, folder.id, draft);
      return { live: change, wasFresh: false, head: Buffer.alloc(0), round, entry };
    }
    draft.mayReuse([change.held, change.current].filter((version) => version !== undefined));
    return this.withOpen(change, async (fd, live) => {
      const head = onLive(() => readAt(fd, Buffer.alloc(HEAD_BYTES), 0));
      const copy: Copy = { live, wasFresh: isFresh(live), head, round };
      if (isRaw && raw.reserve(live.path, live.size)) {
        const isWorthIt = (): boolean => this.isLog(live) || sameStamp(live, statLive(source, live, fd));
        return (await raw.copy(live.path, fd, live.size, isWorthIt)) ? copy : undefined;
      }
      const { chunks, size } = await readBlocks(fd, live.size, draft, reading);
      return size === live.size ? { ...copy, entry: this.entryFor(copy, chunks) } : undefined;
    });
  }

  private async agree(before: Survey, after: Survey): Promise<boolean> {
    if (before.isShaky || after.isShaky) return false;
    if (!samePaths(before.changes, after.changes) || !samePaths(before.absent, after.absent)) return false;
    const files = after.changes.filter(({ type }) => type !== 'dir');
    const earlier = before.changes.filter(({ type }) => type !== 'dir');
    const moved = files.filter((live, i) => !sameStamp(live, earlier[i]));
    if (moved.length > 1 || !moved.every((live) => this.isLog(live))) return false;
    for (const live of files) if (!moved.includes(live) && !(await this.isAsCopied(live))) moved.push(live);
    const [log, another] = moved;
    return !log || (!another && this.isLog(log) && (await this.hasOnlyGoneOn(log)));
  }

  private async isAsCopied(live: LiveEntry): Promise<boolean> {
    const copy = this.copyOf(live);
    if (!sameStamp(live, copy.live)) return false;
    if (!copy.wasFresh) return true;
    return !copy.entry && this.withOpen(live, (fd) => this.raw.matches(live.path, fd, live.size));
  }

  private async hasOnlyGoneOn(log: LiveEntry): Promise<boolean> {
    const { live, head, round } = this.copyOf(log);
    if (round !== this.round || log.inode !== live.inode || log.size < live.size) return false;
    return this.withOpen(log, async (fd) => head.equals(onLive(() => readAt(fd, Buffer.alloc(head.length), 0))));
  }

  /** One that has looked so for long is taken to be meant so. */
  private unfinishedFile({ changes: [file], scanned }: Survey): Change | undefined {
    if (!file || scanned > 1 || !changedWithin(file, QUIET_FOR.file)) return undefined;
    return isUnfinished(this.copyOf(file).head, file.size) ? file : undefined;
  }

  /** Without one there is nothing better to keep, and a preallocated database never has one. */
  private async hasFinishedVersion({ current }: Change): Promise<boolean> {
    if (!current) return false;
    const content = this.reading.batches.listing.history.content(current);
    const { value: head } = await content.next().catch(ifExpected({ value: undefined }));
    return head !== undefined && !isUnfinished(head, current.size);
  }

  private async store({ changes }: Survey): Promise<Entry[]> {
    const entries: Entry[] = [];
    for (const copy of changes.map((change) => this.copyOf(change)))
      entries.push(copy.entry ?? this.entryFor(copy, await this.raw.save(copy.live.path, copy.live.size)));
    return entries;
  }

  private copyOf({ path }: LiveEntry): Copy {
    return this.copies.get(path) as Copy;
  }

  private entryFor({ live, wasFresh }: Copy, chunks: string[]): Entry {
    return entryOf(wasFresh ? { ...live, inode: DISTRUSTED } : live, this.place.folder.id, chunks);
  }

  private async withOpen<T>(listed: LiveEntry, use: (fd: number, opened: LiveEntry) => Promise<T>): Promise<T> {
    const { source } = this.place;
    const fd = openLive(source, listed.path);
    try {
      return await use(fd, assertWithinLimit(statLive(source, listed, fd), this.reading));
    } finally {
      fs.closeSync(fd);
    }
  }
}

const samePaths = (a: { path: string }[], b: { path: string }[]): boolean =>
  a.length === b.length && a.every(({ path }, i) => path === b[i]?.path);
