// Carries an erasure to the remote. Other machines' copies are theirs, and are only named unless the user says so.
import { messageOf } from '../base/errors.ts';
import { shortId } from '../base/text.ts';
import { SECOND } from '../base/units.ts';
import type { Context } from '../session/context.ts';
import { storeOf } from '../store/session-store.ts';
import { assertNotEmptied } from './catalog.ts';
import { type CopyFolder, holdingsOf, listFolders, removeCopies } from './layout.ts';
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
    for (const { id, error, warning } of await push(context, remote, pushed)) {
      if (error) warnings.push(`the remote copy of session ${shortId(id)} is not up to date: ${messageOf(error)}`);
      if (warning) warnings.push(warning);
    }
    for (const id of namesOthers ? ids : []) {
      const { writer } = readRecord(storeOf(context, id));
      const folders = [...(await listFolders(remote, id)).copies.values()].filter((folder) => folder.writer !== writer);
      const copies = await described(context, remote, folders);
      if (copies.length > 0) warnings.push(describeOthers(id, copies));
      otherCopies.push(...copies);
    }
  } catch (error) {
    warnings.push(`the remote may still have what was erased here, until the next push: ${messageOf(error)}`);
  }
  return { warnings, otherCopies };
}

function describeOthers(id: string, copies: OtherCopy[]): string {
  const [first, ...others] = new Set(copies.map(({ machine }) => machine));
  const whose = others.length === 0 ? `${first} has its own copy` : `${first} and other machines have their own copies`;
  return `${whose} on the remote: forget it there too, or erase the whole session with \`cr snapshots forget ${shortId(id)} --everywhere\``;
}

/** Erases every machine's copy of a session that this store no longer has, and returns them. */
export async function eraseAllCopies(context: Context, id: string): Promise<OtherCopy[]> {
  const remote = remoteOf(context, undefined, PATIENCE);
  clearAbandonedStaging(context.store);
  const folders = [...(await listFolders(remote, id)).copies.values()];
  if (folders.length === 0) await assertNotEmptied(context, remote);
  const copies = await described(context, remote, folders);
  await removeCopies(remote, id, folders);
  // With nothing left to erase, this only strikes off the note that our own copy is due.
  await push(context, remote, []);
  return copies;
}

async function described(context: Context, remote: Remote, folders: CopyFolder[]): Promise<OtherCopy[]> {
  const { copies } = await withStaging(context.store, (staging) => holdingsOf(remote, folders, staging));
  return folders.map(({ dir }) => ({
    machine: copies.find((copy) => copy.dir === dir)?.machine ?? 'another machine',
    path: remote.shownPath(dir),
  }));
}
