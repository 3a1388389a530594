// Downloads each copy on the remote, and checks it as `verify` checks a store.
import fs from 'node:fs';
import { isExpected, messageOf } from '../base/errors.ts';
import type { Progress } from '../base/event-loop.ts';
import { PRIVATE_DIR } from '../base/files.ts';
import { groupBy, sum } from '../base/lists.ts';
import { NoRoomError, roomIn } from '../base/space.ts';
import type { Context } from '../session/context.ts';
import { savedSessionStores } from '../session/lookup.ts';
import { SessionStore, storeOf } from '../store/session-store.ts';
import { type Verdict, verify } from '../store/verify.ts';
import { assertNotEmptied, findOnRemote } from './catalog.ts';
import { type CopyFolder, holdingsOf, isSummaryName, listFolders } from './layout.ts';
import { type Remote, remoteOf } from './rclone/remote.ts';
import { RemoteError } from './rclone/run.ts';
import { readRecord, seenOn, withRecord, writeRecord } from './records.ts';
import { withStaging } from './staging.ts';

export interface CopyVerdict extends Verdict {
  id: string;
  machine?: string;
}

/** With no names, every session that is there or that this store knows to have been. */
export async function* verifyRemote(
  context: Context,
  names: string[],
  progressFor: (id: string) => Progress,
): AsyncGenerator<CopyVerdict> {
  const remote = remoteOf(context);
  await assertNotEmptied(context, remote);
  const bySession = groupBy((await listFolders(remote)).copies.values(), ({ id }) => id);
  const seen = savedSessionStores(context).filter((sessionStore) => seenOn(remote, readRecord(sessionStore)));
  const ids = new Set(names.length > 0 ? [] : [...bySession.keys(), ...seen.map(({ id }) => id)]);
  for (const name of names) ids.add(await findOnRemote(context, name));
  for (const id of ids) {
    for (const folder of bySession.get(id) ?? []) yield verifyCopy(context, remote, folder, progressFor(id));
    if (bySession.has(id)) continue;
    await noteDamage(context, remote, { id, writer: readRecord(storeOf(context, id)).writer });
    yield { id, snapshots: 0, problems: ['the remote has no copy of it'], files: [] };
  }
}

/** If this store's own copy fails, its next push sends all of it again. */
function verifyCopy(context: Context, remote: Remote, folder: CopyFolder, onProgress?: Progress): Promise<CopyVerdict> {
  const { id } = folder;
  return withStaging(context.store, async (staging) => {
    const { copies, unfinished } = await holdingsOf(remote, [folder], `${staging}/summaries`);
    const [copy] = copies;
    const staged = new SessionStore(staging, id);
    const verdict = await verifyFiles(context, remote, folder, staged, onProgress);
    if (!copy)
      verdict.problems.unshift(
        unfinished[0]?.fault ?? 'it has no summary, so it is still arriving or its push was cut off',
      );
    else if (!staged.numbers().snapshots.includes(copy.snapshot))
      verdict.problems.unshift(`snapshot ${copy.snapshot} is missing`);
    if (verdict.problems.length + verdict.files.length > 0) await noteDamage(context, remote, folder);
    return { id, machine: copy?.machine, ...verdict };
  });
}

async function verifyFiles(
  { config }: Context,
  remote: Remote,
  { dir, sizes }: CopyFolder,
  staged: SessionStore,
  onProgress?: Progress,
): Promise<Verdict> {
  fs.mkdirSync(staged.dir, PRIVATE_DIR);
  const total = sum([...sizes.values()], (size) => size);
  if (total > roomIn(staged.dir, config.minFreeSpace)) throw new NoRoomError();
  try {
    const names = [...sizes.keys()].filter((name) => !isSummaryName(name));
    const undecryptable = await remote.download(dir, names, staged.dir, (done) => onProgress?.(done, total));
    if (undecryptable) throw undecryptable;
    return await verify(staged, onProgress);
  } catch (error) {
    if (error instanceof RemoteError || !isExpected(error)) throw error;
    return { snapshots: 0, problems: [messageOf(error)], files: [] };
  }
}

function noteDamage(
  context: Context,
  remote: Remote,
  { id, writer }: Pick<CopyFolder, 'id' | 'writer'>,
): Promise<void> {
  return withRecord(context, id, remote, async () => {
    const record = readRecord(storeOf(context, id));
    if (record.writer !== writer || !record.pushed) return;
    writeRecord(storeOf(context, id), { ...record, pushed: { ...record.pushed, files: '', isDamaged: true } });
  });
}
