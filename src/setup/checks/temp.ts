import fs from 'node:fs';
import path from 'node:path';
import { bestEffort } from '../../base/errors.ts';
import { isSamePlace } from '../../base/places.ts';
import { spaceIn } from '../../base/space.ts';
import { formatSize } from '../../base/units.ts';
import { readMetadata } from '../../claude/metadata.ts';
import { tempRootOf } from '../../claude/paths.ts';
import { usesSandbox } from '../../claude/settings.ts';
import { distrustOf, findAllLiveFolders } from '../../claude/temp-folders.ts';
import { listTranscripts } from '../../claude/transcripts.ts';
import type { Context } from '../../session/context.ts';
import { runningSessions } from '../../session/running.ts';
import { cleanersOf } from '../cleaners.ts';
import type { Finding } from './finding.ts';

const RECENT_TRANSCRIPTS = 5;
/** Of the volume's bytes or inodes. */
const SHORT_BELOW = 0.1;

export function tempFindings(context: Context): Finding[] {
  const distrust = distrustOf(context.root);
  const cleaners = cleanersOf(context.root).join('; ');
  return [
    {
      name: 'temp root',
      detail: distrust ?? context.root,
      fix: distrust && 'Remove it, or set CLAUDE_CODE_TMPDIR to a folder of your own.',
    },
    movedFinding(context),
    spaceFinding(context),
    sandboxFinding(context),
    {
      name: 'erased by',
      detail: cleaners || 'nothing that cr knows of, though cron jobs and container restarts go unseen',
    },
  ].filter((finding) => finding !== undefined);
}

function movedFinding({ configDir, roots }: Context): Finding | undefined {
  const isUnseen = (scratchpad: string): boolean =>
    fs.existsSync(scratchpad) && !roots.some((root) => isSamePlace(root, tempRootOf(path.dirname(scratchpad))));
  const moved = listTranscripts(configDir)
    .slice(0, RECENT_TRANSCRIPTS)
    .map(({ file, id }) => readMetadata(file, id, {}).announced)
    .find((scratchpad) => scratchpad && isUnseen(scratchpad));
  if (!moved) return undefined;
  return {
    name: 'temp root',
    detail: `a recent session kept its scratchpad in ${moved}, where cr does not look`,
    fix: 'Give cr the same CLAUDE_CODE_TMPDIR or TMPDIR as that session. If a Claude Code update moved the folder, update cr.',
  };
}

/** Advice and no problem, since what fills the volume may be none of claude's. */
function spaceFinding(context: Context): Finding | undefined {
  const volume = bestEffort(() => fs.statfsSync(context.root));
  if (!volume) return undefined;
  const lacksBytes = volume.bavail < SHORT_BELOW * volume.blocks;
  if (!lacksBytes && volume.ffree >= SHORT_BELOW * volume.files) return undefined;
  const running = runningSessions(context);
  if ([...findAllLiveFolders(context.roots).keys()].every((id) => running.has(id))) return undefined;
  const left = lacksBytes ? formatSize(spaceIn(context.root)?.free ?? 0) : `room for ${volume.ffree} more files`;
  return {
    name: 'temp space',
    detail: `only ${left} left; \`cr save --all --free\` saves the folders of ended sessions and removes them until they are resumed`,
  };
}

function sandboxFinding({ configDir, managed, cwd, root }: Context): Finding | undefined {
  if (!usesSandbox(configDir, cwd, managed)) return undefined;
  return {
    name: 'sandbox',
    detail: `sandboxed commands get ${root} itself as $TMPDIR; no session owns what they put there, so it is not saved`,
  };
}
