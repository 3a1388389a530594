import { describeRemade } from '../../session/save.ts';
import type { Run } from '../journal.ts';
import { remadeNote } from '../notes.ts';

/** Healing touches no file that exists, so the agent may be about to trust one that has lost its start. */
export function tellOfRemade(run: Run, id: string, remade: string[]): void {
  if (remade.length === 0) return;
  const warning = describeRemade(id, remade);
  if (run.read().warnings.includes(warning)) return;
  run.add('note', { ...remadeNote(id, remade), id: run.currentId(id) });
  run.warn(warning);
}
