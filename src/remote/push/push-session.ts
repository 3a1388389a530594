// Makes this store's folder on the remote match the session's folder here. Until the new summary is there, all that the
// old one needs is there too, so a push can be cut off at any moment.
import path from 'node:path';
import { messageOf, unlessAbsent } from '../../base/errors.ts';
import type { Progress } from '../../base/event-loop.ts';
import { log } from '../../base/log.ts';
import { shortId } from '../../base/text.ts';
import type { Context } from '../../session/context.ts';
import { addUnchanged } from '../../store/amend.ts';
import { readManifests } from '../../store/manifest.ts';
import { storeOf } from '../../store/session-store.ts';
import { copyDir, holdingsOf, isManifestName, isSummaryName, listFolders, numberOf } from '../layout.ts';
import type { Remote } from '../rclone/remote.ts';
import { RemoteError, RemoteFullError } from '../rclone/run.ts';
import { readRecord, withRecord, writeRecord } from '../records.ts';
import { withStaging } from '../staging.ts';
import { assertSound, type Frozen, freeze } from './freeze.ts';
import { bytesOf, type Plan, planPush } from './plan.ts';
import { summarise } from './summarise.ts';
import { removeSuperseded } from './superseded.ts';

export interface SessionPushOptions {
  /** Where both sides changed, keep ours. */
  force?: boolean;
  onProgress?: Progress;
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
    const plan = await planPush(frozen, dir, folders.copies.get(dir)?.sizes ?? new Map(), record.pushed);
    await assertSound(source, frozen, new Set(plan.due));

    await send(remote, frozen, plan, plan.due, onProgress).catch(async (error) => {
      if (!(error instanceof RemoteFullError && plan.erases)) throw error;
      await eraseWithoutRoom(remote, frozen, plan, record.pushed?.snapshot ?? 0);
      throw new RemoteFullError(`${error.message}, though what was forgotten is erased there`, error.hints);
    });
    await remote.assertHas(dir, plan.sizes);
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
    const warning = plan.damage && describeDamage(shortId(id), plan.damage);
    return { snapshot: pushed.snapshot, sentBytes: bytesOf(plan, plan.due), hasSettled, warning };
  });
}

const describeDamage = (id: string, damage: string): string =>
  `an older snapshot of ${id} is damaged in this store (${damage}), so the remote keeps all that it had; see \`cr snapshots verify ${id}\``;

/** The push is whole, and the next one tidies up again. */
function onlyLog(error: unknown): void {
  if (!(error instanceof RemoteError)) throw error;
  log(`older copies were not removed: ${messageOf(error)}`);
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
