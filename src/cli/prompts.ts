import { CrError, UsageError } from '../base/errors.ts';
import { printable, shortId } from '../base/text.ts';
import { formatAge } from '../base/units.ts';
import { metadataOf } from '../claude/metadata.ts';
import type { Session } from '../session/lookup.ts';
import { titlesOf } from '../session/titles.ts';
import { isTerminal, STDERR } from './output.ts';

export const canAsk = (): boolean => isTerminal(0) && isTerminal(STDERR);

/** Returns only if the user agrees, now or beforehand with `--yes`. */
export async function confirm(question: string, yes: boolean | undefined): Promise<void> {
  if (yes) return;
  if (!canAsk()) throw new UsageError(`there is no terminal on which to ask: ${question}`, ['Add --yes to go ahead.']);
  const prompts = await import('@clack/prompts');
  const answer = await prompts.confirm({ message: printable(question), initialValue: false, output: process.stderr });
  if (answer !== true) throw new CrError('cancelled; nothing was changed');
}

export async function pickSession(sessions: Session[]): Promise<string> {
  const prompts = await import('@clack/prompts');
  const titles = titlesOf(sessions, 50);
  const choice = await prompts.autocomplete({
    message: 'Restore which session? Type to search.',
    maxItems: 10,
    output: process.stderr,
    options: sessions.map(({ id, time, manifest }, i) => ({
      value: id,
      label: printable(`${shortId(id)}  ${formatAge(time).padEnd(8)} ${titles[i]}`),
      hint: printable(metadataOf(manifest).project ?? ''),
    })),
  });
  if (typeof choice !== 'string') throw new CrError('cancelled; nothing was changed');
  return choice;
}
