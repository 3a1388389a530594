// The pull before a resume or a restore. Someone is waiting, so a remote that is slow or absent is only a warning.
import { messageOf } from '../base/errors.ts';
import { shortId } from '../base/text.ts';
import { SECOND } from '../base/units.ts';
import { findTranscript } from '../claude/transcripts.ts';
import type { Context } from '../session/context.ts';
import { savedMetadata, savedSessionStores } from '../session/lookup.ts';
import { completeId, isStartOfId } from './catalog.ts';
import { type PullOptions, pull, warningsFor } from './pull/pull.ts';
import { remoteOf } from './rclone/remote.ts';

const WITH_LOCAL_COPY = { silence: 5 * SECOND, transfer: 15 * SECOND };
/** There is nothing here to fall back on, so a download may take as long as it keeps moving. */
const WITHOUT_LOCAL_COPY = { silence: 10 * SECOND };

/** `name` is an id or the start of one; any other name is passed over. It never throws. */
export async function pullBeforeUse(context: Context, name: string, options: PullOptions = {}) {
  const notices: string[] = [];
  const warnings: string[] = [];
  const start = name.trim().toLowerCase();
  if (!isStartOfId(start)) return { notices, warnings };
  try {
    const local = savedSessionStores(context).filter(({ id }) => id.startsWith(start));
    if (local.length > 1) return { notices, warnings };
    const isHere = local[0] || findTranscript(context.configDir, start);
    const remote = remoteOf(context, undefined, isHere ? WITH_LOCAL_COPY : WITHOUT_LOCAL_COPY);
    const named = local[0]?.id ?? (await completeId(remote, start));
    const ids = new Set(named ? [named] : []);
    for (const id of ids) {
      const result = await pull(context, remote, id, options);
      warnings.push(...result.problems, ...(result.isKnown ? [] : warningsFor(result)));
      if (id !== named || result.outcome !== 'pulled') continue;
      notices.push(`pulled session ${shortId(id)} from ${result.machine}`);
      for (const other of savedMetadata(context, id).uses ?? []) ids.add(other);
    }
  } catch (error) {
    warnings.push(
      `${messageOf(error)}; going on with what is here. \`cr snapshots pull ${shortId(start)}\` tries again`,
    );
  }
  return { notices, warnings };
}
