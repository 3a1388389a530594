// Which earlier session a run continues or copies. The hook input says neither.
import path from 'node:path';
import { bestEffort } from '../base/errors.ts';
import { readRegularFile } from '../base/files.ts';
import { isObject, tryParseObject } from '../base/jsonc.ts';
import { fold } from '../base/names.ts';
import type { Args } from './args.ts';
import { parseRow, readMetadata, TITLE_RANK } from './metadata.ts';
import { idInPath, isSessionId } from './paths.ts';
import { findTranscript, listTranscripts, readLines } from './transcripts.ts';

/** The session that `-c` or `--resume` will pick, where that can be told before claude does. */
export function resumeTarget(args: Args, configDir: string, slug: string, except?: string): string | undefined {
  const candidates = () => listTranscripts(configDir, [slug]).filter(({ id }) => id !== except);
  const { resume } = args;
  if (args.continue) return candidates()[0]?.id;
  if (!resume) return undefined;
  const given = idInPath(`/${resume}`);
  if (given) return given;
  const named = candidates().filter(({ id, file }) => {
    const { title = '', titleRank } = readMetadata(file, id, {});
    return titleRank !== TITLE_RANK.prompt && fold(title) === fold(resume);
  });
  return named.length === 1 ? named[0]?.id : undefined;
}

/** `/fork` and a move to the background name the parent in the job's state. */
export function parentOfJob(configDir: string, id: string): string | undefined {
  const file = path.join(configDir, 'jobs', id.slice(0, 8), 'state.json');
  const state = bestEffort(() => tryParseObject(readRegularFile(file).toString()));
  return [state?.forkParentSessionId, state?.movedFromSessionId].find(isSessionId);
}

/** `/branch` marks each copied row. After `--fork-session` the rows only keep their old id, which `byOldId` accepts. */
export function parentInTranscript(configDir: string, id: string, byOldId: boolean): string | undefined {
  const file = findTranscript(configDir, id);
  let parent: string | undefined;
  bestEffort(() => {
    for (const { bytes } of file ? readLines(file) : []) {
      const row =
        bytes?.includes('"forkedFrom"') || (byOldId && bytes?.includes('"session_id"'))
          ? parseRow(bytes as Buffer)
          : undefined;
      const named = isObject(row?.forkedFrom) ? row.forkedFrom.sessionId : row?.session_id;
      if (isSessionId(named) && named !== id) parent = named;
    }
  });
  return parent;
}
