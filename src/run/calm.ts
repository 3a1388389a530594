import fs from 'node:fs';
import { SCRATCHPAD } from '../claude/paths.ts';
import { MARKER_NAME } from '../snapshot/marker.ts';
import type { LiveFolder } from '../store/manifest.ts';
import type { Run } from './journal.ts';

/**
 * Spares each prompt a Node start. The prompt hook first tests a link, in the shell. The link leads through
 * `scratchpad/` to the marker, so a wipe breaks it with no process having to notice. `home` is unset before the first save.
 */
export function updateCalm(run: Run, home: Pick<LiveFolder, 'dir' | 'lost'> | undefined): void {
  const visit = run.all('visit').at(-1);
  if (visit?.fork === 'waiting' || run.untoldNotes(visit?.id).length > 0 || home?.lost) run.setCalm(undefined);
  else if (!home) run.setCalm('.');
  else
    run.setCalm(`${home.dir}/${fs.existsSync(`${home.dir}/${SCRATCHPAD}`) ? `${SCRATCHPAD}/../` : ''}${MARKER_NAME}`);
}
