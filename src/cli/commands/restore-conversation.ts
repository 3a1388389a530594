// `cr restore SESSION --conversation`

import { CrError, EXIT } from '../../base/errors.ts';
import { shortId } from '../../base/text.ts';
import { formatAge, isoTime } from '../../base/units.ts';
import type { Context } from '../../session/context.ts';
import { hasSavedConversation, transcriptIn } from '../../session/conversation/conversation.ts';
import {
  type ConversationReport,
  restoreConversation,
  returnToConversation,
  wasPutBack,
} from '../../session/conversation/restore.ts';
import { describeSaved } from '../../session/lookup.ts';
import { withLock } from '../../session/running.ts';
import type { SessionStore } from '../../store/session-store.ts';
import { openSnapshot } from '../arguments/snapshot.ts';
import { exitCodeFor, nameOmissions, omissionsJson, print, printJson, say } from '../output.ts';
import { progress } from '../progress.ts';

interface Options {
  at?: string;
  force?: boolean;
  dryRun?: boolean;
  json?: boolean;
}

const WHY_KEPT: Record<NonNullable<ConversationReport['kept']>, string> = {
  open: 'claude has it open',
  continues: 'it goes on from the saved one',
  differs: 'it differs from the saved one',
};

export async function restoreOnlyConversation(context: Context, sessionStore: SessionStore, options: Options) {
  const { id } = sessionStore;
  const { at, force, dryRun = false } = options;
  const { history, manifest, treeOf, problems } = await openSnapshot(sessionStore, at);
  const listed = (await history.listing(manifest, 'attached')).entries;
  const entries = treeOf?.(listed).map((entry) => ({ ...entry, state: undefined })) ?? listed;
  if (!hasSavedConversation(context, describeSaved(sessionStore).manifest))
    throw new CrError(`session ${shortId(id)} has no saved conversation`);
  if (!transcriptIn(entries))
    throw new CrError(`snapshot ${manifest.number} has no conversation`, [
      `\`cr snapshots log ${shortId(id)}\` lists the others.`,
    ]);

  const request = { force, dryRun, onProgress: progress('Restoring') };
  const report = await withLock(context, id, () =>
    treeOf
      ? returnToConversation(context, id, { history, manifest, entries }, request)
      : restoreConversation(context, id, context.cwd, request),
  );
  const { transcript, kept, beforeForce, failed } = report;
  // Work since the last save is no conflict, unless an older version was asked for.
  const isConflict = kept !== undefined && (kept === 'differs' || at !== undefined || force === true);
  const conflicts = isConflict ? [{ path: `${id}.jsonl`, reason: WHY_KEPT[kept] }] : [];
  if (options.json)
    printJson({
      ...{ id, snapshot: manifest.number, savedAt: isoTime(manifest.time), dryRun, conversation: transcript },
      ...{ conflicts: omissionsJson(conflicts), failed: omissionsJson(failed), beforeForce, problems },
    });
  else if (wasPutBack(report)) {
    const source = `snapshot ${manifest.number} (saved ${formatAge(manifest.time)})`;
    print(`${dryRun ? 'Would restore' : 'Restored'} the conversation from ${source}`, `  cr --resume ${id}`);
  } else if (!isConflict && failed.length === 0) print('The conversation is already there');
  sayWhereTranscriptIs(id, report);
  nameOmissions('not restored', failed);
  if (!isConflict) return exitCodeFor(failed, problems);
  say(
    `cr: kept the live transcript: ${WHY_KEPT[kept]}`,
    kept === 'open' ? '  Leave that session, and run this again.' : '  --force replaces it, after saving it.',
  );
  return EXIT.incomplete;
}

export function sayWhereTranscriptIs(id: string, { beforeForce }: ConversationReport): void {
  if (beforeForce)
    say(
      `The transcript that was replaced is in snapshot ${beforeForce}:`,
      `  cr restore ${shortId(id)} --conversation --at ${beforeForce} --force`,
    );
}
