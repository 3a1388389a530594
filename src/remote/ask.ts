// What every route into a session does about the remote. Someone is waiting, so trouble is only a notice.
import { messageOf } from '../base/errors.ts';
import { shortId } from '../base/text.ts';
import { SECOND } from '../base/units.ts';
import { lineageOf } from '../claude/lineage.ts';
import { findTranscript } from '../claude/transcripts.ts';
import type { Context } from '../session/context.ts';
import { savedMetadata, savedSessionStores } from '../session/lookup.ts';
import { completeId, isStartOfId } from './catalog.ts';
import { sideEffectsOf, whyStale } from './pull/notices.ts';
import { type PullOptions, pull, takenIn } from './pull/pull.ts';
import { remoteOf } from './rclone/remote.ts';

export interface Answer {
  /** What was brought from the remote. */
  news: string[];
  /** Why the session may be stale here, and what the pull set aside. With none, it is known to be current. */
  notices: string[];
}

export interface AskOptions extends Pick<PullOptions, 'isOpen' | 'ignoresLive' | 'onProgress'> {
  /** For a caller that will wait no longer. Nothing is taken once it has fired. */
  signal?: AbortSignal;
}

const WITH_LOCAL_COPY = { silence: 5 * SECOND, transfer: 15 * SECOND };
/** There is nothing here to fall back on, so a download may take as long as it keeps moving. */
const WITHOUT_LOCAL_COPY = { silence: 8 * SECOND };

/** The other sessions in whose folders its agent works: those with its task output, and those it was forked from. */
const foldersUsedBy = (context: Context, id: string): string[] => [
  ...(savedMetadata(context, id).uses ?? []),
  ...lineageOf(context.configDir, id).ancestors,
];

/** `name` is an id or the start of one; any other name is passed over. It never throws. */
export async function askRemote(
  context: Context,
  name: string,
  { signal, ...options }: AskOptions = {},
): Promise<Answer> {
  const answer: Answer = { news: [], notices: [] };
  const start = name.trim().toLowerCase();
  if (!isStartOfId(start)) return answer;
  try {
    const [local, another] = savedSessionStores(context).filter(({ id }) => id.startsWith(start));
    if (another) return answer;
    const patience = local || findTranscript(context.configDir, start) ? WITH_LOCAL_COPY : WITHOUT_LOCAL_COPY;
    const remote = remoteOf(context, signal, { ...patience, onAnswer: () => options.onProgress?.(0, 0) });
    const named = local?.id ?? (await completeId(remote, start));
    const ids = new Set(named ? [named] : []);
    for (const id of ids) {
      const result = await pull(context, remote, id, options);
      answer.notices.push(...whyStale(result), ...sideEffectsOf(result));
      const taken = takenIn(result);
      if (id !== named) continue;
      if (taken) answer.news.push(`pulled session ${shortId(id)} from ${taken.machine}`);
      for (const other of foldersUsedBy(context, id)) ids.add(other);
    }
  } catch (error) {
    const cause = signal?.aborted ? 'the remote gave no answer in time' : messageOf(error);
    const short = shortId(start);
    answer.notices.push(
      `${cause}; going on with what is here, which may be stale. \`cr snapshots pull ${short}\` tries again`,
    );
  }
  return answer;
}
