// The summary that a push ends with, and the record of it.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { metadataOf } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import { runningSessions } from '../../session/running.ts';
import { type Manifest, readManifests } from '../../store/manifest.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { deletionsIn, stillDeleted } from '../deletions.ts';
import { awaitedIn, copyDir, encodeSummary, type Folders, type Holdings, type Summary } from '../layout.ts';
import { versionNow, withVersion } from '../local-version.ts';
import { asNewWriter, isWrittenBy, readRecord, type SyncRecord, writeRecord } from '../records.ts';
import { byClocks, type Clock, distinctRulings, settle, type Version } from '../version.ts';
import type { Frozen } from './freeze.ts';

const REMEMBERED_SUMMARIES = 20;

export interface Summarised {
  record: SyncRecord;
  summary: Summary;
  /** It overrules another machine's work. */
  hasSettled: boolean;
}

/** Adds the summary to the frozen copy, and records it before anyone can have seen it. It overrules `rivals`. */
export async function summarise(
  context: Context,
  source: SessionStore,
  frozen: Frozen,
  folders: Folders,
  rivals?: Holdings,
): Promise<Summarised> {
  const known = readRecord(source);
  const there = folders.copies.get(copyDir(source.id, known.writer));
  const before = there && !isWrittenBy(known, there) ? asNewWriter(known) : known;

  const { manifest, history, entries, sessionStore } = frozen;
  const manifests = readManifests(sessionStore);
  const now = await versionNow(before, frozen, before.writer);
  const losers = rivals ? losersAmong(rivals, before, now) : [];
  const allRulings = distinctRulings([...(before.rulings ?? []), ...(rivals?.rulings ?? [])]);
  const { clock, rulings } =
    losers.length > 0
      ? settle(now.clock, losers, allRulings, { [before.writer]: manifest.number })
      : { clock: now.clock, rulings: allRulings };
  // An earlier release knows no rulings, and of two copies that diverged takes the later.
  const version = { ...now, clock, changedAt: losers.length > 0 ? manifest.time : now.changedAt };
  const accountedUpTo = before.deletions ? before.pushed?.snapshot : 0;
  const deletions = stillDeleted(
    [...(before.deletions ?? []), ...(await deletionsIn(history, accountedUpTo))],
    entries,
  );
  const runs = [...new Set([...(before.runs ?? []), ...manifests.flatMap(runOf)])].slice(0, 2);

  const { title, project, lastRun } = metadataOf(manifest);
  const { number: snapshot, files, bytes } = manifest;
  const hasPins = manifests.some(({ number }) => manifest.pinned.includes(number));
  const summary: Summary = {
    ...{ snapshot, version, machine: os.hostname(), title, project, files, bytes, deletions, rulings },
    isOpen: (lastRun === 'open' && runningSessions(context).has(source.id)) || undefined,
    isDisposable: (runs.length < 2 && !hasPins) || undefined,
  };
  const { name, text } = encodeSummary(summary);
  fs.writeFileSync(path.join(sessionStore.dir, name), text);
  const recent = [...before.summaries, name].slice(-REMEMBERED_SUMMARIES);
  const summaries = [...new Set([...before.summaries.filter((old) => there?.sizes.has(old)), ...recent])];
  const setAside = rivals ? [] : before.setAside;
  const record = { ...withVersion(before, version, snapshot), summaries, rulings, deletions, runs, setAside };
  writeRecord(source, record);
  return { record, summary, hasSettled: losers.length > 0 };
}

/** Work that only builds on ours is no rival. A pull takes it. */
function losersAmong(rivals: Holdings, { writer, setAside }: SyncRecord, { clock }: Version): Clock[] {
  const isRival = (other: Clock): boolean => ['diverged', 'overruled'].includes(byClocks(clock, other, rivals.rulings));
  const awaited = awaitedIn(rivals, clock).filter((folder) => folder.writer !== writer);
  return [
    ...rivals.copies
      .filter((copy) => copy.writer !== writer)
      .map(({ version }) => version.clock)
      .filter(isRival),
    ...setAside.map((aside) => aside.clock),
    ...awaited.map((folder) => ({ [folder.writer]: folder.highest })),
  ];
}

/** A `cr save` by hand counts as a run of its own. A pull's and a restore's snapshots count as none. */
const runOf = ({ run, cause, number }: Manifest): string | never[] => run ?? (cause === 'manual' ? String(number) : []);
