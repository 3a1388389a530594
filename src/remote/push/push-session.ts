// Makes this store's folder on the remote match the session's folder here. Until the new summary is there, all that the
// old one needs is there too, so a push can be cut off at any moment.
import fs from 'node:fs';
import path from 'node:path';
import { messageOf, unlessAbsent } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { sum } from '../../base/lists.ts';
import { log } from '../../base/log.ts';
import { KiB } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { addUnchanged } from '../../store/amend.ts';
import { readManifests } from '../../store/manifest.ts';
import { sha256 } from '../../store/seal.ts';
import { storeOf } from '../../store/session-store.ts';
import {
  copyDir,
  holdingsOf,
  indexKey,
  indexName,
  isManifestName,
  isSummaryName,
  listFolders,
  numberOf,
} from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { RemoteError, RemoteFullError } from '../rclone/run.ts';
import { type Pushed, readRecord, withRecord, writeRecord } from '../records.ts';
import { withStaging } from '../staging.ts';
import { assertSound, type Frozen, freeze } from './freeze.ts';
import { summarise } from './summarise.ts';
import { removeSuperseded } from './superseded.ts';

const INDEXED_FROM_BYTES = 256 * KiB;

export interface SessionPushOptions {
  /** Where both sides changed, keep ours. */
  force?: boolean;
  onProgress?: Progress;
}

interface Plan {
  /** The folder on the remote, and the size of each file that it is to have. */
  dir: string;
  sizes: Map<string, number>;
  due: string[];
  obsolete: string[];
  manifests: Pushed['manifests'];
}

export function pushSession(
  context: Context,
  remote: Remote,
  id: string,
  { force, onProgress }: SessionPushOptions = {},
) {
  const source = storeOf(context, id);
  return withStaging(context.store, async (staging) => {
    // The remote is listed first, so that whatever it has and the frozen copy lacks is known to be obsolete.
    const folders = await listFolders(remote, id);
    const theirs = path.join(staging, 'summaries');
    const rivals = force
      ? await holdingsOf(remote, [...folders.copies.values()], theirs, readRecord(source).rulings)
      : undefined;
    const { frozen, record, summary, hasSettled } = await withRecord(context, id, remote, async () => {
      // To win back what was overruled takes a number that no ruling names.
      if (rivals) await addUnchanged(source, context.config);
      const frozen = await freeze(source, staging);
      return { frozen, ...(await summarise(context, source, frozen, folders, rivals)) };
    });
    const dir = copyDir(id, record.writer);
    const plan = planFor(frozen, dir, folders.copies.get(dir)?.sizes ?? new Map(), record.pushed);
    await assertSound(source, frozen, new Set(plan.due));

    await send(remote, frozen, plan, plan.due, onProgress).catch(async (error) => {
      const last = record.pushed ?? { snapshot: 0, manifests: {} };
      if (!(error instanceof RemoteFullError && hasForgottenSince(last, frozen, plan))) throw error;
      await eraseWithoutRoom(remote, frozen, plan, last.snapshot);
      throw new RemoteFullError(`${error.message}, though what was forgotten is erased there`, error.hints);
    });
    await remote.remove(dir, plan.obsolete);

    const pushed = { remote: remote.key, snapshot: summary.snapshot, files: frozen.hash, manifests: plan.manifests };
    const seen = { remote: remote.key, clock: summary.version.clock };
    await withRecord(context, id, remote, async () => {
      const latest = readRecord(source);
      // Otherwise the session was forgotten meanwhile.
      if (latest.writer === record.writer) unlessAbsent(() => writeRecord(source, { ...latest, pushed, seen }));
    });
    if ([...folders.copies.keys()].filter((other) => other !== dir).length > 1)
      await removeSuperseded(remote, id, summary, theirs).catch(onlyLog);
    return { snapshot: pushed.snapshot, sentBytes: bytesOf(plan, plan.due), hasSettled };
  });
}

/** The push is whole, and the next one tidies up again. */
function onlyLog(error: unknown): void {
  if (!(error instanceof RemoteError)) throw error;
  log(`older copies were not removed: ${messageOf(error)}`);
}

const bytesOf = ({ sizes }: Plan, names: string[]): number => sum(names, (name) => sizes.get(name) ?? 0);

function planFor(frozen: Frozen, dir: string, there: Map<string, number>, pushed: Pushed | undefined): Plan {
  const from = frozen.sessionStore.dir;
  writeIndexes(frozen);
  const sizes = new Map(fs.readdirSync(from).map((name) => [name, fs.statSync(path.join(from, name)).size]));
  const names = [...sizes.keys()];
  const manifests = Object.fromEntries(
    names.filter(isManifestName).map((name) => [name, sha256(fs.readFileSync(path.join(from, name))).slice(0, 16)]),
  );
  const isThere = (name: string): boolean =>
    there.get(name) === sizes.get(name) && manifests[name] === pushed?.manifests[name];
  const due = pushed?.isDamaged ? names : names.filter((name) => !isThere(name));
  return { dir, sizes, due, obsolete: [...there.keys()].filter((name) => !sizes.has(name)), manifests };
}

/** Packs, then manifests, then the summary, each safely there before the next. */
async function send(
  remote: Remote,
  { sessionStore }: Frozen,
  plan: Plan,
  names: string[],
  onProgress?: Progress,
): Promise<void> {
  const isPack = (name: string): boolean => !isManifestName(name) && !isSummaryName(name);
  // A push that was cut off may have left files that are there and not yet safe.
  const left = [...plan.sizes.keys()].filter((name) => !plan.due.includes(name));
  const total = bytesOf(plan, names);
  let sent = 0;
  for (const isInStep of [isPack, isManifestName, isSummaryName]) {
    const step = names.filter(isInStep);
    await remote.upload(sessionStore.dir, step, plan.dir, (done) => onProgress?.(sent + done, total));
    await remote.sync(plan.dir, [...step, ...left.filter(isInStep)]);
    sent += bytesOf(plan, step);
    onProgress?.(sent, total);
  }
}

function hasForgottenSince(
  last: Pick<Pushed, 'snapshot' | 'manifests'>,
  { sessionStore }: Frozen,
  plan: Plan,
): boolean {
  const isRewritten = ([name, hash]: [string, string]): boolean => (plan.manifests[name] ?? hash) !== hash;
  if (Object.entries(last.manifests).some(isRewritten)) return true;
  return readManifests(sessionStore).some(({ cause, number }) => cause === 'forget' && number > last.snapshot);
}

/**
 * An erasure does not wait for room. What holds the erased bytes goes first, and the snapshot that the remote's
 * summary names is then made whole again without them.
 */
async function eraseWithoutRoom(remote: Remote, frozen: Frozen, plan: Plan, snapshot: number): Promise<void> {
  const { history, sessionStore } = frozen;
  const outdated = plan.obsolete.filter((name) => !isSummaryName(name));
  await remote.remove(plan.dir, outdated);

  const manifest = readManifests(sessionStore).find(({ number }) => number === snapshot);
  const { entries } = await history.listing(manifest, 'all');
  const packOf = (chunk: string): string => path.basename(history.data.locate(chunk)?.frame.file ?? '');
  const packs = new Set(entries.flatMap(({ chunks }) => chunks.map(packOf)));
  const isNeeded = (name: string): boolean =>
    packs.has(name) || name.endsWith('.list') || (isManifestName(name) && numberOf(name) <= snapshot);
  await send(remote, frozen, plan, plan.due.filter(isNeeded));
}

function writeIndexes({ history }: Frozen): void {
  history.data.refresh();
  for (const { file, frames } of history.data.packs.values()) {
    if (sum(frames, (frame) => frame.length) < INDEXED_FROM_BYTES) continue;
    const keys = frames.flatMap((frame) => frame.chunks.map(([id]) => indexKey(id)));
    fs.writeFileSync(indexName(file), keys.join('\n'));
  }
}
