// The version of this store's newest snapshot. Only work moves its clock.
import type { Entry } from '../store/entry.ts';
import { type History, openNewest } from '../store/history.ts';
import { type Manifest, readManifests } from '../store/manifest.ts';
import { recency } from '../store/recency.ts';
import type { SessionStore } from '../store/session-store.ts';
import { contentOf, readerOf } from './content.ts';
import { readRecord, type SyncRecord } from './records.ts';
import { byClocks, type Content, isUnchanged, revised, type Version } from './version.ts';

interface Newest {
  history: History;
  manifest: Manifest;
  entries: Entry[];
}

/** Work that is not pushed yet goes to `writer`, by default one that nobody has seen. */
export async function versionNow(record: SyncRecord, newest: Newest, writer = 'unpushed'): Promise<Version> {
  const { history, manifest, entries } = newest;
  const { arriving, version } = record;
  const content = await contentOf(entries, readerOf(history));
  if (arriving && isUnchanged(content, arriving.content)) return revised(arriving, content);
  if (version && (await hasNoWorkSince(record, content, history))) return revised(version, content);
  const clock = { ...version?.clock, [writer]: manifest.number };
  return { clock, content, changedAt: Math.min(manifest.time, recency(manifest, 'any') || manifest.time) };
}

async function hasNoWorkSince(record: SyncRecord, content: Content, history: History): Promise<boolean> {
  const { version, origin } = record;
  if ([version?.content, origin].some((before) => before && isUnchanged(content, before))) return true;
  // An erasure rewrites every snapshot, so the one that the version was taken from has lost the same files.
  const manifests = readManifests(history.sessionStore);
  const snapshot = record.snapshot ?? lastExchanged(record, manifests);
  const taken = manifests.find(({ number }) => number === snapshot);
  if (!taken) return false;
  const { entries } = await history.listing(taken, 'all');
  return isUnchanged(content, await contentOf(entries, readerOf(history)));
}

/** Earlier releases did not record the snapshot. It is the last one pushed, unless a pull may have followed. */
function lastExchanged({ pushed }: SyncRecord, manifests: Manifest[]): number | undefined {
  const later = manifests.filter(({ number }) => number > (pushed?.snapshot ?? 0));
  return later.some(({ cause }) => cause === 'pull') ? undefined : pushed?.snapshot;
}

export async function newestVersion(sessionStore: SessionStore): Promise<Version | undefined> {
  const { manifest, history, entries } = await openNewest(sessionStore, [], 'all');
  return manifest && versionNow(readRecord(sessionStore), { manifest, history, entries });
}

/** `record`, once `version` is known to be that of `snapshot`. */
export function withVersion(record: SyncRecord, version: Version, snapshot: number): SyncRecord {
  const isSameClock = !!record.version && byClocks(record.version.clock, version.clock, []) === 'same';
  const origin = isSameClock ? (record.origin ?? record.version?.content) : undefined;
  return { ...record, version, snapshot, origin, arriving: undefined };
}
