// Makes this store's folder on the remote match the session's folder here. Until the new summary is there, all that the
// old one needs is there too, so a push can be cut off at any moment.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { unlessAbsent } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { KiB } from '../../base/units.ts';
import { metadataOf } from '../../claude/metadata.ts';
import type { Context } from '../../session/context.ts';
import { takeTurn } from '../../session/running.ts';
import { sha256 } from '../../store/seal.ts';
import { type SessionStore, storeOf } from '../../store/session-store.ts';
import { copyDir, encodeSummary, type Folders, indexKey, indexName, isSummaryName, listFolders } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { asNewWriter, readRecord, type SyncRecord, versionNow, writeRecord } from '../records.ts';
import { withStaging } from '../staging.ts';
import { contentOf } from '../version.ts';
import { assertSound, type Frozen, freeze } from './freeze.ts';

const INDEXED_FROM_BYTES = 256 * KiB;
const REMEMBERED_SUMMARIES = 20;

export function pushSession(context: Context, remote: Remote, id: string, onProgress?: Progress) {
  const source = storeOf(context, id);
  // Keeps a pull from changing the snapshot or the record between the reading of one and of the other.
  const withRecord = <T>(action: () => Promise<T>) => takeTurn(context, `${id}.sync`, action, remote.signal);

  return withStaging(context.store, async (staging) => {
    // The remote is listed first, so that whatever it has and the frozen copy lacks is known to be obsolete.
    const folders = await listFolders(remote, id);
    const { frozen, record } = await withRecord(async () => {
      const frozen = await freeze(source, staging);
      return { frozen, record: summarise(source, frozen, folders) };
    });
    const dir = copyDir(id, record.writer);
    const { steps, obsolete, sizes, manifests } = plan(frozen, record, folders.copies.get(dir)?.sizes ?? new Map());
    await assertSound(source, frozen, new Set(steps.flat()));

    const bytesOf = (names: string[]): number => sum(names, (name) => sizes.get(name) ?? 0);
    const total = bytesOf(steps.flat());
    let sentBytes = 0;
    for (const names of steps) {
      await remote.upload(frozen.sessionStore.dir, names, dir, (done) => onProgress?.(sentBytes + done, total));
      sentBytes += bytesOf(names);
    }
    await remote.remove(dir, obsolete);

    const pushed = { remote: remote.key, snapshot: frozen.manifest.number, files: frozen.hash, manifests };
    await withRecord(async () => {
      const latest = readRecord(source);
      // Otherwise the session was forgotten meanwhile.
      if (latest.writer === record.writer) unlessAbsent(() => writeRecord(source, { ...latest, pushed }));
    });
    return { snapshot: pushed.snapshot, sentBytes };
  });
}

/** Adds the summary to the frozen copy, and records it before anyone can have seen it. */
function summarise(source: SessionStore, { sessionStore, manifest, entries }: Frozen, folders: Folders): SyncRecord {
  const known = readRecord(source);
  // A disk image or a rolled-back machine keeps even its inodes, and shows only by what its twin has pushed.
  const there = [...(folders.copies.get(copyDir(source.id, known.writer))?.sizes.keys() ?? [])];
  const hasTwin = there.some((name) => isSummaryName(name) && !known.summaries.includes(name));
  const before = hasTwin ? asNewWriter(known) : known;

  const version = versionNow(before, manifest, contentOf(entries), before.writer);
  const { title, project } = metadataOf(manifest);
  const { number: snapshot, files, bytes } = manifest;
  const { name, text } = encodeSummary({ snapshot, version, machine: os.hostname(), title, project, files, bytes });
  fs.writeFileSync(path.join(sessionStore.dir, name), text);
  const recent = [...before.summaries, name].slice(-REMEMBERED_SUMMARIES);
  const summaries = [...new Set([...before.summaries.filter((old) => there.includes(old)), ...recent])];
  const record = { ...before, version, arriving: undefined, summaries };
  writeRecord(source, record);
  return record;
}

function plan(frozen: Frozen, record: SyncRecord, there: Map<string, number>) {
  const { dir } = frozen.sessionStore;
  writeIndexes(frozen);
  const sizes = new Map(fs.readdirSync(dir).map((name) => [name, fs.statSync(path.join(dir, name)).size]));
  const isManifest = (name: string): boolean => name.endsWith('.snapshot');
  const names = [...sizes.keys()];
  const manifests = Object.fromEntries(
    names.filter(isManifest).map((name) => [name, sha256(fs.readFileSync(path.join(dir, name))).slice(0, 16)]),
  );
  const due = names.filter(
    (name) => there.get(name) !== sizes.get(name) || manifests[name] !== record.pushed?.manifests[name],
  );
  const packs = due.filter((name) => !isManifest(name) && !isSummaryName(name));
  const steps = [packs, due.filter(isManifest), due.filter(isSummaryName)];
  return { steps, obsolete: [...there.keys()].filter((name) => !sizes.has(name)), sizes, manifests };
}

function writeIndexes({ history }: Frozen): void {
  history.data.refresh();
  for (const { file, frames } of history.data.packs.values()) {
    if (sum(frames, (frame) => frame.length) < INDEXED_FROM_BYTES) continue;
    const keys = frames.flatMap((frame) => frame.chunks.map(([id]) => indexKey(id)));
    fs.writeFileSync(indexName(file), keys.join('\n'));
  }
}
