// Carries an erasure to this store's copy on the remote. Other machines' copies are theirs, and are only named.
import { messageOf } from '../base/errors.ts';
import { shortId, shownWord } from '../base/text.ts';
import { SECOND } from '../base/units.ts';
import type { Context } from '../session/context.ts';
import { storeOf } from '../store/session-store.ts';
import { listFolders, readCopies } from './layout.ts';
import { push } from './push/push.ts';
import { type Remote, remoteOf } from './rclone/remote.ts';
import { readRecord } from './records.ts';
import { clearAbandonedStaging, withStaging } from './staging.ts';

export interface OtherCopy {
  machine: string;
  path: string;
}

const PATIENCE = { silence: 20 * SECOND };

/** Call it after `ids` were forgotten, in whole or in part, or thinned. It never throws. */
export async function eraseOnRemote(context: Context, ids: string[], namesOthers: boolean) {
  const remote = remoteOf(context, undefined, PATIENCE);
  const warnings: string[] = [];
  const otherCopies: OtherCopy[] = [];
  try {
    clearAbandonedStaging(context.store);
    const pushed = ids.filter((id) => readRecord(storeOf(context, id)).summaries.length > 0);
    for (const { id, error } of await push(context, remote, pushed))
      if (error) warnings.push(`the remote copy of session ${shortId(id)} is not erased yet: ${error}`);
    for (const id of namesOthers ? ids : []) otherCopies.push(...(await copiesOfOthers(context, remote, id)));
  } catch (error) {
    warnings.push(`the remote may still have what was erased here, until the next push: ${messageOf(error)}`);
  }
  for (const { machine, path } of otherCopies)
    warnings.push(
      `${machine} has its own copy on the remote: forget it on that machine too, or run \`rclone purge ${shownWord(path)}\``,
    );
  return { warnings, otherCopies };
}

async function copiesOfOthers(context: Context, remote: Remote, id: string): Promise<OtherCopy[]> {
  const { writer } = readRecord(storeOf(context, id));
  const folders = [...(await listFolders(remote, id)).copies.values()].filter((folder) => folder.writer !== writer);
  const copies = await withStaging(context.store, (staging) => readCopies(remote, folders, staging, []));
  return folders.map(({ dir }) => ({
    machine: copies.find((copy) => copy.dir === dir)?.machine ?? 'another machine',
    path: remote.shownPath(dir),
  }));
}
